//! What the server's layers read from a request, and answer in a handler's place.

#![cfg_attr(
    not(all(feature = "tower", feature = "idempotency")),
    allow(dead_code, reason = "each layer uses its own part")
)]

use std::sync::{Arc, Weak};

use http::header::{CONTENT_TYPE, HOST};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};

use crate::classify::quota;
use crate::classify::shed::{ECHO, MAX_TOKEN_BYTES, TARGET, TOKEN, target};

const ENVOY_ATTEMPT: &str = "x-envoy-attempt-count";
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
/// `IdempotencyLayer` then frees the request's key, so that a repeat runs the handler again. It is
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

/// A response extension on a `ShedLayer`'s refusal. Unlike [`NoEffect`], it yields to a known write,
/// since a handler may pass the refusal on.
#[derive(Clone, Copy)]
pub(crate) struct WasShed;

/// A request extension: an `IdempotencyLayer` holds its key, so its handler must run to its end.
#[derive(Clone, Copy)]
pub(crate) struct Claimed;

/// A request extension by which a handler that outlives the request can keep its slot in each `ShedLayer`.
#[derive(Clone, Default)]
pub(crate) struct HeldSlots(pub(crate) Vec<Weak<dyn Send + Sync>>);

impl HeldSlots {
    /// They stay taken while the result lives.
    pub(crate) fn of<In>(request: &Request<In>) -> Vec<Arc<dyn Send + Sync>> {
        let held = request.extensions().get::<Self>().into_iter().flat_map(|held| &held.0);
        held.filter_map(Weak::upgrade).collect()
    }
}

/// Removes whatever would make a client send even an unkeyed write again.
pub(crate) fn admit_a_write<Out>(response: &mut Response<Out>) {
    response.headers_mut().remove(ECHO);
    let claims_no_effect = match response.status().as_u16() {
        425 | 429 => true,
        403 => quota::is_mentioned(response.headers()),
        _ => false,
    };
    if claims_no_effect {
        *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
    }
}

/// A failure in either protocol.
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    pub(crate) grpc_code: &'static str,
    /// Percent-encoded.
    pub(crate) grpc_message: &'static str,
}

impl Failure {
    pub(crate) fn response<Out: Default>(&self, grpc: Option<HeaderValue>) -> Response<Out> {
        let mut response = Response::new(Out::default());
        if let Some(content_type) = grpc {
            let headers = response.headers_mut();
            headers.insert(CONTENT_TYPE, content_type);
            headers.insert(GRPC_STATUS, HeaderValue::from_static(self.grpc_code));
            headers.insert("grpc-message", HeaderValue::from_static(self.grpc_message));
        } else {
            *response.status_mut() = self.status;
        }
        response
    }
}

/// What a caller wants echoed if its request is shed.
#[derive(Clone)]
pub(crate) struct Token(HeaderValue);

impl Token {
    /// A handler that forwards its request's headers must not find the token among them.
    pub(crate) fn take<In>(request: &mut Request<In>) -> Option<Self> {
        let sent = request.headers_mut().remove(TOKEN);
        let sent = sent.filter(|token| token.len() <= MAX_TOKEN_BYTES).map(Self);
        request.extensions_mut().remove().or(sent)
    }

    /// Proves to its sender that `request` was refused before anything was done.
    pub(crate) fn echo<In>(self, request: &Request<In>, refusal: &mut HeaderMap) {
        let authority = request.uri().authority().map_or("", Authority::as_str);
        let target =
            target(request.method(), request.headers().get(HOST), authority, request.uri().path());
        refusal.insert(ECHO, self.0);
        // A proxy that retries sends the same token again, and the first try may have written.
        let resent = request.headers().get(ENVOY_ATTEMPT).is_some_and(|count| count != "1");
        if let (Ok(target), false) = (HeaderValue::try_from(target), resent) {
            refusal.insert(TARGET, target);
        }
    }

    /// Leaves it for a layer further in that may refuse, where no handler will send it on.
    pub(crate) fn pass_inward<In>(token: Option<Self>, request: &mut Request<In>) {
        if let Some(token) = token {
            request.extensions_mut().insert(token);
        }
    }
}
