//! What an error says about trying again, and the rules for other crates' errors and protocols.
//! Each of those is behind the feature of its name.

pub(crate) mod chain;
pub(crate) mod erased;
mod infallible;
mod library;
pub(crate) mod registered;
pub(crate) mod transient;
pub(crate) mod verdict;

#[cfg(feature = "tonic")]
pub mod grpc;
#[cfg(any(feature = "http", feature = "tonic", feature = "tower", feature = "idempotency"))]
pub(crate) mod headers;
#[cfg(feature = "http")]
pub mod http;
#[cfg(any(feature = "http", feature = "tower", feature = "idempotency"))]
pub(crate) mod quota;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "sqlx", feature = "tokio-postgres"))]
pub mod sql;
#[cfg(any(feature = "reqwest", feature = "tonic"))]
mod transport;
