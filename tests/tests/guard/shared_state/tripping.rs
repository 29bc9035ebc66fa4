//! What opens a closed breaker, and what does not.

use resilience_core::BreakerState::{Closed, Open};
use resilience_core::TransitionCause::{ConsecutiveFailures, FailureRate, SlowCalls};
use resilience_core::{BreakerConfig, ErrorKind, GiveUpReason, resilient};
use resilience_tests::{Fault, Script, give_ups, ms, secs};
use tokio::time::{advance, sleep, timeout};

use crate::shared_state::payments::*;

#[tokio::test(start_paused = true)]
async fn a_classic_breaker_opens_after_twenty_failures() {
    let env = crate::shared_state::payments::isolate_with(crate::shared_state::payments::classic());
    assert_opens_after(20).await;
    assert_refused().await;
    assert_eq!(history(&env), [(Closed, Open, FailureRate, secs(0))]);
}

#[tokio::test(start_paused = true)]
async fn long_health_does_not_dilute_the_window() {
    let _env =
        crate::shared_state::payments::isolate_with(crate::shared_state::payments::classic());
    succeed(100_000).await;
    assert_opens_after(50).await;
}

#[tokio::test(start_paused = true)]
async fn successes_push_failures_out_of_the_window() {
    let _env = isolate_with(BreakerConfig::new().window(10).failure_rate(0.3));
    succeed(10).await;
    fail(2).await;
    succeed(8).await;
    assert_opens_after(3).await;
}

#[tokio::test(start_paused = true)]
async fn failure_at_the_far_end_of_the_window_still_counts() {
    let _env = isolate_with(BreakerConfig::new().window(10).failure_rate(0.3));
    succeed(10).await;
    fail(2).await;
    succeed(7).await;
    assert_opens_after(1).await;
}

#[tokio::test(start_paused = true)]
async fn rate_is_reached_despite_rounding() {
    // In floating point, 0.07 × 100 is a little over 7.
    let _env = isolate_with(BreakerConfig::new().failure_rate(0.07));
    succeed(100).await;
    assert_opens_after(7).await;
}

#[tokio::test(start_paused = true)]
async fn min_calls_shrinks_to_a_small_window() {
    let _env = isolate_with(BreakerConfig::new().window(4));
    assert_opens_after(4).await;
}

#[tokio::test(start_paused = true)]
async fn success_that_reaches_min_calls_opens_it() {
    for window in [BreakerConfig::new(), BreakerConfig::new().time_window(secs(10))] {
        let env = isolate_with(window.min_calls(10));
        fail(5).await;
        succeed(5).await;
        assert_eq!(history(&env), [(Closed, Open, FailureRate, secs(0))]);
    }
}

#[tokio::test(start_paused = true)]
async fn time_window_keeps_recent_failures_and_forgets_old_ones() {
    for (pause, failures) in [(9, 1), (11, 4), (3_600, 4)] {
        let _env = isolate_with(BreakerConfig::new().time_window(secs(10)).min_calls(4));
        fail(3).await;
        advance(secs(pause)).await;
        assert_opens_after(failures).await;
    }
}

#[tokio::test(start_paused = true)]
async fn time_window_keeps_recent_successes_and_forgets_old_ones() {
    for (pause, failures) in [(9, 300), (11, 20)] {
        let _env = isolate_with(BreakerConfig::new().time_window(secs(10)));
        succeed(300).await;
        advance(secs(pause)).await;
        assert_opens_after(failures).await;
    }
}

#[tokio::test(start_paused = true)]
async fn time_window_slides() {
    let _env = isolate_with(BreakerConfig::new().time_window(secs(10)).min_calls(4));
    fail(1).await;
    advance(secs(6)).await;
    fail(2).await;
    advance(secs(6)).await;
    assert_opens_after(2).await;
}

#[tokio::test(start_paused = true)]
async fn success_restarts_the_run_of_failures() {
    let env = isolate_with(BreakerConfig::new().consecutive_failures(3));
    fail(2).await;
    succeed(1).await;
    fail(3).await;
    assert_eq!(history(&env), [(Closed, Open, ConsecutiveFailures, secs(0))]);
}

