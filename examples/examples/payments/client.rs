//! The part to copy: an error that says what is worth a retry, and one annotated function.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Response, StatusCode};
use resilience_core::{Transient, attempt, resilient};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize)]
pub struct Order {
    pub id: u32,
    pub cents: u64,
}

#[derive(Debug, Deserialize)]
pub struct Receipt {
    pub charge_id: usize,
}

/// A variant with no mark is permanent, and goes straight back to the caller.
#[derive(Debug, thiserror::Error, Transient)]
pub enum PayError {
    #[error("gateway unavailable ({0})")]
    #[transient]
    Unavailable(StatusCode),
    #[error("rate limited")]
    #[transient(retry_after = wait, no_effect)]
    RateLimited { wait: Option<Duration> },
    #[error("card declined")]
    Declined,
    #[error("unexpected reply ({0})")]
    Unexpected(StatusCode),
    // A failed connection, or a reply that arrives cut short or garbled, may
    // clear up, unlike a malformed URL or a redirect loop.
    #[error(transparent)]
    #[transient(when = _0.is_request() || _0.is_body() || _0.is_decode())]
    Transport(#[from] reqwest::Error),
    // How a timeout or an open breaker reaches the caller.
    #[error(transparent)]
    Resilience(#[from] resilience_core::Error),
}

#[resilient(retries = 3, backoff = "full_jitter", timeout = "500ms", breaker = "payments")]
pub async fn charge(http: &Client, url: &str, order: &Order) -> Result<Receipt, PayError> {
    // An attempt that timed out may still have charged the card. Every attempt of a
    // call gets the same key, so the gateway can tell a retry from a new charge.
    let key = attempt::idempotency_key().to_string();
    let reply = http.post(url).header("Idempotency-Key", key).json(order).send().await?;
    match reply.status() {
        status if status.is_success() => Ok(reply.json().await?),
        status if status.is_server_error() => Err(PayError::Unavailable(status)),
        StatusCode::TOO_MANY_REQUESTS => Err(PayError::RateLimited { wait: retry_after(&reply) }),
        StatusCode::PAYMENT_REQUIRED => Err(PayError::Declined),
        status => Err(PayError::Unexpected(status)),
    }
}

fn retry_after(reply: &Response) -> Option<Duration> {
    let seconds = reply.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}
