use std::time::Duration;

use resilience_core::attempt::{self, Uuid};
use resilience_core::{resilient, test_util};
use resilience_tests::{Fault, ms};

#[resilient(backoff = "none", timeout = "500ms", total_timeout = "700ms")]
async fn observe(seen: &mut Vec<(u32, Option<Duration>, Uuid)>) -> Result<(), Fault> {
    tokio::time::sleep(ms(150)).await;
    seen.push((attempt::number(), attempt::remaining(), attempt::idempotency_key()));
    Err(Fault::Down)
}

#[tokio::test(start_paused = true)]
async fn a_body_sees_its_number_its_time_and_one_key_for_the_call() {
    let (_env, mut seen) = (test_util::isolate(), Vec::new());
    observe(&mut seen).await.unwrap_err();
    let key = seen[0].2;
    assert_eq!(seen, [(1, Some(ms(350)), key), (2, Some(ms(350)), key), (3, Some(ms(250)), key)]);
    assert_eq!(key.get_version_num(), 4);
    observe(&mut seen).await.unwrap_err();
    assert_ne!(seen[3].2, key);
}

#[test]
fn outside_an_attempt_there_is_no_number_and_no_limit() {
    assert_eq!((attempt::number(), attempt::remaining()), (0, None));
}

#[test]
#[should_panic = "outside an attempt"]
fn outside_an_attempt_there_is_no_key() {
    attempt::idempotency_key();
}

#[tokio::test(start_paused = true)]
async fn a_task_polled_inside_a_body_is_outside_the_attempt() {
    #[resilient(timeout = "1s")]
    async fn call() -> Result<(u32, Option<Duration>), Fault> {
        let tasks = tokio::task::LocalSet::new();
        let task = tasks.spawn_local(async { (attempt::number(), attempt::remaining()) });
        Ok(tasks.run_until(task).await.unwrap())
    }
    assert_eq!(call().await, Ok((0, None)));
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_in_a_hook_leaves_the_wait_alone() {
    #[resilient(backoff = "constant", total_timeout = "250ms", on_retry = |_, _| attempt::checkpoint())]
    async fn call() -> Result<(), Fault> {
        Err(Fault::Down)
    }
    let (_env, start) = (test_util::isolate(), tokio::time::Instant::now());
    assert_eq!(call().await, Err(Fault::Down));
    assert_eq!(start.elapsed(), ms(200));
}
