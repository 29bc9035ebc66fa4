//! Calls inside calls: deadlines flow down, one layer retries, and effects flow up.

/// Runs `$body` as an annotated function with these options.
macro_rules! call {
    ([$($options:tt)*] $body:expr) => {{
        #[resilience_core::resilient($($options)*)]
        async fn layer(body: &impl AsyncFn() -> $crate::nested::Reply) -> $crate::nested::Reply {
            body().await
        }
        async { layer(&async || $body).await }
    }};
}

mod checkpoints;
mod deadlines;
mod effects;
mod hints;
mod in_flight;
mod keys;
mod leaks;
mod one_layer;

use std::time::Duration;

use resilience_core::{attempt, resilient};
use resilience_tests::{Fault, Script};

type Reply = Result<(), Fault>;

/// How often a caller with three retries runs `step`, if it then fails for a reason of its own.
async fn attempts_around<T>(step: impl AsyncFn() -> T) -> usize {
    let after = Script::always(Fault::Down);
    let reply = call!([retries = 3, backoff = "none", budget = false] {
        step().await;
        after.call()
    });
    assert_eq!(reply.await, Err(Fault::Down));
    after.calls()
}

/// A payment under its own key. It reaches the gateway at once, and the reply takes `latency`.
#[resilient(retries = 0)]
async fn pay(gateway: &Script, latency: Duration) -> Reply {
    attempt::idempotency_key();
    let reply = gateway.call();
    tokio::time::sleep(latency).await;
    reply
}

/// Gives up after one retry.
#[resilient(retries = 1, backoff = "none", budget = false)]
async fn exhaust() -> Reply {
    Err(Fault::Down)
}
