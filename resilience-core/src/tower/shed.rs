//! Refuses the requests that a server could not answer in time.

use crate::context::Priority;
use std::future::{Future, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::{Request, Response, StatusCode};
use tower_layer::Layer;
use tower_service::Service;

use super::lag::Lag;
use crate::base::shared::Ref;
use crate::base::time::{Nanos, Time};
use crate::classify::headers;
use crate::guard::bulkhead::{Bulkhead, Serving};
use crate::guard::entry::Kind;
use crate::registry::Registry;
use crate::report::environment::report_refusal;
use crate::report::event::ErrorKind;
use crate::server::wire::{FailureReply, HeldSlots, ShedSlot, TRUE, grpc_type, is_grpc_error};

const OVERLOADED: FailureReply = FailureReply {
    status: StatusCode::SERVICE_UNAVAILABLE,
    grpc_code: "14",
    grpc_message: "the%20server%20is%20overloaded",
};

/// Keeps an overloaded axum or tonic server quick, by refusing what it cannot serve in time.
///
/// A refusal is 503 or `Unavailable`, before the handler runs. It has the header
/// `x-overloaded`, so that this library's breakers do not count it.
///
/// ```
/// use axum::{Router, routing::get};
/// use resilience_core::tower::ShedLayer;
/// use std::time::Duration;
///
/// let app: Router = Router::new()
///     .route("/", get(async || "hello"))
///     .layer(ShedLayer::new("api", Duration::from_millis(200)));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ShedLayer {
    bulkhead: Ref<Bulkhead>,
    lag: Arc<Lag>,
}

impl ShedLayer {
    /// A layer on the bulkhead `name`, which aims to answer within `max_latency`, or 1ms if that
    /// is more. A config's [`max_latency`](crate::BulkheadConfig::max_latency) overrides it.
    pub fn new(name: impl AsRef<str>, max_latency: Duration) -> Self {
        let max_latency = Nanos::of(max_latency).max(Nanos::from_millis(1));
        let registry = Registry::current();
        registry.claims.add(Kind::Bulkhead, name.as_ref());
        let bulkhead = registry.get::<Bulkhead>(name.as_ref());
        bulkhead.aim_for(max_latency);
        Self { bulkhead, lag: Arc::default() }
    }

    async fn admit(&self, priority: Priority) -> Option<Serving> {
        let keeps_up = self.lag.admits(
            self.bulkhead.max_latency().unwrap_or(Nanos::MAX),
            priority,
            Time::now(),
        );
        let observer = Some(&self.bulkhead.counts.observer).filter(|it| it.is_on());
        if let (Some(observer), false) = (observer, keeps_up) {
            observer.count(Kind::Bulkhead, &self.bulkhead.name);
            return Some(Bulkhead::pass_by(&self.bulkhead));
        }
        keeps_up.then(|| Bulkhead::serve(&self.bulkhead, priority))?.await
    }

    fn refuse<In, Out: Default>(&self, request: &Request<In>) -> Response<Out> {
        self.bulkhead.count_refusal();
        report_refusal(&self.bulkhead.name, ErrorKind::BulkheadFull, &self.bulkhead.name);

        let mut response = OVERLOADED.response(grpc_type(request));
        response.headers_mut().insert(headers::OVERLOADED, TRUE);
        response
    }
}

impl<S> Layer<S> for ShedLayer {
    type Service = ShedService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        ShedService { inner, layer: self.clone() }
    }
}

/// The service of a [`ShedLayer`].
///
/// It is always ready. An admitted request waits for a clone of the inner service to be, so that
/// the wait counts as latency.
#[derive(Clone, Debug)]
pub struct ShedService<S> {
    inner: S,
    layer: ShedLayer,
}

impl<S, In, Out> Service<Request<In>> for ShedService<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone + Send + 'static,
    S::Future: Send,
    In: Send + 'static,
    Out: Default,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Out>, S::Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        let Self { mut inner, layer } = self.clone();
        // It decides when first polled: HTTP/2 makes many futures at once, which then queue.
        Box::pin(async move {
            let priority = headers::callers_priority(request.headers());
            let Some(serving) = layer.admit(priority).await else {
                return Ok(layer.refuse(&request));
            };
            let serving = Arc::new(serving);
            let answer = Arc::downgrade(&serving);
            let slot = Arc::new(ShedSlot::new(Some(Box::new(serving))));
            if cfg!(feature = "idempotency") && request.headers().contains_key("idempotency-key") {
                // Weak, since a handler may keep its request's extensions.
                let held = request.extensions_mut().get_or_insert_default::<HeldSlots>();
                held.0.push(Arc::downgrade(&slot));
            }
            poll_fn(|cx| inner.poll_ready(cx)).await?;
            let response = inner.call(request).await?;
            if let Some(serving) = answer.upgrade() {
                serving.note_answer(response.status().as_u16() < 400 && !is_grpc_error(&response));
            }
            Ok(response)
        })
    }
}
