//! HTTP through reqwest 0.13, or through any other client.
//!
//! With the feature `reqwest`, `send_checked()` does everything:
//!
//! ```no_run
//! # #[cfg(feature = "reqwest")] mod example {
//! use resilience_core::http::{self, RequestBuilderExt};
//! use resilience_core::resilient;
//!
//! #[resilient(retries = 3, timeout = "2s", breaker = "orders")]
//! async fn place(client: &reqwest::Client, url: &str, order: String) -> Result<String, http::Error> {
//!     let response = client.post(url).body(order).idempotency_key().send_checked().await?;
//!     Ok(response.text().await?)
//! }
//! # }
//! ```
//!
//! The feature `http` alone gives [`classify`] and [`Sending`], which apply the same rules to
//! [other clients](crate::guide::other_clients).

mod chosen_key;
#[cfg(feature = "reqwest")]
mod error;
#[cfg(feature = "reqwest")]
mod hints;
#[cfg(feature = "reqwest")]
mod key;
mod method;
#[cfg(feature = "reqwest")]
mod redirect;
#[cfg(feature = "reqwest")]
mod request;
#[cfg(feature = "reqwest")]
mod reqwest_error;
#[cfg(feature = "reqwest")]
mod response;
mod retry_after;
mod sending;
mod status;
mod status_error;

#[cfg(feature = "reqwest")]
pub use self::error::Error;
#[cfg(feature = "reqwest")]
pub use self::request::RequestBuilderExt;
pub use self::sending::{Sending, classify};
pub use self::status_error::StatusError;
