//! A bulkhead whose limit adapts.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use metrics_exporter_prometheus::PrometheusBuilder;
use resilience_core::snapshot::BulkheadSnapshot;
use resilience_core::{BulkheadConfig, Config, publish_metrics, resilient, snapshot, test_util};
use resilience_tests::{Fault, ms, secs};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

fn install(config: BulkheadConfig) {
    Config::new().bulkhead("db", config).install().unwrap();
}

fn adaptive() -> BulkheadConfig {
    BulkheadConfig::new().max_latency(ms(200))
}

fn status() -> BulkheadSnapshot {
    snapshot().bulkhead("db").unwrap().clone()
}

#[resilient(retries = 0, bulkhead = "db")]
async fn query(pool: &Semaphore, time: Duration) -> Result<(), Fault> {
    let _connection = pool.acquire().await;
    sleep(time).await;
    Ok(())
}

/// Makes a call every `gap` ms, and gives the latency of each that was served.
async fn offer(
    calls: u64,
    gap: u64,
    connections: usize,
    time: impl Fn(u64) -> u64,
) -> Vec<Duration> {
    let (pool, time) = (&Semaphore::new(connections), &time);
    let call = |number| async move {
        sleep(ms(number * gap)).await;
        let start = Instant::now();
        query(pool, ms(time(number))).await.ok().map(|()| start.elapsed())
    };
    join_all((0..calls).map(call)).await.into_iter().flatten().collect()
}

#[tokio::test(start_paused = true)]
async fn overload_is_served_at_capacity_and_in_time_until_the_limit_lifts() {
    let _env = test_util::isolate();
    install(adaptive());
    // Half a minute at 2.5 times a capacity of 200 a second.
    let served = offer(15_000, 2, 8, |_| 40).await;
    assert!(served.len() >= 5_700, "{}", served.len());
    // From a second and a half in.
    assert!(served[300..].iter().all(|took| *took < ms(200)));

    let limit = status().limit.unwrap();
    assert!((8..40).contains(&limit), "{limit}");
    let recorder = PrometheusBuilder::new().build_recorder();
    let gauge = || {
        metrics::with_local_recorder(&recorder, publish_metrics);
        let page = recorder.handle().render();
        let value = |line: &str| {
            line.strip_prefix("resilience_bulkhead_limit{bulkhead=\"db\"} ")?.parse().ok()
        };
        page.lines().find_map(value)
    };
    assert_eq!(gauge(), Some(f64::from(limit)));
    sleep(secs(3)).await;
    assert_eq!((status().limit, gauge().map(f64::is_nan)), (None, Some(true)));
}

#[tokio::test(start_paused = true)]
async fn a_limit_whose_slots_have_all_hung_lifts() {
    let _env = test_util::isolate();
    install(adaptive());
    offer(2_000, 2, 8, |_| 40).await;
    let limit = u64::from(status().limit.unwrap());
    let others = async {
        sleep(ms(50)).await;
        offer(100, 100, 8, |_| 40).await.len()
    };
    let (_, served) = tokio::join!(offer(limit, 0, 10_000, |_| 60_000), others);
    assert_eq!(served, 70, "of ten seconds' calls, those of the first three are refused");
}

#[tokio::test(start_paused = true)]
async fn healthy_work_is_never_refused() {
    let times: [fn(u64) -> u64; 4] =
        [|_| 40, |_| 190, |_| 900, |number| if number % 5 == 0 { 500 } else { 5 }];
    for (case, time) in times.into_iter().enumerate() {
        let _env = test_util::isolate();
        install(adaptive());
        assert_eq!(offer(3_000, 1, 10_000, time).await.len(), 3_000, "case {case}");
    }
}

#[tokio::test(start_paused = true)]
async fn work_that_becomes_slower_by_degrees_is_soon_let_through() {
    let _env = test_util::isolate();
    install(adaptive());
    offer(2_000, 2, 10_000, |number| (number / 5).clamp(20, 120)).await;
    assert_eq!(offer(2_000, 2, 10_000, |_| 120).await.len(), 2_000);
}

#[tokio::test(start_paused = true)]
async fn work_that_suddenly_becomes_slower_is_never_refused() {
    for (slower, gap) in [(80, 7), (120, 2), (350, 7), (350, 200), (2_000, 1)] {
        let _env = test_util::isolate();
        install(adaptive());
        let time = |number| if number < 500 { 20 } else { slower } + number * 7 % 5;
        assert_eq!(offer(4_000, gap, 10_000, time).await.len(), 4_000, "{slower}ms every {gap}ms");
    }
}

