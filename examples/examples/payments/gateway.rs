//! A payment gateway that misbehaves on demand. It knows nothing of the library.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::State;
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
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
    receipts: HashMap<String, Receipt>,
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
        let app = Router::new().route("/charges", post(charge)).with_state(self.clone());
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

impl Inner {
    /// The caller holds the lock throughout, so two requests with one key cannot both charge.
    fn charge_once(&mut self, key: &str, order: Order) -> Receipt {
        if !self.ignore_keys
            && let Some(&receipt) = self.receipts.get(key)
        {
            self.ledger.replays += 1;
            timeline::line("gateway", "has seen this idempotency key: resends the first receipt");
            return receipt;
        }
        self.ledger.charges.push(order);
        let receipt = Receipt { charge_id: self.ledger.charges.len() };
        self.receipts.insert(key.to_owned(), receipt);
        receipt
    }
}

async fn charge(
    State(gateway): State<Gateway>,
    headers: HeaderMap,
    Json(order): Json<Order>,
) -> Response {
    let Some(key) = headers.get("Idempotency-Key").and_then(|key| key.to_str().ok()) else {
        return (StatusCode::BAD_REQUEST, "missing Idempotency-Key").into_response();
    };
    let (receipt, fault) = {
        let mut inner = gateway.lock();
        inner.ledger.requests += 1;
        let fault = if inner.down { Some(Fault::Unavailable) } else { inner.faults.pop_front() };
        match fault {
            Some(Fault::Unavailable) => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
            Some(Fault::Decline) => return StatusCode::PAYMENT_REQUIRED.into_response(),
            Some(Fault::RateLimit) => {
                timeline::line("gateway", "answers 429 with Retry-After: 1");
                return (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "1")]).into_response();
            }
            Some(Fault::LateReply) | None => (inner.charge_once(key, order), fault),
        }
    };
    if fault == Some(Fault::LateReply) {
        let id = receipt.charge_id;
        timeline::line("gateway", format!("makes charge #{id}, then stalls before replying"));
        tokio::time::sleep(LATE).await;
    }
    Json(receipt).into_response()
}
