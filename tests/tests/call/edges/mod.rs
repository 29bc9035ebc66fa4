//! What lies between a breaker and its dependency, and calls at the edge of what is possible.

mod callers;
mod queues;
mod scale;
mod threads;
mod waiting;

use resilience_core::{Breaker, BreakerState};

fn state(name: &str) -> BreakerState {
    Breaker::named(name).state()
}
