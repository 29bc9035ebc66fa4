use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::resilient;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

#[resilient(retries = 5, timeout = "10s", stop_on = shutdown.cancelled(), idempotency_key = format!("deliver/{url}"))]
async fn deliver(
    client: &reqwest::Client,
    url: &str,
    shutdown: &CancellationToken,
) -> Result<(), Error> {
    client.post(url).idempotency_key().send_checked().await?;
    Ok(())
}

/// Gives the URLs that may not have been delivered, for the next start. Each names one delivery.
pub async fn deliver_all(urls: Vec<String>) -> std::io::Result<Vec<String>> {
    let (client, shutdown) = (reqwest::Client::new(), CancellationToken::new());
    let (mut terminate, token) = (signal(SignalKind::terminate())?, shutdown.clone());
    tokio::spawn(async move {
        terminate.recv().await;
        token.cancel();
    });
    let mut deliveries = JoinSet::new();
    for url in urls {
        let (client, shutdown) = (client.clone(), shutdown.clone());
        deliveries.spawn(async move { deliver(&client, &url, &shutdown).await.err().map(|_| url) });
    }
    Ok(deliveries.join_all().await.into_iter().flatten().collect())
}
