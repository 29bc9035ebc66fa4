//! Single attempts through the breaker "payments", and ways to look at it.

use std::time::Duration;

use resilience_core::test_util::{self, Isolated};
use resilience_core::{
    Breaker, BreakerConfig, BreakerState, Config, ErrorKind, Event, TransitionCause, resilient,
};
use resilience_tests::{Fault, secs};
use tokio::time::{advance, sleep};

pub const DOWN: Result<(), Fault> = Err(Fault::Down);

/// Gives `reply` after `delay`, if the breaker admits it.
#[resilient(retries = 0, breaker = "payments")]
pub async fn answer(delay: Duration, reply: Result<(), Fault>) -> Result<(), Fault> {
    if !delay.is_zero() {
        sleep(delay).await;
    }
    reply
}

#[resilient(retries = 0, breaker = "payments")]
pub async fn hang() -> Result<(), Fault> {
    std::future::pending().await
}

#[resilient(retries = 0, breaker = "payments", timeout = "1s")]
pub async fn time_out() -> Result<(), Fault> {
    std::future::pending().await
}

async fn repeat(times: u32, reply: Result<(), Fault>) {
    for _ in 0..times {
        assert_eq!(answer(Duration::ZERO, reply.clone()).await, reply);
    }
}

/// Each call must be admitted.
pub async fn succeed(times: u32) {
    repeat(times, Ok(())).await;
}

/// Each call must be admitted.
pub async fn fail(times: u32) {
    repeat(times, DOWN).await;
}

pub async fn assert_refused() {
    let refusal = answer(Duration::ZERO, Ok(())).await.unwrap_err();
    assert_eq!(refusal.kind(), Some(ErrorKind::BreakerOpen));
}

/// The breaker must admit exactly this many failures.
pub async fn assert_opens_after(failures: u32) {
    fail(failures).await;
    assert_eq!(state(), BreakerState::Open);
}

pub fn state() -> BreakerState {
    Breaker::named("payments").state()
}

pub fn configure(config: BreakerConfig) {
    Config::new().breaker("payments", config).install().unwrap();
}

pub fn isolate_with(config: BreakerConfig) -> Isolated {
    let env = test_util::isolate();
    configure(config);
    env
}

pub fn classic() -> BreakerConfig {
    BreakerConfig::new().adaptive(false)
}

/// Opens on any failure, for 5s.
pub fn touchy() -> BreakerConfig {
    BreakerConfig::new().consecutive_failures(1)
}

pub async fn half_open(probes: u32) -> Isolated {
    let env = isolate_with(touchy().probes(probes));
    fail(1).await;
    advance(secs(5)).await;
    env
}

/// From, to, cause and time in the old state, for each transition so far.
pub fn history(env: &Isolated) -> Vec<(BreakerState, BreakerState, TransitionCause, Duration)> {
    let transition = |event| match event {
        Event::BreakerTransition { breaker, key, from, to, cause, after, .. } => {
            assert_eq!((breaker.as_str(), key), ("payments", None));
            Some((from, to, cause, after))
        }
        _ => None,
    };
    env.events().into_iter().filter_map(transition).collect()
}
