//! The breaker's line beside a bulkhead, a rate limit and `stop_on`.

use std::cell::Cell;

use futures::future::join_all;
use resilience_core::{BulkheadConfig, Config, ErrorKind, Policy, RateLimitConfig, test_util};
use tokio::join;
use tokio::time::Instant;

use super::*;

fn once() -> Policy {
    Policy::new().retries(0).breaker("below").timeout(secs(30))
}

async fn ends(run: impl IntoFuture<Output = Result<(), Fault>>) -> (Option<ErrorKind>, u128) {
    let start = Instant::now();
    (run.await.err().and_then(|fault| fault.kind()), start.elapsed().as_millis())
}

#[tokio::test(start_paused = true)]
async fn a_bulkheads_queue_stops_when_it_opens() {
    let (_env, while_open) = (test_util::isolate(), Cell::new(0));
    Config::new()
        .bulkhead("below", BulkheadConfig::new().max_concurrent(5).max_waiting(1_000))
        .install()
        .unwrap();
    let fail = || async {
        while_open.update(|count| count + u32::from(state() == BreakerState::Open));
        sleep(ms(100)).await;
        Err::<(), _>(Fault::Down)
    };
    let policy = once().bulkhead("below");
    join_all((0..500).map(|_| policy.run(fail).into_future())).await;
    assert_eq!((state(), while_open.get()), (BreakerState::Open, 0));
}

#[tokio::test(start_paused = true)]
async fn while_it_is_open_no_call_waits_for_quota() {
    let (_env, policy) = (test_util::isolate(), once().rate_limit("api"));
    Config::new().rate_limit("api", RateLimitConfig::new().rate(1, secs(10))).install().unwrap();
    policy.run(|| call(0, Ok(()))).await.unwrap();
    open().await;
    assert_eq!(ends(policy.run(|| async { Ok(()) })).await, (Some(ErrorKind::BreakerOpen), 0));
}

#[tokio::test(start_paused = true)]
async fn a_ticket_from_the_line_is_checked_again_after_a_wait_for_quota() {
    let (_env, policy) = (test_util::isolate(), once().rate_limit("api"));
    Config::new().rate_limit("api", RateLimitConfig::new().rate(1, secs(10))).install().unwrap();
    limit().await;
    let meddle = async {
        Policy::new().rate_limit("api").run(|| async { Ok::<_, Fault>(()) }).await.unwrap();
        sleep(secs(1)).await;
        Breaker::named("below").force_open();
    };
    let (_, _, held, ()) = join!(biased; call(20, Ok(())), call(20, Ok(())), ends(policy.run(|| async { Ok(()) })), meddle);
    assert_eq!(held, (Some(ErrorKind::BreakerOpen), 10_000));
}

#[tokio::test(start_paused = true)]
async fn a_stop_ends_the_wait_for_a_probe() {
    let _env = test_util::isolate();
    open().await;
    sleep(ms(100)).await;
    let held = ends(once().run(|| async { Ok(()) }).stop_on(sleep(ms(10))));
    assert_eq!(join!(biased; call(400, Ok(())), held).1, (Some(ErrorKind::Stopped), 10));
}

#[tokio::test(start_paused = true)]
async fn a_call_with_no_time_left_keeps_no_permit() {
    #[resilient(retries = 0, breaker = "below", bulkhead = "db", total_timeout = ms(left))]
    async fn late(left: u64) -> Result<(), Fault> {
        Ok(())
    }
    let (_env, db) = (test_util::isolate(), Policy::new().retries(0).bulkhead("db"));
    Config::new().bulkhead("db", BulkheadConfig::new().max_latency(ms(200))).install().unwrap();
    limit().await;
    let pool = tokio::sync::Semaphore::new(4);
    let query = || async {
        let _connection = pool.acquire().await;
        sleep(ms(40)).await;
        Ok::<_, Fault>(())
    };
    let overload = join_all((0..400).map(async |number| {
        sleep(ms(number * 3)).await;
        db.run(query).await
    }));
    let (_, refused) = join!(overload, async {
        sleep(ms(700)).await;
        [late(0).await, late(0).await].map(|result| result.is_err())
    });
    assert_eq!((refused, ends(call(10, Ok(()))).await), ([true; 2], (None, 10)));
}
