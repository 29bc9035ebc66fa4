use axum::extract::Path;
use axum::{Router, http::StatusCode, routing::get};
use futures::{StreamExt, stream};
use reqwest::Client;
use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::resilient;
use resilience_core::tower::{ServerLayer, ShedLayer};
use std::time::Duration;

#[resilient(rate_limit = "catalog", retries = 0)]
async fn fetch(client: &Client, url: &str) -> Result<String, Error> {
    Ok(client.get(url).send_checked().await?.text().await?)
}

/// A person is waiting.
#[resilient(retries = 1, total_timeout = "800ms")]
pub async fn view(client: &Client, url: &str) -> Result<String, Error> {
    fetch(client, url).await
}

/// The priority reaches `fetch`, and every service behind it.
#[resilient(
    name = "export",
    priority = "background",
    retries = "unlimited",
    retry_for = "1h",
    base_delay = "1s"
)]
async fn export(client: &Client, url: &str) -> Result<String, Error> {
    fetch(client, url).await
}

pub async fn export_all(
    client: &Client,
    urls: impl Iterator<Item = String>,
    save: impl Fn(Result<String, Error>),
) {
    stream::iter(urls).for_each_concurrent(100, async |url| save(export(client, &url).await)).await;
}

/// The service in the middle passes the priority on.
pub fn middle(client: Client, backend: String) -> Router {
    let forward = async move |Path(item): Path<String>| {
        let reply = client.get(format!("{backend}/{item}")).send_checked().await;
        let reply = reply.map_err(|error| error.status().unwrap_or(StatusCode::BAD_GATEWAY))?;
        reply.text().await.or(Err(StatusCode::BAD_GATEWAY))
    };
    Router::new().route("/{item}", get(forward)).layer(ServerLayer::new())
}

/// The backend refuses background requests first.
pub fn backend(routes: Router) -> Router {
    routes.layer(ShedLayer::new("backend", Duration::from_millis(200)))
}
