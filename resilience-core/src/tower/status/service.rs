//! Serves the page, and keeps its history going.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt;
use std::future::{Ready, ready};
use std::sync::{Arc, Once, Weak};
use std::task::{Context, Poll};

use http::header::{
    ACCEPT, ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use tokio::runtime::Handle;
use tower_service::Service;

use super::history::{Ended, STEP, Timeline};
use super::page::Page;
use crate::base::shared::Ref;
use crate::base::sync::{Mutex, lock};
use crate::registry::Registry;
use crate::snapshot::{self, Snapshot};

/// One read-only page that says what is failing, why it was not retried, and what to change.
///
/// ```
/// use resilience_core::tower::StatusPage;
///
/// let operators: axum::Router = axum::Router::new().route_service("/status", StatusPage::new());
/// ```
///
/// It gives JSON for `?format=json` or `Accept: application/json`. It has no script and loads nothing. It shows
/// names, labels and short keys, but no URL's path, header or error text. Still, serve it on a private port.
///
/// Its plots come from a task that reads the counters every 5 seconds. That starts here, or outside a runtime at
/// the first request, and ends with the last clone.
#[derive(Clone)]
pub struct StatusPage(Arc<PageSource>);

struct PageSource {
    registry: Ref<Registry>,
    timeline: Mutex<Timeline>,
    sampling: Once,
}

#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    snapshot: &'a Snapshot,
    step_seconds: u64,
    history: &'a HashMap<String, Vec<Ended>>,
}

impl StatusPage {
    /// A page about this process.
    pub fn new() -> Self {
        let registry = Registry::current();
        let timeline = Mutex::new(Timeline::starting_now(&registry));
        let page = Self(Arc::new(PageSource { registry, timeline, sampling: Once::new() }));
        page.start_sampling();
        page
    }

    fn start_sampling(&self) {
        if let Ok(runtime) = Handle::try_current() {
            self.0.sampling.call_once(|| drop(runtime.spawn(sample(Arc::downgrade(&self.0)))));
        }
    }

    /// The type of its content, and that content.
    fn render<B>(&self, request: &Request<B>) -> (&'static str, String) {
        let PageSource { registry, timeline, .. } = &*self.0;
        let (snapshot, steps) = (snapshot::of(registry), lock(timeline).steps(registry));
        let asks =
            |word| request.uri().query().is_some_and(|query| query.split('&').any(|it| it == word));
        let accept = request.headers().get(ACCEPT).map_or(&[][..], HeaderValue::as_bytes);
        if asks("format=json") || accept.starts_with(b"application/json") {
            let json = Json { snapshot: &snapshot, step_seconds: STEP.as_secs(), history: &steps };
            return (
                "application/json",
                serde_json::to_string(&json).expect("every key of a snapshot is text"),
            );
        }
        (
            "text/html; charset=utf-8",
            Page { snapshot: &snapshot, steps: &steps, shows_all: asks("all") }.html(),
        )
    }
}

async fn sample(source: Weak<PageSource>) {
    loop {
        tokio::time::sleep(STEP).await;
        let Some(source) = source.upgrade() else { return };
        lock(&source.timeline).end_step(&source.registry);
    }
}

impl Default for StatusPage {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for StatusPage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StatusPage").finish_non_exhaustive()
    }
}

impl<B> Service<Request<B>> for StatusPage {
    type Response = Response<String>;
    type Error = Infallible;
    type Future = Ready<Result<Response<String>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        self.start_sampling();
        let is_a_read = matches!(*request.method(), Method::GET | Method::HEAD);
        let (kind, body) = if is_a_read {
            self.render(&request)
        } else {
            ("text/plain", "this page is read-only; use GET\n".to_owned())
        };
        let mut response = Response::new(body);
        *response.status_mut() =
            if is_a_read { StatusCode::OK } else { StatusCode::METHOD_NOT_ALLOWED };
        let headers = [
            (CONTENT_TYPE, kind),
            (ALLOW, "GET, HEAD"),
            (CACHE_CONTROL, "no-store"),
            (CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        response
            .headers_mut()
            .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        ready(Ok(response))
    }
}
