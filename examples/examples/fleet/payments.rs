//! A payment replica. Both routes run the same handlers, and only the library's has layers.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::Uri;
use axum::routing::{get, post};
use resilience_core::idempotency::{IdempotencyLayer, RedisStore};
use resilience_core::tower::{ServerLayer, ShedLayer};
use tokio::sync::Semaphore;

use crate::{api, ledger, process};

const WORKERS: u32 = 2;
const WORK_MS: u32 = 80;
/// The charges that one replica can make in a second. The work is a wait, so any machine gives the same.
pub const CAPACITY: u32 = WORKERS * 1000 / WORK_MS;

pub async fn run(address: &str, redis: &str) -> crate::Result {
    let drain = process::watch_parent();
    // A retry goes to another replica, so they must share their records.
    // The example's Redis keeps nothing on disk. A real one should, and then takes `connect`.
    let store = RedisStore::connect_volatile(redis, "payments").await?;
    // This service has one tenant. A real one gives the account that it authenticated.
    let once = IdempotencyLayer::new(store, |_| Some(api::SERVICE.to_owned())).require_key(true);
    let app = Router::new()
        .route("/library/charges/{order}", post(charge))
        .route_layer(once.clone())
        .route_layer(ServerLayer::new())
        .route_layer(ShedLayer::new("charges", api::TIMEOUT / 2))
        .route("/plain/charges/{order}", post(charge))
        .route("/library/prices/{item}", get(price))
        .route("/plain/prices/{item}", get(price));
    process::serve(address, app, drain).await?;
    // A charge whose caller has left is still running, and its record is yet to be written.
    Ok(tokio::time::timeout(Duration::from_secs(5), once.drain()).await?)
}

/// It knows nothing of keys: every run makes a charge, with a new receipt.
async fn charge(path: Uri) -> String {
    static POOL: Semaphore = Semaphore::const_new(WORKERS as usize);
    static RECEIPTS: AtomicU32 = AtomicU32::new(1);

    let _worker = POOL.acquire().await;
    tokio::time::sleep(Duration::from_millis(WORK_MS.into())).await;
    ledger::write(&path);
    format!("receipt {}-{}", std::process::id(), RECEIPTS.fetch_add(1, Ordering::Relaxed))
}

async fn price(path: Uri) -> &'static str {
    ledger::write(&path);
    "12.50"
}
