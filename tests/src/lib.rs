//! What the black-box tests share: an error with one variant for each classification, and a
//! dependency that follows a script.

pub mod cut_off;
pub mod frames;
pub mod log;
#[cfg(unix)]
pub mod postgres_server;
#[cfg(unix)]
pub mod program;
pub mod redis_server;
pub mod redis_support;
pub mod sentinel;
#[cfg(unix)]
pub mod signal;

use std::sync::Mutex;
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use resilience_core::test_util::Isolated;
use resilience_core::{BreakerState, ErrorKind, Event, GiveUpReason, Transient};
use tokio::time::Instant;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Transient)]
pub enum Fault {
    #[error("down")]
    #[transient]
    Down,
    #[error("refused")]
    #[transient(no_effect)]
    Refused,
    #[error("busy")]
    #[transient(retry_after = _0, no_effect)]
    Busy(Duration),
    #[error("rejected")]
    Rejected,
    #[error("irrelevant")]
    #[permanent(breaker = "ignore")]
    Irrelevant,
    #[error(transparent)]
    Limit(#[from] resilience_core::Error),
}

impl Fault {
    /// The kind of the library's error, if this is one.
    pub fn kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Limit(error) => Some(error.kind()),
            _ => None,
        }
    }
}

/// For property tests: the same cases on every run, and no files left behind.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A dependency that fails as scripted, then succeeds, and notes when it was called.
#[derive(Debug)]
pub struct Script {
    start: Instant,
    faults: Vec<Fault>,
    afterwards: Result<(), Fault>,
    calls: Mutex<Vec<Duration>>,
}

impl Script {
    pub fn new(faults: impl IntoIterator<Item = Fault>) -> Self {
        let faults = faults.into_iter().collect();
        Self { start: Instant::now(), faults, afterwards: Ok(()), calls: Mutex::default() }
    }

    /// Fails with [`Fault::Down`] this many times.
    pub fn failing(times: usize) -> Self {
        Self::new(vec![Fault::Down; times])
    }

    pub fn always(fault: Fault) -> Self {
        Self { afterwards: Err(fault), ..Self::new([]) }
    }

    pub fn call(&self) -> Result<(), Fault> {
        let mut calls = self.calls.lock().unwrap();
        calls.push(self.start.elapsed());
        self.faults.get(calls.len() - 1).map_or(self.afterwards.clone(), |fault| Err(fault.clone()))
    }

    pub fn calls(&self) -> usize {
        self.calls.lock().unwrap().len()
    }

    /// When each call came, from the making of the script.
    pub fn times(&self) -> Vec<Duration> {
        self.calls.lock().unwrap().clone()
    }
}

/// The wait of each retry so far.
pub fn waits(env: &Isolated) -> Vec<Duration> {
    let wait = |event| if let Event::Retry { wait, .. } = event { Some(wait) } else { None };
    env.events().into_iter().filter_map(wait).collect()
}

/// The reason of each give-up so far.
pub fn give_ups(env: &Isolated) -> Vec<GiveUpReason> {
    let reason = |event| if let Event::GiveUp { reason, .. } = event { Some(reason) } else { None };
    env.events().into_iter().filter_map(reason).collect()
}

/// The state that each breaker transition so far led to.
pub fn transitions(env: &Isolated) -> Vec<BreakerState> {
    let to = |event| if let Event::BreakerTransition { to, .. } = event { Some(to) } else { None };
    env.events().into_iter().filter_map(to).collect()
}

/// Makes every Rust block of the README and the manual a doctest.
#[cfg(doctest)]
mod manual;

/// A 429 that says that none of the quota is left.
pub fn used_up(wait: Duration) -> resilience_core::http::StatusError {
    let headers =
        [("retry-after-ms", wait.as_millis().to_string()), ("x-ratelimit-remaining", "0".into())];
    let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    let (sent, got) = (http::HeaderMap::new(), http::HeaderMap::from_iter(headers));
    resilience_core::http::classify(
        &http::Method::GET,
        &sent,
        http::StatusCode::TOO_MANY_REQUESTS,
        &got,
    )
    .unwrap_err()
}
