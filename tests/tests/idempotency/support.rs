//! A shop whose handler does what the request's body says, and counts its runs.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use bytes::Bytes;
use http::request::Builder;
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use http_body_util::{BodyExt, Full};
use resilience_core::attempt;
use resilience_core::idempotency::{IdempotencyLayer, RequestKey, Store};
use resilience_core::tower::NoEffect;
use resilience_tests::ms;
use tokio::sync::Semaphore;
use tower::ServiceExt;

/// The tenant is the header `shop`.
pub fn layer(store: impl Store) -> IdempotencyLayer {
    IdempotencyLayer::new(store, |request| {
        Some(request.headers.get("shop")?.to_str().ok()?.to_owned())
    })
}

#[derive(Clone)]
pub struct Shop {
    runs: Arc<AtomicUsize>,
    gate: Arc<Semaphore>,
    pub layer: IdempotencyLayer,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub trailers: Option<HeaderMap>,
}

impl Reply {
    pub async fn of(response: impl IntoResponse) -> Self {
        let (head, body) = response.into_response().into_parts();
        let body = body.collect().await.unwrap();
        Self {
            status: head.status.as_u16(),
            headers: head.headers,
            trailers: body.trailers().cloned(),
            body: body.to_bytes(),
        }
    }

    pub fn is_replayed(&self) -> bool {
        self.headers.get("idempotent-replayed").is_some_and(|value| value == "true")
    }

    /// The status, the body or a problem's code, and whether it was replayed.
    pub fn brief(&self) -> String {
        let text = match self.headers.get("content-type") {
            Some(kind) if kind == "application/problem+json" => {
                let problem: serde_json::Value = serde_json::from_slice(&self.body).unwrap();
                assert_eq!(problem["status"], self.status);
                problem["code"].as_str().unwrap().to_owned()
            }
            _ => String::from_utf8_lossy(&self.body).into_owned(),
        };
        format!("{} {text}{}", self.status, if self.is_replayed() { " again" } else { "" })
    }
}

pub fn post(key: &str) -> Builder {
    Request::post("/charges").header("shop", "acme").header("idempotency-key", key)
}

impl Shop {
    pub fn new(layer: IdempotencyLayer) -> Self {
        Self { runs: Arc::default(), gate: Arc::new(Semaphore::new(0)), layer }
    }

    /// Another process's view of the same shop.
    pub fn with(&self, layer: IdempotencyLayer) -> Self {
        Self { layer, ..self.clone() }
    }

    pub fn runs(&self) -> usize {
        self.runs.load(SeqCst)
    }

    pub async fn has_run(&self, times: usize) {
        while self.runs() < times {
            tokio::time::sleep(ms(1)).await;
        }
    }

    /// Lets the handler that has waited longest go on.
    pub fn open_gate(&self) {
        self.gate.add_permits(1);
    }

    async fn handle(self, key: Option<Extension<RequestKey>>, orders: Bytes) -> Response {
        let mut response = format!("run {}", self.runs.fetch_add(1, SeqCst) + 1).into_response();
        for order in String::from_utf8_lossy(&orders).split_whitespace() {
            match order {
                "wait" => self.gate.acquire().await.unwrap().forget(),
                "pause" => tokio::time::sleep(ms(1)).await,
                "write" => attempt::mark_effect(),
                "panic" => panic!("a bug in the handler"),
                "no_effect" => _ = response.extensions_mut().insert(NoEffect),
                "key" => *response.body_mut() = key.unwrap().to_string().into(),
                "large" => *response.body_mut() = vec![b'x'; (2 << 20) + 1].into(),
                "largest" => {
                    *response.body_mut() =
                        (0..1 << 20).map(|at| at as u8).collect::<Vec<_>>().into()
                }
                "trailers" => {
                    let trailers = HeaderMap::from_iter([("checksum".parse().unwrap(), 7.into())]);
                    let body = Full::from("paid").with_trailers(async { Some(Ok(trailers)) });
                    *response.body_mut() = Body::new(body);
                }
                "stream" => {
                    let chunks = futures::stream::iter(["a", "b"].map(Ok::<_, std::io::Error>));
                    *response.body_mut() = Body::from_stream(chunks);
                }
                "headers" => {
                    for (name, value) in [
                        ("link", &b"one"[..]),
                        ("link", b"\xfftwo"),
                        ("set-cookie", b"session=secret"),
                        ("www-authenticate", b"Basic"),
                        ("connection", b"close, X-Hop"),
                        ("x-hop", b"1"),
                        ("idempotent-replayed", b"true"),
                    ] {
                        response
                            .headers_mut()
                            .append(name, HeaderValue::from_bytes(value).unwrap());
                    }
                }
                other => *response.status_mut() = other.parse().unwrap_or(StatusCode::OK),
            }
        }
        response
    }

    pub fn app(&self) -> Router {
        self.bare().layer(self.layer.clone())
    }

    pub fn bare(&self) -> Router {
        let this = self.clone();
        Router::new().fallback(move |key, orders| this.handle(key, orders))
    }

    pub fn send(
        &self,
        request: Builder,
        body: impl Into<Body>,
    ) -> impl Future<Output = Reply> + 'static {
        let response = self.app().oneshot(request.body(body.into()).unwrap());
        async { Reply::of(response.await.unwrap()).await }
    }

    /// Posts, and gives the reply in [brief](Reply::brief).
    pub fn ask(&self, key: &str, orders: &'static str) -> impl Future<Output = String> + use<> {
        let response = self.app().oneshot(post(key).body(Body::from(orders)).unwrap());
        async { Reply::of(response.await.unwrap()).await.brief() }
    }

    /// Asks until the reply is no longer `was`.
    pub async fn ask_while(&self, was: &str, key: &str, orders: &'static str) -> String {
        for _ in 0..3_000 {
            let reply = self.ask(key, orders).await;
            if reply != was {
                return reply;
            }
            tokio::time::sleep(ms(10)).await;
        }
        panic!("the reply is still {was}");
    }
}
