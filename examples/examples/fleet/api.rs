//! An API replica: it joins the fleet, and calls the payment replicas through the library.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use reqwest::Client;
use resilience_core::http::{self, RequestBuilderExt};
use resilience_core::{BudgetConfig, Config, ErrorKind, Fleet, RateLimitConfig};
use resilience_core::{Transient, attempt, resilient, snapshot};

use crate::{plain, process};

pub const SERVICE: &str = "shop";
pub const TIMEOUT: Duration = Duration::from_secs(1);
/// Reads a second, for all the API replicas together.
pub const QUOTA: u32 = 20;
pub const BURST: u32 = 3;

pub async fn run(address: &str, redis: &str, payments: &[&str]) -> crate::Result {
    let drain = process::watch_parent();
    // Before serving, so that a breaker that is already forced holds from the first call.
    Fleet::join(redis, SERVICE).await?;
    let quota = RateLimitConfig::new().rate(QUOTA, Duration::from_secs(1)).burst(BURST);
    Config::new()
        .budget("charges", BudgetConfig::new().fleet(true))
        .rate_limit("prices", quota.max_wait(Duration::from_millis(250)).fleet(true))
        .install()?;

    // A proxy set in the environment could not reach a loopback port.
    let client = Client::builder().no_proxy().build()?;
    let urls: Vec<_> = payments.iter().map(|address| format!("http://{address}")).collect();
    let app = Router::new()
        .route("/library/charges/{order}", post(charge))
        .route("/library/prices/{item}", get(price))
        .route("/fleet", get(fleet_size))
        .with_state(Arc::new(Payments { client: client.clone(), urls: urls.clone() }))
        .merge(plain::routes(client, urls));
    process::serve(address, app, drain).await
}

struct Payments {
    client: Client,
    urls: Vec<String>,
}

impl Payments {
    // The key comes from the order, so every attempt of every API replica sends the same one.
    #[resilient(
        endpoints = self.urls, retries = 3, timeout = TIMEOUT, breaker = "charges",
        idempotency_key = format!("charge/{SERVICE}/{order}"),
    )]
    async fn charge(&self, order: &str) -> Result<String, Error> {
        let url = format!("{}/library/charges/{order}", self.urls[attempt::endpoint_index()]);
        let reply = self.client.post(url).idempotency_key_for("charge").send_checked().await?;
        Ok(reply.text().await.map_err(http::Error::from)?)
    }

    #[resilient(endpoints = self.urls, timeout = TIMEOUT, breaker = "prices", rate_limit = "prices")]
    async fn price(&self, item: &str) -> Result<String, Error> {
        let url = format!("{}/library/prices/{item}", self.urls[attempt::endpoint_index()]);
        let reply = self.client.get(url).send_checked().await?;
        Ok(reply.text().await.map_err(http::Error::from)?)
    }
}

#[derive(Debug, thiserror::Error, Transient)]
enum Error {
    #[error(transparent)]
    #[transient(delegate)]
    Http(#[from] http::Error),
    #[error(transparent)]
    Resilience(#[from] resilience_core::Error),
}

impl From<Error> for StatusCode {
    fn from(error: Error) -> Self {
        let Error::Resilience(error) = error else { return Self::BAD_GATEWAY };
        match error.kind() {
            ErrorKind::BreakerOpen => Self::SERVICE_UNAVAILABLE,
            ErrorKind::RateLimited => Self::TOO_MANY_REQUESTS,
            _ => Self::BAD_GATEWAY,
        }
    }
}

type Reply = Result<String, StatusCode>;

async fn charge(State(payments): State<Arc<Payments>>, Path(order): Path<String>) -> Reply {
    Ok(payments.charge(&order).await?)
}

async fn price(State(payments): State<Arc<Payments>>, Path(item): Path<String>) -> Reply {
    Ok(payments.price(&item).await?)
}

/// `None` while this replica is cut off from Redis.
async fn fleet_size() -> Json<Option<u32>> {
    Json(snapshot().fleet.filter(|fleet| fleet.connected).map(|fleet| fleet.size))
}
