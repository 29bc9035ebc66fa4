//! A refusal for quota that does not say how long to wait.

use futures::future::join_all;
use resilience_core::{Policy, Transient, resilient, test_util};
use resilience_tests::ms;
use tokio::time::Instant;

#[derive(Debug, thiserror::Error, Transient)]
enum Refusal {
    #[error("too many requests")]
    #[transient(over_quota, no_effect)]
    Quota,
    #[error(transparent)]
    Limit(#[from] resilience_core::Error),
}

#[resilient(retries = 3, budget = false, policy = policy)]
async fn call(window_ends: Instant, policy: &Policy) -> Result<(), Refusal> {
    if Instant::now() < window_ends { Err(Refusal::Quota) } else { Ok(()) }
}

/// How many of 1,000 calls outlast a window that ends in a second.
async fn served(policy: Policy) -> usize {
    let (_env, window_ends) = (test_util::isolate(), Instant::now() + ms(1_000));
    let results = join_all((0..1_000).map(|_| call(window_ends, &policy))).await;
    results.iter().flatten().count()
}

#[tokio::test(start_paused = true)]
async fn its_backoff_starts_from_a_second_unless_one_is_given() {
    assert!(served(Policy::new()).await >= 900);
    assert_eq!(served(Policy::new().base_delay(ms(100))).await, 0);
}
