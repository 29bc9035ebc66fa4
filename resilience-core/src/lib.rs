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
//! **New here? Read [Getting started](guide::getting_started)**, which takes a service from no
//! retries to production. The [`guide`] has the rest of the manual, with
//! [recipes](guide::recipes) and a reference.
//!
//! - [`#[resilient]`](macro@resilient) lists the options.
//! - [`#[derive(Transient)]`](macro@Transient) says which errors are worth a retry.
//! - [`Config`] sets up named breakers, budgets, bulkheads, rate limits and policies.
//! - [`attempt`] gives a body its attempt number, its time left and an idempotency key.
//! - [`explain`] tells a caller what its call did, and whether a write is in doubt.
//! - [`snapshot()`] gives the figures of every function, breaker, budget, bulkhead and rate limit.
//! - [`subscribe`] delivers [`Event`]s, which are also logged through `tracing`.
//!
//! # Features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `discovery` (default) | A link-time list of derived errors and annotated functions. |
//! | `anyhow`, `reqwest`, `tonic`, `sqlx` | [`Transient`](trait@Transient) for their errors, and the modules `http`, `grpc` and `sql`. |
//! | `eyre`, `redis`, `tokio-postgres` | The same for theirs, and the module `postgres`. |
//! | `http` | The HTTP rules for any client, without reqwest. |
//! | `tower` | Layers for clients and servers, and the status page. |
//! | `idempotency`, `idempotency-redis`, `idempotency-postgres` | The server's side of idempotency keys, and its stores. |
//! | `fleet` | One quota and one switch for all of a service's processes, on Redis. |
//! | `serde`, `toml` | Configs from any format or from a file, and a serializable snapshot. |
//! | `metrics`, `latency` | The `metrics` facade; percentiles and timeout advice. |
//! | `test-util` | A private registry for each test, faults, and the sweep. |

#![forbid(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// The layers, from the bottom. Each imports only from those before it, which `.ci/layers` checks.
mod base;

mod context;

mod report;

mod classify;

mod guard;

mod options;

mod registry;

mod call;

mod policy;

pub mod snapshot;

mod config;

#[cfg(any(feature = "tower", feature = "idempotency"))]
mod server;

#[cfg(feature = "tower")]
pub mod tower;

#[cfg(any(feature = "idempotency-redis", feature = "fleet"))]
mod link;

#[cfg(feature = "idempotency")]
pub mod idempotency;

#[cfg(feature = "fleet")]
mod fleet;

#[cfg(feature = "test-util")]
pub mod test_util;

#[cfg(test)]
mod test_support;

#[cfg(all(doc, not(doctest)))]
pub mod guide;

#[doc(hidden)]
#[path = "glue/mod.rs"]
pub mod __private;

#[doc = include_str!("doc/transient.md")]
pub use resilience_macros::Transient;
#[doc = include_str!("doc/resilient.md")]
pub use resilience_macros::resilient;

pub use crate::base::name::Name;
#[cfg(feature = "tonic")]
pub use crate::classify::grpc;
#[cfg(feature = "http")]
pub use crate::classify::http;
#[cfg(feature = "sqlx")]
pub use crate::classify::sql::with_sqlx as sql;
#[cfg(feature = "tokio-postgres")]
pub use crate::classify::sql::with_tokio_postgres as postgres;
pub use crate::classify::transient::Transient;
pub use crate::classify::verdict::{Outcome, Verdict};
pub use crate::config::Config;
pub use crate::context::{Priority, attempt};
#[cfg(feature = "fleet")]
pub use crate::fleet::Fleet;
pub use crate::guard::breaker::BreakerConfig;
pub use crate::guard::budget::BudgetConfig;
pub use crate::guard::bulkhead::BulkheadConfig;
pub use crate::guard::config_error::ConfigError;
pub use crate::guard::rate_limit::RateLimitConfig;
pub use crate::options::backoff::Backoff;
pub use crate::policy::Policy;
pub use crate::policy::Run;
pub use crate::policy::Waits;
pub use crate::registry::handle::Breaker;
pub use crate::report::error::Error;
pub use crate::report::event::{
    BreakerState, ErrorKind, Event, GiveUpReason, KeyOutcome, TransitionCause,
};
pub use crate::report::explain::explain;
pub use crate::report::hooks::{GiveUp, Retry};
pub use crate::report::story::Report;
pub use crate::report::subscribe::{Subscription, subscribe};
#[cfg(feature = "metrics")]
pub use crate::snapshot::publish::publish_metrics;
pub use crate::snapshot::snapshot;
