//! An error status, from any client.

use std::fmt;

use http::StatusCode;

use crate::classify::transient::{Verdict, transient_by};

/// A 4xx or 5xx status with the server's hints, from [`classify`](super::classify).
///
/// It holds no URL, header or body, so it is safe to log, and the response is still yours to read.
///
/// ```
/// use http::{HeaderMap, Method, StatusCode};
/// use resilience_core::http::classify;
///
/// let none = HeaderMap::new();
/// let error = classify(&Method::GET, &none, StatusCode::NOT_FOUND, &none).unwrap_err();
/// assert_eq!(error.status(), 404);
/// assert_eq!(error.to_string(), "the server answered 404 Not Found");
/// ```
#[derive(Clone)]
pub struct StatusError {
    pub(super) status: StatusCode,
    pub(super) verdict: Verdict,
}

impl StatusError {
    /// The status that the server sent.
    pub fn status(&self) -> StatusCode {
        self.status
    }
}

impl fmt::Display for StatusError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered {}", self.status)
    }
}

impl fmt::Debug for StatusError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("http::StatusError").field(&self.status).finish()
    }
}

impl std::error::Error for StatusError {}

transient_by!(StatusError, |error| error.verdict);