#[tokio::test(start_paused = true)]
async fn slow_successes_open_it() {
    let env = isolate_with(BreakerConfig::new().window(4).slow_calls(secs(1), 0.5));
    for millis in [1_000, 1_000, 1_000, 1_000, 1_001, 1_001] {
        answer(ms(millis), Ok(())).await.unwrap();
    }
    assert_eq!(history(&env), [(Closed, Open, SlowCalls, ms(6_002))]);
}

#[tokio::test(start_paused = true)]
async fn permanent_error_counts_as_a_success() {
    let _env = isolate_with(BreakerConfig::new().window(4));
    for _ in 0..4 {
        assert_eq!(answer(secs(0), Err(Fault::Rejected)).await, Err(Fault::Rejected));
    }
    assert_opens_after(2).await;
}

#[tokio::test(start_paused = true)]
async fn ignored_error_neither_fills_the_window_nor_breaks_a_run() {
    for config in [BreakerConfig::new().window(4), BreakerConfig::new().consecutive_failures(4)] {
        let _env = isolate_with(config);
        fail(2).await;
        for _ in 0..10 {
            assert_eq!(answer(secs(0), Err(Fault::Irrelevant)).await, Err(Fault::Irrelevant));
        }
        assert_opens_after(2).await;
    }
}

#[tokio::test(start_paused = true)]
async fn opening_ends_the_retries_with_the_real_error() {
    #[resilient(retries = 9, backoff = "constant", base_delay = "1s", breaker = "payments")]
    async fn charge(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let env = isolate_with(BreakerConfig::new().consecutive_failures(3));
    let (script, start) = (Script::always(Fault::Down), tokio::time::Instant::now());
    assert_eq!(charge(&script).await, DOWN);
    assert_eq!(charge(&script).await.unwrap_err().kind(), Some(ErrorKind::BreakerOpen));
    assert_eq!(script.times(), [0, 1, 2].map(secs));
    assert_eq!(start.elapsed(), secs(2));
    assert_eq!(give_ups(&env), [GiveUpReason::BreakerOpen; 2]);
}

#[tokio::test(start_paused = true)]
async fn own_timeouts_are_failures() {
    #[resilient(breaker = "payments", total_timeout = "2s")]
    async fn overrun() -> Result<(), Fault> {
        std::future::pending().await
    }
    let env = isolate_with(BreakerConfig::new().consecutive_failures(2));
    assert_eq!(time_out().await.unwrap_err().kind(), Some(ErrorKind::Timeout));
    assert_eq!(overrun().await.unwrap_err().kind(), Some(ErrorKind::TotalTimeout));
    assert_eq!(history(&env), [(Closed, Open, ConsecutiveFailures, secs(3))]);
}

#[tokio::test(start_paused = true)]
async fn dropped_attempt_is_ignored() {
    let _env = isolate_with(BreakerConfig::new().consecutive_failures(2));
    fail(1).await;
    timeout(secs(60), hang()).await.unwrap_err();
    assert_opens_after(1).await;
}

#[tokio::test(start_paused = true)]
async fn enclosing_timeout_counts_only_against_an_attempt_that_used_over_half_of_it() {
    #[resilient(retries = 0, timeout = "1s")]
    async fn attempt_limited(lead: u64) -> Result<(), Fault> {
        sleep(ms(lead)).await;
        hang().await
    }
    #[resilient(retries = 0, total_timeout = "1s")]
    async fn call_limited(lead: u64) -> Result<(), Fault> {
        sleep(ms(lead)).await;
        hang().await
    }
    for (lead, expected) in [(0, Open), (499, Open), (500, Closed), (900, Closed)] {
        let _env = isolate_with(touchy());
        assert_eq!(attempt_limited(lead).await.unwrap_err().kind(), Some(ErrorKind::Timeout));
        assert_eq!(state(), expected, "timeout, {lead}ms in");

        let _env = isolate_with(touchy());
        assert_eq!(call_limited(lead).await.unwrap_err().kind(), Some(ErrorKind::TotalTimeout));
        assert_eq!(state(), expected, "total timeout, {lead}ms in");
    }
}
