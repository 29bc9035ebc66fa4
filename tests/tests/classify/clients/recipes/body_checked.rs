use resilience_core::http::RequestBuilderExt;
use resilience_core::{Transient, resilient};

#[derive(Debug, thiserror::Error, Transient)]
#[error("out of credit")]
struct OutOfCredit;

#[resilient(retries = 3, timeout = "2s")]
async fn chat(client: &reqwest::Client, url: &str, prompt: &str) -> anyhow::Result<String> {
    let mut error = match client.post(url).body(prompt.to_owned()).send_checked().await {
        Ok(response) => return Ok(response.text().await?),
        Err(error) => error,
    };
    let body = error.read_text().await;
    Err(if body.contains("insufficient_quota") { OutOfCredit.into() } else { error.into() })
}
