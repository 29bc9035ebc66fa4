//! What a request's method and key promise about a repeat.

use http::header::{IF_MATCH, IF_NONE_MATCH, IF_UNMODIFIED_SINCE};
use http::{HeaderMap, HeaderName, Method};

use crate::classify::headers::values;

pub(super) const KEY: &str = "idempotency-key";

/// With one of these, the repeat of a write that succeeded is answered 412.
const CONDITIONS: [HeaderName; 3] = [IF_MATCH, IF_NONE_MATCH, IF_UNMODIFIED_SINCE];

pub(super) fn has_key(headers: &HeaderMap) -> bool {
    values(headers, KEY).any(|key| !key.is_empty())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MethodKind {
    Read,
    /// Twice is the same as once.
    RepeatableWrite,
    Write,
}

impl MethodKind {
    /// A method that is not listed here promises nothing.
    pub(super) fn of(method: &Method, headers: &HeaderMap) -> Self {
        match method.as_str() {
            "GET" | "HEAD" | "OPTIONS" | "TRACE" => Self::Read,
            "PROPFIND" | "QUERY" | "REPORT" | "SEARCH" => Self::Read,
            "PUT" | "DELETE" if !CONDITIONS.iter().any(|name| headers.contains_key(name)) => {
                Self::RepeatableWrite
            }
            _ => Self::Write,
        }
    }
}
