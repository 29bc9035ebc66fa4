//! The limit of an endpoint's adaptive breaker.

use std::cell::Cell;

use futures::future::join_all;
use resilience_core::{resilient, snapshot, test_util};
use resilience_tests::{Fault, ms};
use tokio::time::sleep;

#[resilient(endpoints = ["a"], retries = retries, timeout = "500ms", idempotent = true, breaker = "replicas")]
async fn call(retries: u32, body: &impl AsyncFn() -> Result<(), Fault>) -> Result<(), Fault> {
    body().await
}

#[tokio::test(start_paused = true)]
async fn attempts_with_nowhere_else_to_go_wait_for_a_place_and_so_do_their_retries() {
    let _env = test_util::isolate();
    for millis in [[10; 5].as_slice(), &[450; 5], &[600; 8]].concat() {
        let answer = async || {
            sleep(ms(millis)).await;
            Ok(())
        };
        let _ = call(0, &answer).await;
    }
    assert_eq!(snapshot().breaker("replicas").unwrap().limited_keys, 1);

    let (running, most) = (Cell::new(0), Cell::new(0));
    let fails_once = async || {
        most.set(most.get().max(running.replace(running.get() + 1) + 1));
        sleep(ms(20)).await;
        running.update(|count| count - 1);
        if resilience_core::attempt::number() == 1 { Err(Fault::Down) } else { Ok(()) }
    };
    assert_eq!(join_all((0..6).map(|_| call(1, &fails_once))).await, [const { Ok(()) }; 6]);
    assert!(most.get() <= 3, "{most:?}");
}
