//! The layer on a store that fails on cue, at exact times.

use std::future::ready;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::{Request, Response};
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};

use super::store::{Backend, Claim, Found, Handle, Reply, SealedStore, StoreError};
use super::{IdempotencyLayer, MemoryStore, Store};
use crate::base::sync::{Mutex, lock};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
struct Faults {
    /// This many claims are made, and their replies lost.
    lost_claims: AtomicU32,
    /// No answer is recorded and no key freed for so long from the start.
    cannot_settle_for: Mutex<Duration>,
    settlings: AtomicU32,
}

#[derive(Clone, Debug)]
struct Shop {
    store: Arc<dyn Backend>,
    faults: Arc<Faults>,
    runs: Arc<AtomicU32>,
    start: Instant,
    key: u32,
}

fn failure<'a, T: Send + 'a>() -> Reply<'a, T> {
    Box::pin(ready(Err(StoreError { message: "cut off".to_owned(), no_effect: false })))
}

impl Shop {
    fn new() -> Self {
        let (store, start) = (MemoryStore::new().backend().0, Instant::now());
        Self { store, faults: Arc::default(), runs: Arc::default(), start, key: 0 }
    }

    fn layer(&self) -> IdempotencyLayer {
        IdempotencyLayer::new(self.clone(), |_| Some("acme".to_owned()))
    }

    fn settle<'a>(&self, settle: impl FnOnce() -> Reply<'a, ()>) -> Reply<'a, ()> {
        self.faults.settlings.fetch_add(1, Relaxed);
        if self.start.elapsed() < *lock(&self.faults.cannot_settle_for) {
            failure()
        } else {
            settle()
        }
    }

    /// The handler takes this long, and answers 200 or else fails. This gives the status.
    async fn post(self, layer: IdempotencyLayer, takes: Duration, works: bool) -> Option<u16> {
        let key = self.key.to_string();
        let handler = service_fn(move |_: Request<Body>| {
            self.runs.fetch_add(1, Relaxed);
            async move {
                sleep(takes).await;
                works.then(|| Response::new(Body::empty())).ok_or(io::ErrorKind::Other)
            }
        });
        let request = Request::post("/").header("idempotency-key", key).body(Body::empty());
        let response = layer.layer(handler).oneshot(request.unwrap()).await;
        response.ok().map(|response| response.status().as_u16())
    }

    /// The status, and the handler's runs so far.
    async fn ask(&self, layer: &IdempotencyLayer) -> (u16, u32) {
        let status = self.clone().post(layer.clone(), Duration::ZERO, true).await;
        (status.unwrap(), self.runs.load(Relaxed))
    }
}

impl Store for Shop {}

impl SealedStore for Shop {
    fn backend(self) -> Handle {
        Handle(Arc::new(self))
    }
}

impl Backend for Shop {
    fn service(&self) -> &str {
        "shop"
    }

    fn lanes(&self) -> usize {
        1
    }

    fn claim<'a>(&'a self, claim: &'a Claim) -> Reply<'a, Found> {
        // The memory store acts before its future is polled.
        let reply = self.store.claim(claim);
        let lost =
            self.faults.lost_claims.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        if lost.is_ok() { failure() } else { reply }
    }

    fn renew<'a>(&'a self, claim: &'a Claim) -> Reply<'a, ()> {
        self.store.renew(claim)
    }

    fn complete<'a>(&'a self, claim: &'a Claim, answer: &'a Bytes, ttl: Duration) -> Reply<'a, ()> {
        self.settle(|| self.store.complete(claim, answer, ttl))
    }

    fn release<'a>(&'a self, claim: &'a Claim) -> Reply<'a, ()> {
        self.settle(|| self.store.release(claim))
    }

    fn reopen<'a>(&'a self, claim: &'a Claim, ttl: Duration) -> Reply<'a, ()> {
        self.settle(|| self.store.reopen(claim, ttl))
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_whose_reply_is_lost_is_made_again_and_runs_once() {
    let shop = Shop::new();
    let layer = shop.layer();
    shop.faults.lost_claims.store(1, Relaxed);
    assert_eq!(shop.ask(&layer).await, (200, 1));
    layer.drain().await;
    assert_eq!(shop.faults.settlings.load(Relaxed), 1);
    assert_eq!(shop.ask(&layer).await, (200, 1));
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_is_never_confirmed_is_withdrawn_once_the_store_is_back() {
    let shop = Shop::new();
    let layer = shop.layer();
    shop.faults.lost_claims.store(2, Relaxed);
    *lock(&shop.faults.cannot_settle_for) = SECOND * 5;
    assert_eq!(shop.ask(&layer).await, (503, 0));
    layer.drain().await;
    assert_eq!(shop.ask(&layer).await, (200, 1));
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_offered_to_a_store_that_is_down_for_ten_minutes() {
    for (outage, drained, repeat) in [(30, 30..=31, 200), (900, 600..=601, 507)] {
        let shop = Shop::new();
        let layer = shop.layer();
        *lock(&shop.faults.cannot_settle_for) = SECOND * outage;
        assert_eq!(shop.ask(&layer).await, (200, 1));
        layer.drain().await;
        assert!(drained.contains(&shop.start.elapsed().as_secs()), "{:?}", shop.start.elapsed());
        assert_eq!(shop.ask(&shop.layer()).await, (repeat, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_lapsed_claim_is_taken_over_only_after_a_moments_grace() {
    let shop = Shop::new();
    let layer = shop.layer().safe_to_rerun(true).max_age(Duration::ZERO);
    tokio::spawn(shop.clone().post(layer.clone(), SECOND * 3_600, true));
    sleep(SECOND * 20).await;
    assert_eq!(shop.ask(&layer).await, (200, 2));
    assert!((21_500..21_750).contains(&shop.start.elapsed().as_millis()));
}

#[tokio::test(start_paused = true)]
async fn a_services_error_frees_the_key_only_if_a_rerun_is_safe() {
    for (safe, repeat) in [(false, (507, 1)), (true, (200, 2))] {
        let shop = Shop::new();
        let layer = shop.layer().safe_to_rerun(safe);
        assert_eq!(shop.clone().post(layer.clone(), SECOND, false).await, None);
        assert_eq!(shop.ask(&layer).await, repeat);
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_takes_no_answers_is_not_asked_by_every_request_at_once() {
    let shop = Shop::new();
    let layer = shop.layer();
    *lock(&shop.faults.cannot_settle_for) = SECOND * 60;
    for key in 0..2_000 {
        assert_eq!(Shop { key, ..shop.clone() }.ask(&layer).await.0, 200);
    }
    layer.drain().await;
    let failed_retries = shop.faults.settlings.load(Relaxed) - 2 * 2_000;
    assert!(failed_retries < 1_000 && shop.start.elapsed() < SECOND * 62, "{failed_retries}");
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_does_not_bind_a_key_that_is_freed() {
    let shop = Shop::new();
    let layer = shop.layer();
    shop.faults.lost_claims.store(1, Relaxed);
    let service =
        layer.layer(axum::Router::new().fallback(async || http::StatusCode::UNAUTHORIZED));
    let request = Request::post("/other").header("idempotency-key", "0").body(Body::empty());
    assert_eq!(service.oneshot(request.unwrap()).await.unwrap().status(), 401);
    assert_eq!(shop.ask(&layer).await, (200, 1));
}
