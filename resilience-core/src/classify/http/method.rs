//! What a request's method and key promise about a repeat.

use http::{HeaderMap, Method};

use crate::classify::headers::values;

pub(super) const KEY: &str = "idempotency-key";

pub(super) fn has_key(headers: &HeaderMap) -> bool {
    values(headers, KEY).any(|key| !key.is_empty())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    /// Twice is the same as once.
    RepeatableWrite,
    Write,
}

impl Kind {
    /// A method that is not listed here promises nothing.
    pub(super) fn of(method: &Method) -> Self {
        match method.as_str() {
            "GET" | "HEAD" | "OPTIONS" | "TRACE" => Self::Read,
            "PROPFIND" | "QUERY" | "REPORT" | "SEARCH" => Self::Read,
            "PUT" | "DELETE" => Self::RepeatableWrite,
            _ => Self::Write,
        }
    }
}
