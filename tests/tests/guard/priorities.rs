//! The option `priority`, and a bulkhead for each `per` value.

use std::sync::Mutex;

use futures::future::join_all;
use resilience_core::Priority::{self, Background, Normal};
use resilience_core::test_util::isolate;
use resilience_core::{Config, ErrorKind, Policy, attempt, resilient, snapshot};
use resilience_tests::{Fault, ms};
use tokio::time::sleep;

fn install(text: &str) {
    Config::from_toml(text).unwrap().install().unwrap();
}

/// The order in which calls start, if they all come at once.
async fn order(policy: &Policy, priorities: &[Priority]) -> Vec<usize> {
    let started = Mutex::new(Vec::new());
    let call = async |(number, priority): (usize, &Priority)| {
        let body = || async {
            started.lock().unwrap().push(number);
            sleep(ms(50)).await;
            Ok::<_, Fault>(())
        };
        policy.clone().priority(*priority).run(body).await
    };
    join_all(priorities.iter().enumerate().map(call)).await;
    started.into_inner().unwrap()
}

#[tokio::test(start_paused = true)]
async fn background_calls_go_last_in_a_line_and_lose_their_place_first() {
    let _env = isolate();
    install(
        "rate_limits.shared.rate = '10/s'\n[bulkheads]\nroomy = { max_concurrent = 1, max_waiting = 9 }\n\
        tight = { max_concurrent = 1, max_waiting = 2 }\nbare = { max_concurrent = 1 }",
    );
    let mixed = [Background, Background, Background, Normal, Normal];
    assert_eq!(order(&Policy::new().rate_limit("shared"), &mixed).await, [0, 3, 4, 1, 2]);
    assert_eq!(order(&Policy::new().bulkhead("roomy"), &mixed).await, [0, 3, 4, 1, 2]);
    assert_eq!(order(&Policy::new().bulkhead("tight"), &mixed).await, [0, 3, 4]);
    // Without the background call there would have been room for just one.
    assert_eq!(order(&Policy::new().bulkhead("bare"), &mixed).await, [0, 3]);
}

#[tokio::test(start_paused = true)]
async fn it_flows_down_and_cannot_be_raised() {
    #[resilient(priority = "normal")]
    async fn inner() -> Result<Priority, Fault> {
        Ok(attempt::priority())
    }
    #[resilient(priority = "background")]
    async fn batch() -> Result<[Priority; 2], Fault> {
        Ok([inner().await?, tokio::spawn(attempt::carry(inner())).await.unwrap()?])
    }
    assert_eq!((inner().await, batch().await), (Ok(Normal), Ok([Background; 2])));
}

#[tokio::test(start_paused = true)]
async fn a_slow_customer_fills_only_its_own_slots() {
    #[resilient(bulkhead = "each", per = customer)]
    async fn deliver(customer: u64) -> Result<(), Fault> {
        sleep(ms(100)).await;
        Ok(())
    }
    let _env = isolate();
    install("bulkheads.each.max_concurrent = 2");
    let (results, full) = tokio::join!(biased; join_all([7, 7, 7, 8].map(deliver)), async { snapshot().bulkhead("each").unwrap().full_keys.clone() });
    let kinds: Vec<_> = results.into_iter().map(|it| it.err()?.kind()).collect();
    assert_eq!(
        (kinds, full),
        (vec![None, None, Some(ErrorKind::BulkheadFull), None], vec!["7".to_owned()])
    );
    install("bulkheads.each.max_concurrent = 3");
    assert!(join_all([7, 7, 7].map(deliver)).await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn a_batch_in_a_bulkheads_queue_leaves_the_quota_to_people() {
    #[resilient(
        rate_limit = "api",
        bulkhead = "few",
        priority = "background",
        retries = "unlimited"
    )]
    async fn export() -> Result<(), Fault> {
        sleep(ms(500)).await;
        Ok(())
    }
    let _env = isolate();
    install(
        "rate_limits.api = { rate = '10/s', max_wait = '1s' }\n\
        bulkheads.few = { max_concurrent = 4, max_waiting = 200 }",
    );
    for _ in 0..100 {
        tokio::spawn(async { while export().await.is_ok() {} });
    }
    for _ in 0..60 {
        sleep(ms(1_003)).await;
        assert_eq!(order(&Policy::new().rate_limit("api"), &[Normal]).await, [0]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_wait_for_a_background_slot_is_no_longer_than_the_timeout() {
    let _env = isolate();
    install("bulkheads.one.max_concurrent = 1");
    for (timeout, started) in [(40, 1), (60, 2)] {
        let policy = Policy::new().bulkhead("one").retries(0);
        let batch = order(&policy, &[Background]);
        let hurried = policy.clone().timeout(ms(timeout));
        let (batch, view) = tokio::join!(biased; batch, order(&hurried, &[Normal]));
        assert_eq!(batch.len() + view.len(), started);
    }
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_for_another_customer_runs_in_its_callers_slot() {
    #[resilient(bulkhead = "accounts", per = to)]
    async fn credit(to: u32) -> Result<(), Fault> {
        Ok(())
    }
    #[resilient(bulkhead = "accounts", per = from)]
    async fn transfer(from: u32, to: u32) -> Result<(), Fault> {
        sleep(ms(10)).await;
        credit(to).await
    }
    let _env = isolate();
    install("bulkheads.accounts = { max_concurrent = 1, max_waiting = 9 }");
    let both = tokio::time::timeout(ms(11), join_all([transfer(1, 2), transfer(2, 1)]));
    assert_eq!(both.await, Ok(vec![Ok(()), Ok(())]));
}
