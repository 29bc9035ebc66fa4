//! The option `cost`.

use futures::future::join_all;
use resilience_core::test_util::{Isolated, isolate};
use resilience_core::{Config, ErrorKind, Policy, Transient, attempt, resilient};
use resilience_tests::{Fault, ms};
use tokio::time::Instant;

/// Gives when it started, in milliseconds.
#[resilient(policy = Policy::new().rate_limit("permits"), cost = cost)]
async fn spend(start: Instant, cost: u64, used: Option<u32>) -> Result<u128, Fault> {
    used.into_iter().for_each(attempt::set_cost);
    Ok(start.elapsed().as_millis())
}

/// A permit a millisecond.
fn quota(more: &str) -> (Isolated, Instant) {
    let env = isolate();
    Config::from_toml(format!("[rate_limits.permits]\nrate = '1000/s'\nburst = 100\n{more}"))
        .unwrap()
        .install()
        .unwrap();
    (env, Instant::now())
}

async fn starts(start: Instant, costs: &[u64]) -> Vec<u128> {
    join_all(costs.iter().map(|cost| spend(start, *cost, None)))
        .await
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn an_attempt_waits_until_all_of_its_cost_is_there_and_is_not_overtaken() {
    let (_env, start) = quota("");
    assert_eq!(starts(start, &[60, 60, 90, 1, 10]).await, [0, 20, 110, 111, 121]);
}

#[tokio::test(start_paused = true)]
async fn one_above_the_burst_waits_for_a_whole_burst_and_leaves_a_debt() {
    let (_env, start) = quota("");
    assert_eq!(starts(start, &[30, 500, 1]).await, [0, 30, 431]);
    spend(start, u64::MAX, None).await.unwrap();
    assert_eq!(spend(start, 1, None).await.unwrap_err().kind(), Some(ErrorKind::RateLimited));
}

#[tokio::test(start_paused = true)]
async fn one_of_zero_takes_nothing_and_does_not_wait() {
    let (_env, start) = quota("");
    assert_eq!(starts(start, &[100, 50, 0, 0, 1]).await, [0, 50, 0, 0, 51]);
}

#[tokio::test(start_paused = true)]
async fn the_real_cost_takes_the_place_of_the_estimate() {
    for (used, next) in [(None, 100), (Some(10), 10), (Some(300), 300)] {
        let (_env, start) = quota("");
        spend(start, 100, used).await.unwrap();
        assert_eq!(spend(start, 100, None).await, Ok(next));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_counts_the_costs_ahead_and_says_when_to_come_back() {
    let (_env, start) = quota("max_wait = '150ms'");
    let mut results = join_all([100, 100, 100].map(|cost| async move {
        spend(start, cost, None).await.map_err(|error| error.retry_after())
    }))
    .await;
    assert_eq!((results.pop(), results), (Some(Err(Some(ms(200)))), vec![Ok(0), Ok(100)]));
}

#[tokio::test(start_paused = true)]
async fn a_fallback_gets_no_refund_for_an_attempt_that_was_refused() {
    #[resilient(rate_limit = "permits", cost = 100, fallback = |_, _| { attempt::set_cost(0); Ok(false) })]
    async fn ask() -> Result<bool, Fault> {
        Ok(true)
    }
    let _env = quota("max_wait = '0s'");
    assert_eq!([ask().await, ask().await, ask().await], [Ok(true), Ok(false), Ok(false)]);
}

#[tokio::test(start_paused = true)]
async fn a_free_call_is_retried_while_the_quota_is_in_debt() {
    #[resilient(rate_limit = "permits", cost = 0)]
    async fn free() -> Result<u32, Fault> {
        if attempt::number() == 1 { Err(Fault::Down) } else { Ok(attempt::number()) }
    }
    let (_env, start) = quota("max_wait = '1s'");
    assert_eq!((spend(start, 9_000, None).await, free().await), (Ok(0), Ok(2)));
}

#[tokio::test(start_paused = true)]
async fn each_of_two_hedged_attempts_is_charged_what_it_used() {
    #[resilient(rate_limit = "permits", cost = 10, hedge_after = "10ms", idempotent = true)]
    async fn race(wins: u32) -> Result<(), Fault> {
        attempt::set_cost(40);
        tokio::time::sleep(ms(if attempt::number() == wins { 15 } else { 100 })).await;
        Ok(())
    }
    for wins in [1, 2] {
        let (_env, start) = quota("");
        race(wins).await.unwrap();
        assert_eq!(spend(start, 100, None).await, Ok(80));
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_observes_goes_by_the_corrected_costs() {
    let (_env, start) = quota("max_wait = '0s'\nobserve = true");
    let mut refusals = Vec::new();
    for used in [1, 1, 200, 1, 1, 1, 1] {
        spend(start, 100, Some(used)).await.unwrap();
        refusals.push(resilience_core::snapshot().rate_limit("permits").unwrap().would_refuse);
    }
    assert_eq!(refusals, [0, 0, 0, 1, 2, 3, 4]);
}
