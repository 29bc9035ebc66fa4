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