#[tokio::test(start_paused = true)]
async fn work_that_slows_into_overload_is_served_at_its_new_capacity() {
    let _env = test_util::isolate();
    install(adaptive());
    offer(500, 5, 8, |_| 20).await;
    // Ten seconds at 2.5 times a capacity of 80 a second.
    let served = offer(2_000, 5, 8, |_| 100).await;
    assert!(served.len() >= 760, "{}", served.len());
    // Finding the new normal takes the first few seconds.
    assert!(served[400..].iter().all(|took| *took <= ms(200)), "{served:?}");
}

#[tokio::test(start_paused = true)]
async fn a_growing_queue_never_passes_for_slower_work() {
    for (time, calm_gap, gap) in [(100, 14, 11), (100, 20, 4), (40, 6, 4), (10, 2, 1)] {
        let _env = test_util::isolate();
        install(adaptive());
        offer(300, calm_gap, 8, |_| time).await;
        let mut served = offer(5_000, gap, 8, |_| time).await;
        // No limit starts until the goal is missed.
        served.drain(..served.len() / 3);
        served.sort();
        let p99 = served[served.len() * 99 / 100];
        assert!(p99 < ms(200), "{time}ms every {gap}ms: {p99:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn work_that_hangs_on_something_of_its_own_does_not_limit_the_rest() {
    #[resilient(retries = 0, bulkhead = "db", timeout = "600ms")]
    async fn hang() -> Result<(), Fault> {
        std::future::pending().await
    }
    let _env = test_util::isolate();
    install(adaptive());
    let hung = (0..5_000).map(|number| async move {
        sleep(ms(number * 2)).await;
        hang().await
    });
    let (_, served) = tokio::join!(join_all(hung), offer(200, 50, 8, |_| 10));
    assert_eq!(served.len(), 200);
}

#[tokio::test(start_paused = true)]
async fn timeouts_leave_one_slot() {
    let (_env, admitted) = (test_util::isolate(), Cell::new(0));
    #[resilient(retries = 0, bulkhead = "db", timeout = "300ms")]
    async fn hang(admitted: &Cell<u32>) -> Result<(), Fault> {
        admitted.set(admitted.get() + 1);
        std::future::pending().await
    }
    install(adaptive());
    let call = async |number: u64| {
        sleep(ms(number * 10)).await;
        hang(&admitted).await
    };
    join_all((0..2_000).map(call)).await;
    assert_eq!((status().limit, status().available), (Some(1), 1));
    assert!((60..300).contains(&admitted.get()), "{admitted:?}");
}

#[tokio::test(start_paused = true)]
async fn it_is_switched_on_and_off_while_calls_run() {
    let _env = test_util::isolate();
    let burst = async || offer(150, 0, 150, |_| 10).await.len();
    install(BulkheadConfig::new());
    let (before, during) = tokio::join!(burst(), async {
        sleep(ms(5)).await;
        install(adaptive());
        burst().await
    });
    assert_eq!((before, during), (100, 150));
    install(adaptive().max_concurrent(120));
    assert_eq!(burst().await, 120);

    tokio::join!(offer(1_000, 2, 8, |_| 40), async {
        sleep(secs(1)).await;
        assert!(status().limit.is_some());
        install(BulkheadConfig::new());
    });
    assert_eq!((status().limit, status().max_latency, burst().await), (None, None, 100));
}

#[test]
fn a_file_sets_it() {
    let _env = test_util::isolate();
    let file = |value| Config::from_toml(format!("[bulkheads.db]\nmax_latency = \"{value}\""));
    file("250ms").unwrap().install().unwrap();
    assert_eq!(serde_json::to_value(status()).unwrap()["max_latency"], 0.25);
    let error = file("0s").unwrap_err().to_string();
    assert!(error.contains("`max_latency`: expected a duration above zero"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn work_that_suddenly_becomes_slower_is_not_even_held() {
    let _env = test_util::isolate();
    install(adaptive());
    let served = offer(700, 16, 10_000, |number| if number < 200 { 20 } else { 300 }).await;
    assert_eq!(served.iter().max(), Some(&ms(300)));
}

#[tokio::test(start_paused = true)]
async fn callers_who_leave_while_they_are_held_end_the_holding() {
    let (_env, pool) = (test_util::isolate(), &Semaphore::new(4));
    install(adaptive());
    let call = async |number: u64| {
        sleep(ms(number * 8)).await;
        tokio::time::timeout(ms(500), query(pool, ms(100))).await
    };
    let ends = join_all((0..1_000).map(call)).await;
    assert!(ends[300..].iter().all(Result::is_ok));
    assert!(
        ends[300..].iter().flatten().flatten().count() >= 210,
        "the pool does 224 in that time"
    );
}
