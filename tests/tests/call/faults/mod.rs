//! A call that is dropped or panics, at any point, hands back everything it holds.

mod drops;
mod panics;

use std::time::Duration;

use resilience_core::{
    Breaker, BreakerConfig, BreakerState, BulkheadConfig, Config, attempt, resilient, snapshot,
};
use resilience_tests::{Fault, ms, secs};
use tokio::time::sleep;

/// Longer than any probe here, so that a leaked probe slot cannot expire unnoticed.
const OPEN_FOR: Duration = secs(3);

/// One slot, one place in the queue and one probe: a single leak refuses the next call.
async fn start(state: BreakerState) {
    Config::new()
        .bulkhead("pool", BulkheadConfig::new().max_concurrent(1).max_waiting(1))
        .breaker("db", BreakerConfig::new().consecutive_failures(9).probes(1).open_for(OPEN_FOR))
        .install()
        .unwrap();
    while state != BreakerState::Closed && breaker_state() == BreakerState::Closed {
        plain(Err(Fault::Down)).await.unwrap_err();
    }
    if state == BreakerState::HalfOpen {
        sleep(OPEN_FOR).await;
    }
    assert_eq!(breaker_state(), state);
}

fn breaker_state() -> BreakerState {
    Breaker::named("db").state()
}

#[resilient(retries = 0, breaker = "db", bulkhead = "pool")]
async fn plain(result: Result<(), Fault>) -> Result<(), Fault> {
    sleep(ms(10)).await;
    result
}

async fn assert_recovered(case: &str) {
    assert_eq!((attempt::number(), attempt::remaining()), (0, None), "context, {case}");
    let figures = snapshot();
    let pool = figures.bulkhead("pool").unwrap();
    assert_eq!((pool.available, pool.waiting), (1, 0), "free slots and waiters, {case}");
    for function in &figures.functions {
        let give_ups: u64 = function.give_ups.values().sum();
        let ended = function.successes + give_ups + function.cancelled;
        assert_eq!(function.calls, ended, "calls of {}, {case}", function.name);
    }
    if breaker_state() == BreakerState::Open {
        sleep(OPEN_FOR).await;
    }
    assert_eq!(plain(Ok(())).await, Ok(()), "next call, {case}");
    assert_eq!(breaker_state(), BreakerState::Closed, "{case}");
    let slot_and_place = tokio::join!(plain(Ok(())), plain(Ok(())));
    assert_eq!(slot_and_place, (Ok(()), Ok(())), "next pair, {case}");
}
