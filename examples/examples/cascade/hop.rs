//! How one server calls the next.

use std::fmt;
use std::time::Duration;

use reqwest::Client;
use resilience_core::http::{self, RequestBuilderExt};
use resilience_core::resilient;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Resilient,
}

impl Style {
    pub async fn call(self, client: &Client, url: &str) -> bool {
        match self {
            Self::Plain => plain(client, url).await.is_ok(),
            Self::Resilient => with_library(client, url).await.is_ok(),
        }
    }
}

impl fmt::Display for Style {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Plain { "plain retries" } else { "resilience" })
    }
}

/// The loop that every service writes for itself.
async fn plain(client: &Client, url: &str) -> reqwest::Result<()> {
    let mut retries = 3;
    loop {
        match client.get(url).send().await.and_then(|reply| reply.error_for_status()) {
            Err(_) if retries > 0 => retries -= 1,
            result => return result.map(drop),
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// No budget and no breaker, so the difference comes from the one-layer rule alone.
#[resilient(retries = 3, base_delay = "10ms", budget = false)]
async fn with_library(client: &Client, url: &str) -> Result<(), http::Error> {
    client.get(url).send_checked().await.map(drop)
}
