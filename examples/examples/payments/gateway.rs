//! A payment gateway that misbehaves on demand. `IdempotencyLayer` keeps it from charging twice.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use resilience_core::idempotency::{IdempotencyLayer, MemoryStore};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use crate::timeline;

/// Longer than the client's timeout.
const LATE: Duration = Duration::from_secs(2);

/// What goes wrong with one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Unavailable,
    RateLimit,
    LateReply,
    Decline,
}

/// The gateway's own record, which owes nothing to what the client believes.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub requests: usize,
    pub replays: usize,
    pub charges: Vec<Order>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Order {
    pub id: u32,
    pub cents: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Receipt {
    charge_id: usize,
}

#[derive(Debug, Default)]
struct Inner {
    ignore_keys: bool,
    down: bool,
    faults: VecDeque<Fault>,
    ledger: Ledger,
}

#[derive(Clone, Debug)]
pub struct Gateway(Arc<Mutex<Inner>>);

impl Gateway {
    pub fn new(ignore_keys: bool) -> Self {
        Self(Arc::new(Mutex::new(Inner { ignore_keys, ..Inner::default() })))
    }

    /// Serves on a free loopback port, and returns the URL to post orders to.
    pub async fn start(&self) -> io::Result<String> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/charges", listener.local_addr()?);
        let mut app = Router::new().route("/charges", post(charge));
        if !self.lock().ignore_keys {
            // This gateway has one tenant. A real one gives the account that it authenticated.
            let once = IdempotencyLayer::new(MemoryStore::new(), |_| Some("the shop".to_owned()));
            app = app.layer(once);
        }
        let app = app.layer(from_fn_with_state(self.clone(), misbehave)).with_state(self.clone());
        tokio::spawn(axum::serve(listener, app).into_future());
        Ok(url)
    }

    pub fn set_down(&self, down: bool) {
        self.lock().down = down;
    }

    /// Scripted rather than random, so that every run shows every kind of fault.
    pub fn fail_next_request(&self, fault: Fault) {
        self.lock().faults.push_back(fault);
    }

    pub fn ledger(&self) -> Ledger {
        self.lock().ledger.clone()
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().expect("a request handler panicked")
    }
}

/// It knows nothing of keys: every run makes a charge.
async fn charge(State(gateway): State<Gateway>, Json(order): Json<Order>) -> Response {
    let mut inner = gateway.lock();
    if inner.faults.front() == Some(&Fault::Decline) {
        inner.faults.pop_front();
        return StatusCode::PAYMENT_REQUIRED.into_response();
    }
    inner.ledger.charges.push(order);
    Json(Receipt { charge_id: inner.ledger.charges.len() }).into_response()
}

/// The trouble between the shop and the layer.
async fn misbehave(State(gateway): State<Gateway>, request: Request, next: Next) -> Response {
    let fault = {
        let mut inner = gateway.lock();
        inner.ledger.requests += 1;
        match inner.faults.front() {
            _ if inner.down => Some(Fault::Unavailable),
            Some(Fault::Decline) => None,
            _ => inner.faults.pop_front(),
        }
    };
    match fault {
        Some(Fault::Unavailable) => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Some(Fault::RateLimit) => {
            timeline::line("gateway", "answers 429 with Retry-After: 1");
            return (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "1")]).into_response();
        }
        Some(Fault::LateReply | Fault::Decline) | None => {}
    }
    let response = next.run(request).await;
    if response.headers().contains_key("idempotent-replayed") {
        gateway.lock().ledger.replays += 1;
        timeline::line("gateway", "has seen this idempotency key: resends the first receipt");
    }
    if fault == Some(Fault::LateReply) {
        timeline::line("gateway", "makes the charge, then stalls before replying");
        tokio::time::sleep(LATE).await;
    }
    response
}
