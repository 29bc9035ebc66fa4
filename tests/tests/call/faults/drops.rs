//! Drops a call after each of its polls in turn.

use std::future::poll_fn;
use std::task::Poll;

use resilience_core::BreakerState::{self, Closed, HalfOpen, Open};
use resilience_core::{BudgetConfig, Config, Policy, attempt, resilient, snapshot, test_util};
use resilience_tests::{Fault, Script, ms, secs};
use tokio::time::sleep;

use crate::faults::{assert_recovered, plain, start};

/// Drops `call` after `polls` polls, and says whether it was still unfinished.
///
/// If `woken`, the drop waits for the next wake-up: by then a timer has fired, or the bulkhead
/// has handed over a slot that the call has yet to pick up.
pub async fn interrupt(call: impl Future, mut polls: usize, woken: bool) -> bool {
    let mut call = Box::pin(call);
    poll_fn(move |cx| {
        if polls == 0 {
            return Poll::Ready(true);
        }
        polls -= 1;
        match call.as_mut().poll(cx) {
            Poll::Ready(_) => Poll::Ready(false),
            Poll::Pending if polls == 0 && !woken => Poll::Ready(true),
            Poll::Pending => Poll::Pending,
        }
    })
    .await
}

/// Interrupts `call` everywhere. It must suspend at least `points` times, and then succeed.
async fn sweep(state: BreakerState, points: usize, call: impl AsyncFn() -> Result<(), Fault>) {
    for woken in [false, true] {
        for polls in 0.. {
            let env = test_util::isolate();
            env.seed(1);
            start(state).await;
            let dropped = interrupt(async { call().await.unwrap() }, polls, woken).await;
            // Lets a spawned rival finish.
            sleep(ms(50)).await;
            let case = format!("from {state} after {polls} polls, woken: {woken}");
            assert_recovered(&case).await;
            if !dropped {
                assert!(polls > points, "too few suspension points, {case}");
                break;
            }
        }
    }
}

async fn slowly(script: &Script) -> Result<(), Fault> {
    sleep(ms(5)).await;
    sleep(ms(5)).await;
    script.call()
}

#[resilient(retries = retries, backoff = "constant", base_delay = ms(wait), timeout = "1s",
            breaker = "db", bulkhead = "pool", name = "work")]
async fn work(script: &Script, retries: u32, wait: u64) -> Result<(), Fault> {
    slowly(script).await
}

#[resilient(retries = 0, bulkhead = "pool")]
async fn rival() -> Result<(), Fault> {
    sleep(ms(20)).await;
    Ok(())
}

/// Has another task take the only slot.
async fn occupy() {
    tokio::spawn(rival());
    sleep(ms(1)).await;
    assert_eq!(snapshot().bulkhead("pool").unwrap().available, 0);
}

#[tokio::test(start_paused = true)]
async fn in_the_body_and_the_wait() {
    sweep(Closed, 8, async || work(&Script::failing(2), 2, 100).await).await;
}

#[tokio::test(start_paused = true)]
async fn in_a_zero_wait() {
    sweep(Closed, 8, async || work(&Script::failing(2), 2, 0).await).await;
}

#[tokio::test(start_paused = true)]
async fn in_a_probe() {
    sweep(HalfOpen, 2, async || work(&Script::new([]), 2, 100).await).await;
}

#[tokio::test(start_paused = true)]
async fn in_the_queue_with_or_without_a_probe_slot() {
    for state in [Closed, HalfOpen] {
        sweep(state, 4, async || {
            occupy().await;
            work(&Script::new([]), 2, 100).await
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn in_an_unlimited_calls_pause_for_the_breaker() {
    sweep(Open, 9, async || work(&Script::failing(1), u32::MAX, 100).await).await;
}

#[tokio::test(start_paused = true)]
async fn in_an_unlimited_calls_pause_for_the_budget() {
    sweep(Closed, 10, async || {
        Config::new().budget("db", BudgetConfig::new().burst(1).per_second(0.5)).install().unwrap();
        work(&Script::failing(2), u32::MAX, 100).await
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn in_an_unlimited_calls_pause_for_the_bulkhead() {
    sweep(HalfOpen, 5, async || {
        occupy().await;
        tokio::spawn(rival());
        sleep(ms(1)).await;
        work(&Script::new([]), u32::MAX, 100).await
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn in_a_nested_call_that_shares_the_slot_and_the_probe() {
    #[resilient(total_timeout = "2s", breaker = "db", bulkhead = "pool")]
    async fn outer(script: &Script) -> Result<(), Fault> {
        attempt::idempotency_key();
        work(script, 2, 100).await?;
        plain(Ok(())).await
    }
    for state in [Closed, HalfOpen] {
        sweep(state, 6, async || outer(&Script::failing(1)).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn around_a_timeout_and_in_the_fallback() {
    #[resilient(retries = 1, timeout = "50ms", breaker = "db", bulkhead = "pool",
                fallback = async |_, _| rival().await)]
    async fn hang() -> Result<(), Fault> {
        sleep(secs(60)).await;
        Ok(())
    }
    sweep(Closed, 4, hang).await;
    sweep(HalfOpen, 2, hang).await;
    sweep(Open, 1, hang).await;
}

#[tokio::test(start_paused = true)]
async fn in_policy_run() {
    for (state, failures, points) in [(Closed, 2, 10), (HalfOpen, 0, 4)] {
        sweep(state, points, async || {
            let policy = Policy::new().timeout(secs(1)).breaker("db").bulkhead("pool");
            let script = Script::failing(failures);
            occupy().await;
            policy.run(|| slowly(&script)).await
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn dropped_call_is_cancelled_once_and_leaves_its_callers_context_alone() {
    #[resilient(timeout = "2s")]
    async fn outer(polls: usize) -> Result<bool, Fault> {
        let (key, script) = (attempt::idempotency_key(), Script::failing(2));
        let dropped = interrupt(work(&script, 2, 100), polls, false).await;
        assert_eq!((attempt::number(), attempt::idempotency_key()), (1, key));
        assert!(attempt::remaining() > Some(secs(1)));
        Ok(dropped)
    }
    for polls in 0.. {
        let _env = test_util::isolate();
        start(Closed).await;
        let dropped = outer(polls).await.unwrap();
        let cancelled = snapshot().function("work").unwrap().cancelled;
        assert_eq!(cancelled, u64::from(dropped && polls > 0), "after {polls} polls");
        assert_recovered(&format!("after {polls} polls")).await;
        if !dropped {
            break;
        }
    }
}
