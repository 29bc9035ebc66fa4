//! Knowledge of other crates' errors and protocols, each behind the feature of its name.

#[cfg(feature = "tonic")]
pub mod grpc;
#[cfg(any(feature = "reqwest", feature = "tonic", feature = "tower"))]
mod headers;
#[cfg(feature = "reqwest")]
pub mod http;
#[cfg(feature = "sqlx")]
pub mod sql;
#[cfg(feature = "tower")]
pub mod tower;
#[cfg(any(feature = "reqwest", feature = "tonic"))]
mod transport;

use crate::value::chain::Known;

/// The error types that the integrations teach the bottom layer to recognise.
pub(crate) static ERRORS: &[Known] = &[
    #[cfg(feature = "reqwest")]
    Known::of::<http::Error>(),
    #[cfg(feature = "reqwest")]
    Known::of::<reqwest::Error>(),
    #[cfg(feature = "tonic")]
    Known::of::<tonic::Status>(),
    #[cfg(feature = "sqlx")]
    Known::of::<sqlx::Error>(),
];
