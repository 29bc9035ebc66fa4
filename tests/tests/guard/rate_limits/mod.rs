//! Rate limits: pacing, the line, pauses, and how they are set and seen.

mod config;
mod line;
mod loopback;
mod pacing;
mod pauses;
mod strays;
mod together;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience_core::snapshot::RateLimitSnapshot;
use resilience_core::test_util::{self, Isolated};
use resilience_core::{Config, ErrorKind, Policy, RateLimitConfig, resilient, snapshot};
use resilience_tests::{Fault, ms, secs};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

fn per_second(attempts: u32) -> RateLimitConfig {
    RateLimitConfig::new().rate(attempts, secs(1))
}

fn install(config: RateLimitConfig) {
    Config::new().rate_limit("api", config).install().unwrap();
}

fn limited(config: RateLimitConfig) -> (Isolated, Log) {
    let env = test_util::isolate();
    install(config);
    (env, Log { start: Instant::now(), sent: Arc::default() })
}

fn status() -> RateLimitSnapshot {
    snapshot().rate_limit("api").unwrap().clone()
}

/// Who started an attempt, and when.
#[derive(Clone)]
struct Log {
    start: Instant,
    sent: Arc<Mutex<Vec<(usize, Duration)>>>,
}

impl Log {
    fn note(&self, id: usize) {
        self.sent.lock().unwrap().push((id, self.start.elapsed()));
    }

    fn ids(&self) -> Vec<usize> {
        self.sent.lock().unwrap().iter().map(|sent| sent.0).collect()
    }

    fn times(&self) -> Vec<Duration> {
        self.sent.lock().unwrap().iter().map(|sent| sent.1).collect()
    }

    fn millis(&self) -> Vec<u128> {
        self.times().iter().map(Duration::as_millis).collect()
    }

    fn spawn(&self, ids: std::ops::Range<usize>) -> Vec<JoinHandle<Result<(), Fault>>> {
        let spawn = |id| {
            let log = self.clone();
            tokio::spawn(async move { send(&log, id).await })
        };
        ids.map(spawn).collect()
    }
}

#[resilient(rate_limit = "api", name = "send")]
async fn send(log: &Log, id: usize) -> Result<(), Fault> {
    log.note(id);
    Ok(())
}

/// The kind of each call's error, or `None` for a success.
async fn kinds(calls: Vec<JoinHandle<Result<(), Fault>>>) -> Vec<Option<ErrorKind>> {
    let mut kinds = Vec::new();
    for call in calls {
        kinds.push(call.await.unwrap().err().map(|fault| fault.kind().unwrap()));
    }
    kinds
}

const REFUSED: Option<ErrorKind> = Some(ErrorKind::RateLimited);
