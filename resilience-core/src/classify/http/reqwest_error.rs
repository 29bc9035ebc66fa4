//! Which of reqwest's own errors are worth a retry.

use super::status::of_status;
use crate::classify::chain::links;
use crate::classify::transient::{Verdict, transient_by};
use crate::classify::transport::{
    REFUSED_STREAM, is_unprocessed, local, of_connect, of_connection,
};

/// The error does not say whether reqwest had followed a redirect. If it had, the request before
/// that may have written, so the error alone proves nothing.
pub(super) fn of_error(error: &reqwest::Error) -> Verdict {
    Verdict { no_effect: false, ..of_last_request(error) }
}

/// Its "no effect" speaks only for the last request of a chain of redirects.
pub(super) fn of_last_request(error: &reqwest::Error) -> Verdict {
    if let Some(status) = error.status() {
        of_status(status, false)
    } else if error.is_builder() {
        local("bad_request")
    } else if error.is_redirect() {
        local("redirect")
    } else if error.is_dns() {
        Verdict::transient("dns").without_effect()
    } else if error.is_timeout() {
        Verdict { no_effect: error.is_connect(), ..Verdict::timeout("http_timeout") }
    } else if error.is_connect() {
        of_connect(error)
    } else if error.is_request() && links(error).any(is_unprocessed) {
        REFUSED_STREAM
    } else {
        // A body that was cut off and one that cannot be decoded are both `is_decode()`.
        let otherwise = local(if error.is_decode() { "undecodable" } else { "http" });
        of_connection(error).unwrap_or(otherwise)
    }
}

transient_by!(
    /// It keeps no headers and no method, so it has no hints, marks no effect and never proves
    /// that there was none. Prefer
    /// [`send_checked`](crate::http::RequestBuilderExt::send_checked).
    reqwest::Error,
    |error| of_error(error)
);
