//! The layer's own answers, as `application/problem+json`.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};

use crate::classify::headers::{OVERLOADED, SHOULD_RETRY};
use crate::report::event::KeyOutcome;
use crate::server::wire::{NO_STORE, TRUE};

pub(super) const MAX_KEY_BYTES: usize = 255;

#[derive(Clone, Copy, Debug)]
pub(super) enum Problem {
    MissingKey,
    BadKey,
    NoScope,
    TooLarge(usize),
    CutOff,
    Mismatch,
    Running,
    Unavailable,
    /// The tenant has its share of the places.
    Crowded,
    /// A handler that is safe to run again panicked.
    Interrupted,
    Unknown,
    Unreadable,
    NotKept(StatusCode),
}

impl Problem {
    /// A 4xx would invite a new key, and clients retry the usual 5xx. This one is neither.
    const NO_RECORD: StatusCode = StatusCode::INSUFFICIENT_STORAGE;

    /// No text comes from the request, so none needs escaping.
    fn words(self) -> (StatusCode, &'static str, String) {
        const ASK: &str = "Find out what happened before you try again with a new key.";
        let (status, code, detail) = match self {
            Self::MissingKey => (StatusCode::BAD_REQUEST, "key_missing", "This request needs an Idempotency-Key header, such as a new UUID.".into()),
            Self::BadKey => (StatusCode::BAD_REQUEST, "key_invalid", format!("Send one Idempotency-Key, of 1 to {MAX_KEY_BYTES} bytes. Put one such as 7,7 in double quotes.")),
            Self::NoScope => (StatusCode::FORBIDDEN, "scope_missing", "A key belongs to a caller, and this request has none. Send credentials.".into()),
            Self::TooLarge(most) => (StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", format!("A request with a key can have a body of at most {most} bytes.")),
            Self::CutOff => (StatusCode::BAD_REQUEST, "body_incomplete", "The body was cut off, and nothing was done. Send it again with the same key.".into()),
            Self::Mismatch => (StatusCode::UNPROCESSABLE_ENTITY, "key_reused", "This key was used with another method, path, query or body, and that request may have taken effect. A repeat must send the same bytes; only a new request takes a new key.".into()),
            Self::Running => (StatusCode::CONFLICT, "key_in_use", "The first request with this key is still running. Ask again with the same key.".into()),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "store_unavailable", "The key could not be recorded, so this request was not run. Send it again with the same key.".into()),
            Self::Crowded => (StatusCode::SERVICE_UNAVAILABLE, "store_unavailable", "Too many requests with keys are running, so this one was not run. Send it again with the same key.".into()),
            Self::Interrupted => (StatusCode::INTERNAL_SERVER_ERROR, "handler_failed", "The request did not finish. Send it again with the same key.".into()),
            Self::Unknown => (Self::NO_RECORD, "outcome_unknown", format!("The first request with this key has not finished, and its server has gone quiet. It may have taken effect, or may yet. {ASK}")),
            Self::Unreadable => (Self::NO_RECORD, "outcome_unknown", format!("The record of this key cannot be read, and its request may have taken effect. {ASK}")),
            Self::NotKept(status) => (Self::NO_RECORD, "response_not_kept", format!("The request with this key ran and answered {}, but that response could not be kept. It will not run again.", status.as_u16())),
        };
        (status, code, detail)
    }

    pub(super) fn outcome(self) -> KeyOutcome {
        match self {
            Self::MissingKey | Self::BadKey | Self::NoScope | Self::TooLarge(_) | Self::CutOff => {
                KeyOutcome::Invalid
            }
            Self::Mismatch => KeyOutcome::Mismatch,
            Self::Running => KeyOutcome::Conflict,
            Self::Unavailable | Self::Crowded => KeyOutcome::Unavailable,
            Self::Unknown | Self::Unreadable | Self::Interrupted => KeyOutcome::Unknown,
            Self::NotKept(_) => KeyOutcome::Replayed,
        }
    }

    pub(super) fn response<Out: From<Bytes>>(self) -> Response<Out> {
        let (status, code, detail) = self.words();
        let (title, number) = (status.canonical_reason().unwrap_or_default(), status.as_u16());
        let json = format!(
            r#"{{"type":"about:blank","title":"{title}","status":{number},"code":"{code}","detail":"{detail}"}}"#
        );
        let mut response = Response::new(Bytes::from(json).into());
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        headers.insert(CACHE_CONTROL, NO_STORE);
        if let Self::Crowded = self {
            headers.insert(OVERLOADED, TRUE);
        } else if status == StatusCode::CONFLICT {
            headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        } else if status == Self::NO_RECORD {
            headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"));
        }
        response
    }
}
