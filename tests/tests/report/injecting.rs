//! Faults that a test gives to attempts, and calls that escape a test.

use std::cell::Cell;

use resilience_core::test_util::Fault::{Hang, LoseReply, Refuse};
use resilience_core::test_util::isolate;
use resilience_core::{ErrorKind, attempt, explain, resilient, snapshot};
use resilience_tests::{Fault, secs};
use tokio::time::Instant;

#[resilient(retries = 3, timeout = "2s", backoff = "none")]
async fn keyed(runs: &Cell<u32>) -> Result<(), Fault> {
    attempt::idempotency_key();
    runs.set(runs.get() + 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn each_fault_fails_one_attempt_in_its_own_way() {
    let (env, runs, start) = (isolate(), Cell::new(0), Instant::now());
    env.inject("keyed", [Refuse, LoseReply, Hang]);
    let (result, report) = explain(keyed(&runs)).await;
    assert_eq!((result, report.attempts(), runs.get(), start.elapsed()), (Ok(()), 4, 2, secs(2)));

    env.inject("injecting::keyed", std::iter::repeat(Refuse));
    let (result, report) = explain(keyed(&runs)).await;
    assert_eq!(
        (result.unwrap_err().kind(), report.in_doubt(), runs.get()),
        (Some(ErrorKind::Injected), false, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_leaves_an_undeclared_write_in_doubt() {
    #[resilient]
    async fn unkeyed(runs: &Cell<u32>) -> Result<(), Fault> {
        tokio::task::spawn_blocking(|| ()).await.unwrap();
        runs.set(runs.get() + 1);
        Ok(())
    }
    let (env, runs) = (isolate(), Cell::new(0));
    env.inject("unkeyed", [LoseReply]);
    let (result, report) = explain(unkeyed(&runs)).await;
    assert_eq!(
        (result.unwrap_err().kind(), report.in_doubt(), runs.get()),
        (Some(ErrorKind::Timeout), true, 1)
    );
}

#[tokio::test]
#[should_panic = "no function has that name"]
async fn a_name_that_fits_nothing_is_no_silent_pass() {
    isolate().inject("keyd", [Refuse]);
}

#[tokio::test]
#[should_panic = "implement `From<resilience_core::Error>`"]
async fn nor_is_an_error_that_cannot_hold_the_fault() {
    #[resilient(retry_if = |_| true)]
    async fn plain() -> Result<(), u8> {
        Ok(())
    }
    let env = isolate();
    env.inject("plain", [Refuse]);
    plain().await.unwrap();
}

#[resilient(name = "elsewhere", blocking)]
fn elsewhere() -> Result<(), Fault> {
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
#[should_panic = "`elsewhere` was called on another thread, and so escaped `isolate()`"]
async fn a_task_on_another_thread_is_an_error() {
    let _env = isolate();
    assert!(tokio::spawn(async { elsewhere() }).await.unwrap_err().is_panic());
}

#[tokio::test]
async fn spawn_blocking_stays_inside() {
    let env = isolate();
    env.no_delays().inject("elsewhere", [Hang]);
    tokio::task::spawn_blocking(elsewhere).await.unwrap().unwrap();
    assert_eq!(snapshot().function("elsewhere").unwrap().attempts, 2);
}
