//! What the server's layers read from a request, and answer in a handler's place.

#![cfg_attr(
    not(all(feature = "tower", feature = "idempotency")),
    allow(dead_code, reason = "each layer uses its own part")
)]

use std::sync::{Arc, Weak};

use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Request, Response, StatusCode};

use crate::base::sync::{Mutex, lock};

pub(crate) const TRUE: HeaderValue = HeaderValue::from_static("true");
/// A cache that keeps errors must not give one caller's refusal to the next.
pub(crate) const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");
const GRPC_STATUS: &str = "grpc-status";

/// The request's content type, if it is one of gRPC's.
pub(crate) fn grpc_type<In>(request: &Request<In>) -> Option<HeaderValue> {
    let content_type = request.headers().get(CONTENT_TYPE);
    content_type.filter(|value| value.as_bytes().starts_with(b"application/grpc")).cloned()
}

pub(crate) fn is_grpc_error<Out>(response: &Response<Out>) -> bool {
    response.headers().get(GRPC_STATUS).is_some_and(|code| code != "0")
}

/// A response extension by which a handler says that it changed nothing.
///
/// `IdempotencyLayer` then frees the request's key, and `ServerLayer` lets a 429 stand as proof. It is
/// not a header, which a handler could pass on from another service after a write of its own.
///
/// ```
/// use axum::{Extension, http::StatusCode, response::IntoResponse};
/// # #[cfg(not(feature = "tower"))] use resilience_core::idempotency::NoEffect;
/// # #[cfg(feature = "tower")]
/// use resilience_core::tower::NoEffect;
///
/// async fn closed_for_stocktaking() -> impl IntoResponse {
///     (StatusCode::SERVICE_UNAVAILABLE, Extension(NoEffect))
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NoEffect;

/// A request extension: an `IdempotencyLayer` holds its key.
#[derive(Clone, Copy)]
pub(crate) struct Claimed;

/// A request's slot in a `ShedLayer`, until it is given back.
pub(crate) type ShedSlot = Mutex<Option<Box<dyn Send>>>;

/// A request extension, with the request's slot in each `ShedLayer`.
#[derive(Clone, Default)]
pub(crate) struct HeldSlots(pub(crate) Vec<Weak<ShedSlot>>);

impl HeldSlots {
    /// They stay taken while the result lives, even if the request's client has left.
    pub(crate) fn keep(&self) -> Vec<Arc<ShedSlot>> {
        self.0.iter().filter_map(Weak::upgrade).collect()
    }

    /// The request only waits from here on, which is no load.
    pub(crate) fn give_back(&self) {
        self.keep().iter().for_each(|slot| drop(lock(slot).take()));
    }
}

/// A failure in either protocol.
pub(crate) struct FailureReply {
    pub(crate) status: StatusCode,
    pub(crate) grpc_code: &'static str,
    /// Percent-encoded.
    pub(crate) grpc_message: &'static str,
}

impl FailureReply {
    pub(crate) fn response<Out: Default>(&self, grpc: Option<HeaderValue>) -> Response<Out> {
        let mut response = Response::new(Out::default());
        if let Some(content_type) = grpc {
            let headers = response.headers_mut();
            headers.insert(CONTENT_TYPE, content_type);
            headers.insert(GRPC_STATUS, HeaderValue::from_static(self.grpc_code));
            headers.insert("grpc-message", HeaderValue::from_static(self.grpc_message));
        } else {
            *response.status_mut() = self.status;
            response.headers_mut().insert(CACHE_CONTROL, NO_STORE);
        }
        response
    }
}
