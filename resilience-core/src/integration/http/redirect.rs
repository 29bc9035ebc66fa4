//! Tells whether a write was answered with a redirect to a GET.
//!
//! After POST and 303, a refused connection or a 429 belongs to the GET, and the POST has
//! taken effect. reqwest's error does not say that it followed a redirect. But on turning a
//! request into a GET it drops the payload headers, so a `Content-Length` whose bytes we own
//! is alive for exactly as long as the original request is the one in flight.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use http::HeaderValue;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use reqwest::Request;

pub(super) struct Witness(Weak<[u8]>);

impl Witness {
    /// `None` for a stream of unknown length, which has no such header.
    pub(super) fn attach(request: &mut Request) -> Option<Self> {
        let length: Arc<[u8]> = match (request.headers().get(CONTENT_LENGTH), request.body()) {
            _ if request.headers().contains_key(TRANSFER_ENCODING) => return None,
            (Some(stated), _) => stated.as_bytes().into(),
            (None, Some(body)) => body.as_bytes()?.len().to_string().as_bytes().into(),
            (None, None) => b"0"[..].into(),
        };
        let witness = Self(Arc::downgrade(&length));
        let value = HeaderValue::from_maybe_shared(Bytes::from_owner(length)).ok()?;
        request.headers_mut().insert(CONTENT_LENGTH, value);
        Some(witness)
    }

    /// Ask while reqwest's future still exists.
    pub(super) fn saw_no_redirect(&self) -> bool {
        self.0.strong_count() > 0
    }
}
