//! One attribute makes an async function survive transient failures without feeding a
//! retry storm.
//!
//! ```
//! use resilience_core::{Transient, resilient};
//!
//! #[derive(Debug, thiserror::Error, Transient)]
//! enum PayError {
//!     #[error("gateway unavailable")]
//!     #[transient]
//!     Unavailable,
//!     #[error("card declined")]
//!     Declined,
//!     #[error(transparent)]
//!     Resilience(#[from] resilience_core::Error),
//! }
//!
//! #[resilient(retries = 3, backoff = "full_jitter", timeout = "500ms", breaker = "payments")]
//! async fn charge(cents: u64) -> Result<u64, PayError> {
//!     // Call the gateway here.
//! #   Ok(cents)
//! }
//! ```
//!
//! - [`#[resilient]`](macro@resilient) lists the options.
//! - [`#[derive(Transient)]`](macro@Transient) says which errors are worth a retry.
//! - [`Config`] sets up named breakers, budgets, bulkheads and policies.
//! - [`attempt`] gives a body its attempt number, its time left and an idempotency key.
//! - [`snapshot()`] gives the figures of every function, breaker, budget and bulkhead.
//! - [`subscribe`] delivers [`Event`]s, which are also logged through `tracing`.
//!
//! # Features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `discovery` (default) | A link-time list of derived errors and annotated functions. |
//! | `anyhow`, `reqwest`, `tonic`, `sqlx` | [`Transient`](trait@Transient) for their errors, and the modules `http`, `grpc` and `sql`. |
//! | `tower` | Layers for clients and servers. |
//! | `serde`, `toml` | Configs from any format or from a file, and a serializable snapshot. |
//! | `metrics`, `latency` | The `metrics` facade; percentiles and timeout advice. |
//! | `test-util` | A private registry for each test. |

#![forbid(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// The layers, from the bottom. Each imports only from those before it.
mod value;

mod mechanism;

mod registry;

mod engine;

mod front;

mod integration;

// The one thing handed down through the layers. The link-time list is closed to this crate
// itself, where an entry would count as unsafe code.
use crate::integration::ERRORS as INTEGRATION_ERRORS;

#[cfg(test)]
mod test_support;

#[doc(hidden)]
#[path = "glue/mod.rs"]
pub mod __private;

#[doc = include_str!("doc/transient.md")]
pub use resilience_macros::Transient;
#[doc = include_str!("doc/resilient.md")]
pub use resilience_macros::resilient;

pub use crate::engine::attempt;
pub use crate::engine::judgement::{GiveUp, Retry};
pub use crate::front::breaker::Breaker;
pub use crate::front::config::Config;
pub use crate::front::config::error::ConfigError;
pub use crate::front::policy::Policy;
pub use crate::front::policy::run::Run;
#[cfg(feature = "metrics")]
pub use crate::front::snapshot::publish::publish_metrics;
pub use crate::front::snapshot::{self, snapshot};
pub use crate::front::subscribe::{Subscription, subscribe};
#[cfg(feature = "test-util")]
pub use crate::front::test_util;
#[cfg(feature = "tonic")]
pub use crate::integration::grpc;
#[cfg(feature = "reqwest")]
pub use crate::integration::http;
#[cfg(feature = "sqlx")]
pub use crate::integration::sql;
#[cfg(feature = "tower")]
pub use crate::integration::tower;
pub use crate::value::backoff::Backoff;
pub use crate::value::error::{Error, ErrorKind};
pub use crate::value::event::{BreakerState, Event, GiveUpReason, TransitionCause};
pub use crate::value::limits::{BreakerConfig, BudgetConfig, BulkheadConfig};
pub use crate::value::name::Name;
pub use crate::value::transient::{Outcome, Transient};
