//! A bulkhead's queue, under load.

use std::future::pending;

use futures::future::join_all;
use resilience_core::BreakerState::{Closed, Open};
use resilience_core::{BulkheadConfig, Config, resilient, snapshot, test_util};
use resilience_tests::{Fault, ms};
use tokio::time::sleep;

use crate::edges::state;

fn install(slots: u32, queue: u32) {
    let pool = BulkheadConfig::new().max_concurrent(slots).max_waiting(queue);
    Config::new().bulkhead("pool", pool).install().unwrap();
}

/// Fifty calls a second. Gives how many succeeded.
async fn load(seconds: u64, call: impl AsyncFn() -> Result<(), Fault>) -> usize {
    let arrive = async |number: u64| {
        sleep(ms(number * 20)).await;
        call().await
    };
    join_all((0..seconds * 50).map(arrive)).await.into_iter().flatten().count()
}

#[resilient(retries = 0, bulkhead = "pool", breaker = "below", timeout = timeout.map(ms))]
async fn work(timeout: Option<u64>, takes: Option<u64>) -> Result<(), Fault> {
    match takes {
        Some(millis) => sleep(ms(millis)).await,
        None => pending().await,
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_hung_dependency_opens_its_breaker_behind_a_queue() {
    #[resilient(retries = 0, timeout = "1s")]
    async fn outer() -> Result<(), Fault> {
        work(None, None).await
    }
    for (slots, seconds) in [(10, 4), (1, 22)] {
        for from_above in [false, true] {
            let _env = test_util::isolate();
            install(slots, 50);
            load(
                seconds,
                async || if from_above { outer().await } else { work(Some(1_000), None).await },
            )
            .await;
            assert_eq!(state("below"), Open, "{slots} slots, {from_above}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_overfull_queue_keeps_a_healthy_dependency_closed_and_useful() {
    let _env = test_util::isolate();
    install(10, 50);
    // It can serve 25 a second.
    let served = load(60, async || work(Some(1_000), Some(400)).await).await;
    assert_eq!((state("below"), snapshot().breaker("below").unwrap().times_opened), (Closed, 0));
    assert!(served > 60 * 25 / 2, "{served}");
}

#[tokio::test(start_paused = true)]
async fn workers_that_fit_the_slots_and_the_queue_are_never_refused() {
    let _env = test_util::isolate();
    install(10, 10);
    let worker = || async {
        for _ in 0..50 {
            work(None, Some(10)).await.unwrap();
            assert!(snapshot().bulkhead("pool").unwrap().waiting <= 10);
        }
    };
    (0..20).map(|_| worker()).collect::<tokio::task::JoinSet<_>>().join_all().await;
    let after = snapshot().bulkhead("pool").unwrap().clone();
    assert_eq!((after.available, after.waiting, after.refused), (10, 0, 0));
}
