use resilience_core::{Transient, attempt, http, resilient};

#[derive(Debug, thiserror::Error, Transient)]
#[error("out of credit")]
struct OutOfCredit;

#[resilient(retries = 3, timeout = "2s", idempotent = true)]
async fn search(client: &reqwest::Client, url: &str) -> anyhow::Result<String> {
    let response = client.get(url).send().await?;
    let checked = http::classify(&reqwest::Method::GET, &Default::default(), response.status(), response.headers());
    let Err(error) = checked else { return Ok(response.text().await?) };
    // If the attempt itself timed out on the body, the error and its hints would be lost.
    let body = tokio::time::timeout(attempt::remaining().unwrap_or_default() / 2, response.text()).await;
    let is_spent = matches!(body, Ok(Ok(body)) if body.contains("insufficient_quota"));
    Err(if is_spent { OutOfCredit.into() } else { error.into() })
}
