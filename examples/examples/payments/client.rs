//! The part to copy: an error that says what is worth a retry, and two annotated functions.

use reqwest::{Client, StatusCode};
use resilience_core::http::{self, RequestBuilderExt};
use resilience_core::{Transient, resilient};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize)]
pub struct Order {
    pub shop: &'static str,
    pub id: u32,
    pub cents: u64,
}

#[derive(Debug, Deserialize)]
pub struct Receipt {
    pub charge_id: usize,
}

#[derive(Debug, thiserror::Error, Transient)]
pub enum PayError {
    // Unmarked, so permanent: it goes straight back to the caller.
    #[error("card declined")]
    Declined,
    // Knows which statuses and network failures are worth a retry, and reads Retry-After.
    #[error(transparent)]
    #[transient(delegate)]
    Http(#[from] http::Error),
    // How a timeout or an open breaker reaches the caller.
    #[error(transparent)]
    Resilience(#[from] resilience_core::Error),
}

#[resilient(
    retries = 3, backoff = "full_jitter", timeout = "500ms", breaker = "payments",
    // It names the tenant and the operation.
    idempotency_key = format!("charge/{}/{}", order.shop, order.id),
)]
pub async fn charge(client: &Client, url: &str, order: &Order) -> Result<Receipt, PayError> {
    // An attempt that timed out may still have charged the card. Every attempt for an
    // order gets the same key, so the gateway can tell a retry or a double click from a new charge.
    // With a name for the step, that key does not depend on the gateway's URL.
    match client.post(url).json(order).idempotency_key_for("charge").send_checked().await {
        Ok(reply) => Ok(reply.json().await.map_err(http::Error::from)?),
        Err(error) if error.status() == Some(StatusCode::PAYMENT_REQUIRED) => {
            Err(PayError::Declined)
        }
        Err(error) => Err(error.into()),
    }
}

/// The same with no key and a plain `send()`. The library cannot tell what that request does, so
/// it does not send it again after a timeout.
#[resilient(retries = 3, timeout = "500ms")]
pub async fn charge_plainly(
    client: &Client,
    url: &str,
    order: &Order,
) -> Result<Receipt, http::Error> {
    Ok(client.post(url).json(order).send().await?.error_for_status()?.json().await?)
}
