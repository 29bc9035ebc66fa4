//! A policy as a layer.

use std::future::{Future, IntoFuture, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tower_layer::Layer;
use tower_service::Service;

use crate::classify::transient::Transient;
use crate::policy::Policy;
use crate::report::error::Error;

/// Applies a [`Policy`] to a service whose requests can be cloned.
///
/// The service's error needs [`Transient`] and `From<resilience_core::Error>`; tower's
/// `BoxError` has both. Only errors are retried, so turn a failing response into one first.
///
/// ```
/// use resilience_core::{Policy, tower::ClientLayer};
/// use tower::{ServiceBuilder, ServiceExt};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
/// let lengths = ServiceBuilder::new()
///     .layer(ClientLayer::new(Policy::new().retries(3).breaker("lengths")))
///     .service_fn(|word: String| async move { std::io::Result::Ok(word.len()) });
/// assert_eq!(lengths.oneshot("four".to_owned()).await?, 4);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientLayer {
    policy: Arc<Policy>,
    idempotent: Option<bool>,
}

impl ClientLayer {
    /// Every service that the layer makes shares the policy's budget.
    pub fn new(policy: Policy) -> Self {
        Self { policy: Arc::new(policy), idempotent: None }
    }

    /// As [`Run::idempotent`](crate::Run::idempotent), for every request.
    pub fn idempotent(mut self, idempotent: bool) -> Self {
        self.idempotent = Some(idempotent);
        self
    }
}

impl<S> Layer<S> for ClientLayer {
    type Service = ClientService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        ClientService { inner, layer: self.clone() }
    }
}

/// The service of a [`ClientLayer`].
///
/// It is always ready. Each attempt waits for a clone of the inner service to be, so that the
/// wait falls under the timeout, and a failure to get ready is retried like any other.
#[derive(Clone, Debug)]
pub struct ClientService<S> {
    inner: S,
    layer: ClientLayer,
}

impl<S, R> Service<R> for ClientService<S>
where
    S: Service<R> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Transient + From<Error> + Send,
    R: Clone + Send + 'static,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<S::Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: R) -> Self::Future {
        let inner = self.inner.clone();
        let run = self.layer.policy.run(move || {
            let (mut inner, request) = (inner.clone(), request.clone());
            async move {
                poll_fn(|cx| inner.poll_ready(cx)).await?;
                inner.call(request).await
            }
        });
        Box::pin(match self.layer.idempotent {
            Some(idempotent) => run.idempotent(idempotent).into_future(),
            None => run.into_future(),
        })
    }
}
