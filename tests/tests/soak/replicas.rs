//! Three servers with one idempotency store, and the ledger of the writes that they made.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use resilience_core::idempotency::{IdempotencyLayer, MemoryStore};
use resilience_core::tower::{ServerLayer, ShedLayer};
use resilience_core::{Priority, attempt};
use resilience_tests::{ms, secs};
use tokio::net::TcpListener;
use tokio::time::sleep;

use crate::callers::priority_of;

/// Handlers that had another priority than their caller, by where that was seen and what they had.
pub static WRONG_PRIORITIES: Mutex<BTreeMap<(&str, Priority), u64>> = Mutex::new(BTreeMap::new());

fn check_priority(place: &'static str, order: u64) {
    let had = attempt::priority();
    if had != priority_of(order) {
        *WRONG_PRIORITIES.lock().unwrap().entry((place, had)).or_default() += 1;
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Well,
    /// A proxy loses some requests, and the answers of others.
    Flaky,
    Hung,
    OverQuota,
    /// It serves one request at a time.
    Overloaded,
    Down,
}

/// How often each order was written.
pub type Ledger = Mutex<HashMap<u64, u32>>;

struct Replica {
    health: Mutex<Health>,
    one_at_a_time: tokio::sync::Mutex<()>,
    ledger: Arc<Ledger>,
    rng: Mutex<SmallRng>,
}

impl Replica {
    fn health(&self) -> Health {
        *self.health.lock().unwrap()
    }

    fn chance(&self, share: f64) -> bool {
        self.rng.lock().unwrap().random_bool(share)
    }

    async fn work(&self) {
        match self.health() {
            Health::Hung => sleep(ms(600)).await,
            Health::Overloaded => {
                let _turn = self.one_at_a_time.lock().await;
                sleep(ms(20)).await;
            }
            _ => sleep(ms(if self.chance(0.03) { 80 } else { 2 })).await,
        }
    }
}

async fn read(State(replica): State<Arc<Replica>>, Path(order): Path<u64>) {
    check_priority("starting a read", order);
    replica.work().await;
    check_priority("ending a read", order);
}

async fn write(State(replica): State<Arc<Replica>>, Path(order): Path<u64>) {
    *replica.ledger.lock().unwrap().entry(order).or_default() += 1;
    check_priority("starting a write", order);
    replica.work().await;
    check_priority("ending a write", order);
}

async fn proxy(State(replica): State<Arc<Replica>>, request: Request, next: Next) -> Response {
    match replica.health() {
        Health::Down => StatusCode::BAD_GATEWAY.into_response(),
        Health::OverQuota if replica.chance(0.03) => (
            StatusCode::TOO_MANY_REQUESTS,
            [("retry-after-ms", "60"), ("x-ratelimit-remaining", "0")],
        )
            .into_response(),
        Health::Flaky if replica.chance(0.4) => {
            if replica.chance(0.5) {
                next.run(request).await;
            }
            StatusCode::BAD_GATEWAY.into_response()
        }
        _ => next.run(request).await,
    }
}

pub struct Replicas {
    pub urls: Vec<String>,
    pub ledger: Arc<Ledger>,
    all: Vec<Arc<Replica>>,
    once: IdempotencyLayer,
}

impl Replicas {
    pub async fn start() -> Self {
        // A key outlives its order's calls, and is gone before the heap is read in the next round.
        let once = IdempotencyLayer::new(MemoryStore::new(), |_| Some("shop".into())).ttl(secs(10));
        let mut replicas = Self { urls: vec![], ledger: Arc::default(), all: vec![], once };
        for (seed, name) in (0..).zip(["a", "b", "c"]) {
            let replica = Arc::new(Replica {
                health: Health::Well.into(),
                rng: SmallRng::seed_from_u64(seed).into(),
                one_at_a_time: Default::default(),
                ledger: Arc::clone(&replicas.ledger),
            });
            let app = Router::new()
                .route("/{order}", get(read).post(write))
                .layer(replicas.once.clone())
                .layer(ServerLayer::new())
                .layer(ShedLayer::new(name, ms(100)))
                .layer(from_fn_with_state(Arc::clone(&replica), proxy))
                .with_state(Arc::clone(&replica));
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            replicas.urls.push(format!("http://{}", listener.local_addr().unwrap()));
            replicas.all.push(replica);
            tokio::spawn(axum::serve(listener, app).into_future());
        }
        replicas
    }

    pub fn set(&self, health: [Health; 3]) {
        for (replica, health) in self.all.iter().zip(health) {
            *replica.health.lock().unwrap() = health;
        }
    }

    pub async fn drain(&self) {
        self.once.drain().await;
    }
}
