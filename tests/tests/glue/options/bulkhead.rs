//! The limit on concurrent attempts.

use std::time::Duration;

use futures::future::join_all;
use resilience_core::{
    BreakerConfig, BulkheadConfig, Config, ErrorKind, GiveUpReason, attempt, resilient, test_util,
};
use resilience_tests::{Fault, Script, give_ups, ms, transitions};
use tokio::join;
use tokio::time::sleep;

/// The breaker opens at the first failure that it counts.
fn install(slots: u32, queue: u32) {
    Config::new()
        .bulkhead("pool", BulkheadConfig::new().max_concurrent(slots).max_waiting(queue))
        .breaker("pool", BreakerConfig::new().consecutive_failures(1))
        .install()
        .unwrap();
}

/// Holds a slot for 60ms.
#[resilient(retries = retries, backoff = "none", bulkhead = "pool", breaker = "pool", timeout = timeout)]
async fn work(script: &Script, retries: u32, timeout: Option<Duration>) -> Result<(), Fault> {
    assert_ne!(attempt::remaining(), Some(Duration::ZERO));
    script.call()?;
    sleep(ms(60)).await;
    Ok(())
}

async fn crowd(
    script: &Script,
    callers: usize,
    timeout: Option<Duration>,
) -> Vec<Option<ErrorKind>> {
    let results = join_all((0..callers).map(|_| work(script, 0, timeout))).await;
    results.into_iter().map(|result| result.err().map(|error| error.kind().unwrap())).collect()
}

#[tokio::test(start_paused = true)]
async fn full_bulkhead_refuses_without_a_retry_or_a_breaker_failure() {
    let env = test_util::isolate();
    install(1, 0);
    let script = Script::new([]);
    let (first, second) = join!(work(&script, 3, None), work(&script, 3, None));
    assert_eq!((first, second.unwrap_err().kind()), (Ok(()), Some(ErrorKind::BulkheadFull)));
    assert_eq!(script.calls(), 1);
    assert_eq!(give_ups(&env), [GiveUpReason::BulkheadFull]);
    assert_eq!(transitions(&env), []);
}

#[tokio::test(start_paused = true)]
async fn queue_holds_max_waiting_and_refuses_the_rest() {
    let _env = test_util::isolate();
    install(1, 2);
    let script = Script::new([]);
    assert_eq!(crowd(&script, 4, None).await, [None, None, None, Some(ErrorKind::BulkheadFull)]);
    assert_eq!(script.times(), [0, 60, 120].map(ms));
}

#[tokio::test(start_paused = true)]
async fn slot_is_free_during_a_wait() {
    #[resilient(backoff = "constant", bulkhead = "pool")]
    async fn flaky(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let _env = test_util::isolate();
    install(1, 0);
    let script = Script::failing(1);
    assert_eq!(join!(flaky(&script), work(&script, 0, None)), (Ok(()), Ok(())));
    assert_eq!(script.times(), [0, 0, 100].map(ms));
}

#[tokio::test(start_paused = true)]
async fn dropped_calls_free_their_slot_and_their_place() {
    let _env = test_util::isolate();
    install(1, 1);
    let script = Script::new([]);
    tokio::time::timeout(ms(10), crowd(&script, 2, None)).await.unwrap_err();
    assert_eq!(crowd(&script, 2, None).await, [None; 2]);
    assert_eq!(script.times(), [0, 10, 70].map(ms));
}

async fn starts_when_resized(from: u32, to: u32) -> Vec<Duration> {
    let _env = test_util::isolate();
    install(from, 9);
    let script = Script::new([]);
    let (errors, ()) = join!(crowd(&script, 5, None), async {
        sleep(ms(10)).await;
        install(to, 9);
    });
    assert_eq!(errors, [None; 5]);
    script.times()
}

#[tokio::test(start_paused = true)]
async fn raising_the_limit_admits_waiters_at_once() {
    assert_eq!(starts_when_resized(1, 3).await, [0, 10, 10, 60, 70].map(ms));
}

#[tokio::test(start_paused = true)]
async fn lowering_the_limit_lets_running_attempts_finish() {
    assert_eq!(starts_when_resized(3, 1).await, [0, 0, 0, 60, 120].map(ms));
}

#[tokio::test(start_paused = true)]
async fn timeout_in_the_queue_does_not_count_for_the_breaker() {
    let env = test_util::isolate();
    install(1, 1);
    let script = Script::new([]);
    let (first, second) = join!(work(&script, 0, None), work(&script, 0, Some(ms(20))));
    assert_eq!((first, second.unwrap_err().kind()), (Ok(()), Some(ErrorKind::Timeout)));
    assert_eq!((script.calls(), transitions(&env)), (1, vec![]));
}

#[tokio::test(start_paused = true)]
async fn long_queue_does_not_open_the_breaker_of_a_healthy_dependency() {
    let env = test_util::isolate();
    install(1, 9);
    let script = Script::new([]);
    let errors = crowd(&script, 6, Some(ms(100))).await;
    assert_eq!((&errors[..2], &errors[2..]), (&[None; 2][..], &[Some(ErrorKind::Timeout); 4][..]));
    assert_eq!(script.times(), [0, 60].map(ms));
    assert_eq!(transitions(&env), []);
}

#[tokio::test(start_paused = true)]
async fn a_write_from_the_queue_gets_its_whole_timeout() {
    #[resilience_core::resilient(retries = 9, timeout = "300ms", bulkhead = "writers")]
    async fn write(started: &std::sync::atomic::AtomicU32) -> Result<(), Fault> {
        started.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        resilience_core::attempt::mark_effect();
        tokio::time::sleep(ms(35)).await;
        Ok(())
    }
    let (_env, started) = (resilience_core::test_util::isolate(), 0.into());
    let slots = BulkheadConfig::new().max_concurrent(4).max_waiting(500);
    Config::new().bulkhead("writers", slots).install().unwrap();
    let results = futures::future::join_all((0..100).map(|_| write(&started))).await;
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(started.into_inner(), 100);
}
