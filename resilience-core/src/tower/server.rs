//! Makes a request's handler a nested call of the service that sent it.

use crate::classify::headers::callers_priority;
use std::any::TypeId;
use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::{HeaderValue, Request, Response, StatusCode};
use tower_layer::Layer;
use tower_service::Service;

use crate::base::time::{Nanos, Time};
use crate::call::timer::Timer;
use crate::classify::headers::{PUSHBACK, SHOULD_RETRY, callers_time, grpc_time};
use crate::context::Frame;
use crate::server::conduct::Watch;
use crate::server::wire::{FailureReply, grpc_type, is_grpc_error};

const OUT_OF_TIME: FailureReply = FailureReply {
    status: StatusCode::GATEWAY_TIMEOUT,
    grpc_code: "4",
    grpc_message: "the%20caller's%20deadline%20passed",
};

/// For axum and tonic servers alike.
///
/// - For a read, such as a GET, and in a tonic server, the caller's time becomes the deadline that calls in
///   the handler inherit. A read is dropped when it passes, and the answer is 504.
/// - If a call in the handler gave up, an error response is marked as already retried.
/// - If the handler is known to have written, a status that means "nothing happened", such as
///   429, becomes 502. If it only may have, this library's clients are told so.
///
/// It covers the handler up to its response's head, not a body that streams afterwards.
///
/// ```
/// use axum::{Router, routing::get};
/// use resilience_core::tower::ServerLayer;
///
/// let app: Router = Router::new().route("/", get(async || "hello")).layer(ServerLayer::new());
/// ```
#[derive(Clone, Debug, Default)]
pub struct ServerLayer {
    min_timeout: Duration,
}

impl ServerLayer {
    /// The layer.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a handler at least this long, however little time its caller's header allows.
    ///
    /// On a public server, it keeps strangers from having reads started that cannot finish. A request
    /// that states no limit still has none.
    ///
    /// ```
    /// use resilience_core::tower::ServerLayer;
    ///
    /// let layer = ServerLayer::new().min_timeout(std::time::Duration::from_secs(2));
    /// ```
    #[must_use]
    pub fn min_timeout(mut self, floor: Duration) -> Self {
        self.min_timeout = floor;
        self
    }
}

impl<S> Layer<S> for ServerLayer {
    type Service = ServerService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        ServerService { inner, min_timeout: self.min_timeout }
    }
}

/// The service of a [`ServerLayer`].
#[derive(Clone, Debug)]
pub struct ServerService<S> {
    inner: S,
    min_timeout: Duration,
}

impl<S, In, Out> Service<Request<In>> for ServerService<S>
where
    S: Service<Request<In>, Response = Response<Out>>,
    In: 'static,
    Out: Default,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = ServerFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (grpc, is_read) = (grpc_type(&request), request.method().is_safe());
        // Even an inherited deadline would let a header choose which of a write's steps are retried.
        // gRPC's reads look like writes, and tonic holds all of them to `grpc-timeout` anyway.
        let time = match request.headers() {
            headers if is_read => callers_time(headers),
            headers if is_tonics_body::<In>() => grpc_time(headers),
            _ => None,
        };
        let time = time.map(|time| Nanos::of(time.max(self.min_timeout)));
        let frame = Frame::request(time.map_or(Time::NEVER, |time| Time::now() + time));
        let mut watch =
            Watch::new(Frame { priority: callers_priority(request.headers()), ..frame });
        let handler = (time != Some(Nanos::ZERO)).then(|| watch.enter(|| self.inner.call(request)));
        ServerFuture { handler, watch, timer: is_read.then(Timer::default), grpc }
    }
}

pin_project_lite::pin_project! {
    /// The future of a [`ServerService`].
    pub struct ServerFuture<F> {
        #[pin]
        handler: Option<F>,
        watch: Watch,
        // Only for a handler that may be dropped.
        timer: Option<Timer>,
        // The request's content type, if it is one of gRPC's.
        grpc: Option<HeaderValue>,
    }
}

impl<F, Out, E> Future for ServerFuture<F>
where
    F: Future<Output = Result<Response<Out>, E>>,
    Out: Default,
{
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let handler = this.handler.as_mut().as_pin_mut();
        let mut response = match handler.map(|handler| this.watch.poll(|| handler.poll(cx))) {
            Some(Poll::Ready(result)) => result?,
            Some(Poll::Pending) => {
                let Some(timer) = this.timer else { return Poll::Pending };
                ready!(timer.poll(this.watch.frame.deadline, cx));
                // Not marked as a cut-off: that is for configured limits, and a header is untrusted.
                this.watch.enter(|| this.handler.set(None));
                OUT_OF_TIME.response(this.grpc.take())
            }
            None => OUT_OF_TIME.response(this.grpc.take()),
        };
        *this.timer = None;
        let mut conduct = this.watch.conduct();
        conduct.correct(&mut response);
        conduct.pass_outward();
        if conduct.nested_gave_up {
            mark_as_retried(&mut response);
        }
        Poll::Ready(Ok(response))
    }
}

impl<F> fmt::Debug for ServerFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerFuture").finish_non_exhaustive()
    }
}

/// The server chooses the type of a request's body, where the caller chooses its content type.
fn is_tonics_body<In: 'static>() -> bool {
    #[cfg(feature = "tonic")]
    let tonics = Some(TypeId::of::<tonic::body::Body>());
    #[cfg(not(feature = "tonic"))]
    let tonics = None;
    tonics == Some(TypeId::of::<In>())
}

/// Replaces any advice that the handler's `?` forwarded from the service below.
fn mark_as_retried<Out>(response: &mut Response<Out>) {
    if is_grpc_error(response) {
        response.headers_mut().insert(PUSHBACK, HeaderValue::from_static("-1"));
    } else if response.status().as_u16() >= 400 {
        response.headers_mut().insert(SHOULD_RETRY, HeaderValue::from_static("false"));
    }
}
