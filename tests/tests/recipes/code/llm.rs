use anyhow::Result;
use futures::{AsyncBufReadExt, TryStreamExt};
use reqwest::{Client, StatusCode};
use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::{attempt, resilient};
use std::io;

const MAX_TOKENS: usize = 150;

#[derive(serde::Deserialize)]
enum Event {
    Token(String),
    Done { used: u32 },
}

#[resilient(
    name = "answer", idempotent = true, idle_timeout = "10s", retry_for = "5s",
    rate_limit = "tokens", cost = prompt.len() / 4 + MAX_TOKENS,
    fallback = async |_, _| ask_backup(client, backup, prompt, show).await,
    fallback_if = |error, _| error.downcast_ref().and_then(Error::status) != Some(StatusCode::BAD_REQUEST),
)]
pub async fn answer(
    client: &Client,
    main: &str,
    backup: &str,
    prompt: &str,
    show: &impl Fn(String),
) -> Result<()> {
    stream(client, main, prompt, show).await
}

#[resilient(idempotent = true, idle_timeout = "10s")]
async fn ask_backup(
    client: &Client,
    url: &str,
    prompt: &str,
    show: &impl Fn(String),
) -> Result<()> {
    stream(client, url, prompt, show).await
}

// No attribute, since only a `mark_effect()` in `answer`'s own attempt stops its fallback.
async fn stream(client: &Client, url: &str, prompt: &str, show: &impl Fn(String)) -> Result<()> {
    let response = client.post(url).body(prompt.to_owned()).send_checked().await?;
    let mut lines = response.bytes_stream().map_err(io::Error::other).into_async_read().lines();
    let mut shown = 0;
    while let Some(line) = lines.try_next().await? {
        match serde_json::from_str(&line)? {
            Event::Token(text) => {
                attempt::mark_effect(); // Never repeat this.
                show(text);
                shown += 1;
                attempt::progress(shown);
            }
            Event::Done { used } => {
                attempt::set_cost(used);
                return Ok(());
            }
        }
    }
    Err(io::Error::from(io::ErrorKind::UnexpectedEof).into())
}
