//! Fleets. Most of these tests need Redis, and so `.ci/databases`.
//!
//! They run on a real clock. Their limits leave room for a busy machine, and they print what they
//! measured, for the manual.
#![cfg(unix)]

mod forces;
mod joining;
mod mismatches;
mod outages;
mod quotas;
mod shares;
mod stored;
mod worker;

use std::time::Duration;

use resilience_core::snapshot::FleetSnapshot;
use resilience_core::test_util::{Isolated, isolate};
use resilience_core::{Config, ErrorKind, Fleet, RateLimitConfig, resilient, snapshot};
use resilience_tests::redis_server::RedisServer;
use resilience_tests::redis_support::{query, run, until};
use resilience_tests::{Fault, ms, secs};
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep};

const PREFIX: &str = "resilience:fleet:1:{shop}:";

/// Two tests at once would take each other's processor time.
async fn turn() -> MutexGuard<'static, ()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());
    ONE_AT_A_TIME.lock().await
}

async fn redis() -> (MutexGuard<'static, ()>, RedisServer) {
    (turn().await, RedisServer::start(""))
}

/// This thread acts as the new member, until it makes another or drops this one.
async fn member(server: &RedisServer) -> (Isolated, Fleet) {
    (isolate(), Fleet::join(&server.url(), "shop").await.unwrap())
}

fn status() -> FleetSnapshot {
    snapshot().fleet.unwrap()
}

fn shared(attempts: u32, period: Duration) -> RateLimitConfig {
    RateLimitConfig::new().rate(attempts, period).fleet(true)
}

fn install(limit: RateLimitConfig) {
    Config::new().rate_limit("api", limit).install().unwrap();
}

#[resilient(rate_limit = "api", retries = 0)]
async fn send() -> Result<(), Fault> {
    Ok(())
}

/// How many of this many attempts are made.
async fn admitted(attempts: usize) -> usize {
    let results = futures::future::join_all((0..attempts).map(|_| send())).await;
    let refused = results.iter().filter_map(|result| result.as_ref().err());
    attempts - refused.inspect(|it| assert_eq!(it.kind(), Some(ErrorKind::RateLimited))).count()
}

#[derive(Debug, resilience_core::Transient)]
enum Quota {
    #[transient(delegate)]
    UsedUp(resilience_core::http::StatusError),
    Limit(resilience_core::Error),
}

fn used_up(wait: Duration) -> Quota {
    Quota::UsedUp(resilience_tests::used_up(wait))
}

impl From<resilience_core::Error> for Quota {
    fn from(error: resilience_core::Error) -> Self {
        Self::Limit(error)
    }
}
