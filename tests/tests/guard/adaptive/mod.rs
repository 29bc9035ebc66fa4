//! The adaptive breaker. The storm lab measures it under load.

mod config;
mod mixed;
mod states;

use resilience_core::{Breaker, BreakerState, resilient};
use resilience_tests::{Fault, ms, secs};
use tokio::time::sleep;

fn state() -> BreakerState {
    Breaker::named("below").state()
}

#[resilient(retries = 0, timeout = "500ms", breaker = "below")]
async fn call(millis: u64, result: Result<(), Fault>) -> Result<(), Fault> {
    sleep(ms(millis)).await;
    result
}

/// Half a second of failures.
async fn open() {
    while state() != BreakerState::Open {
        assert_eq!(call(20, Err(Fault::Down)).await, Err(Fault::Down));
    }
}

/// Quick answers turn slow, and then time out. That leaves a limit of about one.
async fn limit() {
    for millis in [[10; 5], [450; 5]].concat().into_iter().chain([600; 12]) {
        if state() != BreakerState::Limited {
            let _ = call(millis, Ok(())).await;
        }
    }
    assert_eq!(state(), BreakerState::Limited);
}
