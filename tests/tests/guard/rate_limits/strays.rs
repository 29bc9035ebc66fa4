//! A stray 429, a bulkhead's queue, and more `per` values than are kept.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures::future::join_all;
use resilience_core::{
    BulkheadConfig, Config, ErrorKind, RateLimitConfig, resilient, snapshot, test_util,
};
use resilience_tests::{Fault, ms, secs};
use tokio::time::{Instant, sleep};

fn install(limit: RateLimitConfig) {
    let one_slot = BulkheadConfig::new().max_concurrent(1).max_waiting(10);
    Config::new().rate_limit("api", limit).bulkhead("api", one_slot).install().unwrap();
}

#[derive(Debug, thiserror::Error, resilience_core::Transient)]
enum Reply {
    #[error(transparent)]
    Status(#[from] resilience_core::http::StatusError),
    #[error(transparent)]
    Limit(#[from] resilience_core::Error),
}

fn too_many(headers: &[(&'static str, &str)]) -> Result<(), Reply> {
    let headers = headers
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect();
    let status = http::StatusCode::TOO_MANY_REQUESTS;
    Ok(resilience_core::http::classify(
        &http::Method::GET,
        &http::HeaderMap::new(),
        status,
        &headers,
    )?)
}

#[tokio::test(start_paused = true)]
async fn stray_refusals_delay_only_their_own_calls() {
    #[resilient(retries = 3, rate_limit = "api", breaker = "api", total_timeout = "2s")]
    async fn call(sent: &Cell<u32>, every: u32, hint: &str) -> Result<(), Reply> {
        sent.update(|count| count + 1);
        if sent.get().is_multiple_of(every) { too_many(&[("retry-after", hint)]) } else { Ok(()) }
    }
    for (every, hint, least) in [(50, "1", 1_000), (100, "60", 990)] {
        let (_env, sent) = (test_util::isolate(), Cell::new(0));
        install(RateLimitConfig::new().rate(50, secs(1)));
        let one = async |number: u64| {
            sleep(ms(number * 25)).await;
            call(&sent, every, hint).await
        };
        assert_eq!(join_all((0..1_000).map(one)).await.into_iter().flatten().count(), least);
        assert_eq!(snapshot().rate_limit("api").unwrap().pauses, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn everyone_pauses_at_the_third_in_a_row_or_when_the_quota_is_used_up() {
    #[resilient(retries = 0, rate_limit = "api")]
    async fn call(reply: char) -> Result<(), Reply> {
        match reply {
            'x' => too_many(&[("retry-after", "1")]),
            '0' => too_many(&[("retry-after", "1"), ("x-ratelimit-remaining", "0")]),
            _ => Ok(()),
        }
    }
    for (replies, pauses) in [("xx.xx", 0), ("xxx", 1), (".0", 1)] {
        let _env = test_util::isolate();
        for reply in replies.chars() {
            let _ = call(reply).await;
        }
        assert_eq!(snapshot().rate_limit("api").unwrap().pauses, pauses, "{replies}");
    }
}

#[resilient(retries = 0, rate_limit = "api", bulkhead = "api", timeout = timeout)]
async fn queued(
    work: Duration,
    timeout: Option<Duration>,
    starts: &RefCell<Vec<Instant>>,
) -> Result<(), Fault> {
    starts.borrow_mut().push(Instant::now());
    sleep(work).await;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_bulkheads_queue_is_no_way_round_max_wait() {
    let (_env, starts, start) = (test_util::isolate(), RefCell::default(), Instant::now());
    install(RateLimitConfig::new().rate(1, secs(60)).burst(2).max_wait(secs(0)));
    let one = async |_| {
        (
            queued(secs(1), None, &starts).await.map_err(|error| error.kind()),
            start.elapsed().as_secs(),
        )
    };
    let (results, refused) =
        (join_all((0..6).map(one)).await, (Err(Some(ErrorKind::RateLimited)), 0));
    assert_eq!(results, [(Ok(()), 1), (Ok(()), 2), refused, refused, refused, refused]);
}

#[tokio::test(start_paused = true)]
async fn those_that_leave_a_queue_follow_a_new_rate() {
    let (_env, starts, start) = (test_util::isolate(), RefCell::default(), Instant::now());
    let limit =
        |attempts, period| RateLimitConfig::new().rate(attempts, period).max_wait(secs(86_400));
    install(limit(10, secs(1)));
    let changes = async {
        sleep(ms(900)).await;
        install(limit(1, secs(3_600)));
        sleep(secs(5)).await;
        install(limit(10, secs(1)));
    };
    let (results, ()) =
        tokio::join!(join_all((0..5).map(|_| queued(secs(1), None, &starts))), changes);
    assert_eq!(results, [const { Ok(()) }; 5]);
    let seconds: Vec<_> = starts.take().into_iter().map(|at| (at - start).as_secs()).collect();
    assert_eq!(seconds, [0, 1, 6, 7, 8]);
}

#[tokio::test(start_paused = true)]
async fn those_that_time_out_in_a_queue_use_no_quota() {
    let (_env, starts) = (test_util::isolate(), RefCell::default());
    install(RateLimitConfig::new().rate(1, secs(3_600)).burst(4).max_wait(secs(0)));
    let impatient = join_all((0..3).map(|_| queued(secs(0), Some(secs(1)), &starts)));
    let (first, others) = tokio::join!(biased; queued(secs(5), None, &starts), impatient);
    assert!(
        first.is_ok()
            && others
                .iter()
                .all(|one| one.as_ref().unwrap_err().kind() == Some(ErrorKind::Timeout))
    );
    let later = join_all((0..4).map(|_| queued(secs(0), None, &starts))).await;
    assert_eq!(later.into_iter().flatten().count(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_limit_holds_for_more_values_than_are_kept() {
    #[resilient(retries = 0, rate_limit = "api", per = value.to_string())]
    async fn call(value: u32) -> Result<(), Fault> {
        Ok(())
    }
    let _env = test_util::isolate();
    install(RateLimitConfig::new().rate(1, secs(60)).max_wait(secs(0)));
    for expected in [10_001, 0, 10_001] {
        let mut served = 0;
        for value in 0..10_001 {
            served += u32::from(call(value).await.is_ok());
        }
        assert_eq!(served, expected);
        sleep(secs(31)).await;
    }
}
