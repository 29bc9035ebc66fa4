//! A rate limit with the other options.

use resilience_core::{Breaker, BulkheadConfig, attempt};
use resilience_tests::Script;

use crate::rate_limits::*;

#[tokio::test(start_paused = true)]
async fn retries_pay_on_whichever_endpoint() {
    #[resilient(rate_limit = "api", endpoints = ["a", "b"], breaker = "api", backoff = "none")]
    async fn call(script: &Script, log: &Log) -> Result<(), Fault> {
        log.note(attempt::number() as usize);
        script.call()
    }
    let (_env, log) = limited(per_second(1));
    call(&Script::failing(2), &log).await.unwrap();
    assert_eq!((log.ids(), log.millis()), (vec![1, 2, 3], vec![0, 1_000, 2_000]));
}

#[tokio::test(start_paused = true)]
async fn each_key_has_its_own_limit_and_follows_a_new_config() {
    #[resilient(rate_limit = "api", per = host)]
    async fn fetch(log: &Log, host: &str) -> Result<(), Fault> {
        log.note(0);
        Ok(())
    }
    let (_env, log) = limited(per_second(1));
    futures::future::join_all(["a", "a", "b", "b"].map(|host| fetch(&log, host))).await;
    install(per_second(10).max_keys(3));
    for host in ["a", "c", "d", "e"] {
        fetch(&log, host).await.unwrap();
    }
    assert_eq!(log.millis(), [0, 0, 1_000, 1_000, 1_100, 1_100, 1_100, 1_100]);
    assert_eq!(status().keys, 3);
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_refuses_before_the_wait_or_after_it_and_wastes_nothing() {
    let (_env, log) = limited(per_second(1));
    let (breaker, policy) = (Breaker::named("b"), Policy::new().rate_limit("api").breaker("b"));
    let guarded = async || policy.run(|| async { Ok::<_, Fault>(()) }).await.unwrap_err().kind();
    send(&log, 0).await.unwrap();
    let opens = async {
        sleep(ms(10)).await;
        breaker.force_open();
        assert_eq!((guarded().await, log.start.elapsed()), (Some(ErrorKind::BreakerOpen), ms(10)));
        send(&log, 1).await.unwrap();
    };
    assert_eq!(tokio::join!(guarded(), opens).0, Some(ErrorKind::BreakerOpen));
    assert_eq!(log.millis(), [0, 1_000]);
}

#[tokio::test(start_paused = true)]
async fn a_waiter_holds_no_slot_and_a_full_bulkhead_wastes_nothing() {
    let (_env, log) = limited(per_second(1));
    Config::new().bulkhead("one", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    let policy = Policy::new().rate_limit("api").bulkhead("one");
    let work = async |time| {
        let body = || async {
            sleep(time).await;
            Ok::<_, Fault>(())
        };
        policy.run(body).await.err().and_then(|fault| fault.kind())
    };
    let calls = futures::join!(work(ms(500)), work(secs(5)), work(ms(1)), send(&log, 0));
    assert_eq!(calls, (None, None, Some(ErrorKind::BulkheadFull), Ok(())));
    assert_eq!(log.millis(), [2_000]);
}

/// The first `slow` of 50 calls take `time`, and the rest none.
async fn behind(bulkhead: BulkheadConfig, slow: usize, time: Duration) -> (Log, usize) {
    let (_env, log) = limited(per_second(10));
    Config::new().bulkhead("few", bulkhead).install().unwrap();
    let policy = Policy::new().rate_limit("api").bulkhead("few");
    let calls = (0..50).map(async |id| {
        let body = || async {
            log.note(id);
            sleep(if id < slow { time } else { ms(0) }).await;
            Ok::<_, Fault>(())
        };
        policy.run(body).await
    });
    let refused = futures::future::join_all(calls).await.into_iter().filter(Result::is_err).count();
    (log, refused)
}

#[tokio::test(start_paused = true)]
async fn a_bulkhead_that_is_full_for_a_moment_does_not_empty_the_line() {
    assert_eq!(behind(BulkheadConfig::new().max_concurrent(2), 2, ms(250)).await.1, 2);
}

#[tokio::test(start_paused = true)]
async fn attempts_leave_a_bulkheads_queue_at_the_rate() {
    let queueing = BulkheadConfig::new().max_concurrent(1).max_waiting(100);
    let (log, refused) = behind(queueing, 1, secs(10)).await;
    // A limit may run 2ms ahead.
    let expected: Vec<_> =
        [0, 10_000].into_iter().chain((10_098..).step_by(100)).take(50).collect();
    assert_eq!((log.millis(), refused), (expected, 0));
}

#[tokio::test(start_paused = true)]
async fn a_stopped_call_makes_its_first_attempt_if_its_turn_is_near() {
    #[resilient(rate_limit = "api", stop_on = async {})]
    async fn stopped(log: &Log) -> Result<(), Fault> {
        log.note(0);
        Ok(())
    }
    let (_env, log) = limited(per_second(10));
    let results = futures::future::join_all([(); 4].map(|()| stopped(&log))).await;
    assert_eq!(results[3].as_ref().unwrap_err().kind(), Some(ErrorKind::Stopped));
    assert_eq!(log.millis(), [0, 100, 200]);
}

#[tokio::test(start_paused = true)]
async fn stop_on_ends_the_wait_and_leaves_the_line_before_the_fallback() {
    #[resilient(rate_limit = "api", retries = 0, stop_on = sleep(ms(300)), fallback = async |error, _| {
        assert_eq!(status().waiting, 0);
        Err(error)
    })]
    async fn stoppable() -> Result<(), Fault> {
        Ok(())
    }
    let (_env, log) = limited(per_second(1));
    stoppable().await.unwrap();
    assert_eq!(stoppable().await.unwrap_err().kind(), Some(ErrorKind::Stopped));
    assert_eq!(log.start.elapsed(), ms(300));
}

#[test]
fn blocking_threads_share_a_limit() {
    #[resilient(blocking, rate_limit = "threads")]
    fn call() -> Result<std::time::Instant, Fault> {
        Ok(std::time::Instant::now())
    }
    let start = std::time::Instant::now();
    Config::new().rate_limit("threads", per_second(100)).install().unwrap();
    let threads: Vec<_> = (0..6).map(|_| std::thread::spawn(call)).collect();
    let mut times: Vec<_> = threads.into_iter().map(|one| one.join().unwrap().unwrap()).collect();
    times.sort();
    assert!((0..).zip(times).all(|(turn, time)| time - start >= ms(10) * turn));
}

#[tokio::test(start_paused = true)]
async fn a_breaker_spares_a_call_the_wait_and_one_that_opens_later_takes_it_out_of_line() {
    #[resilient(rate_limit = "api", breaker = "api", fallback = async |_, _| Ok(status().waiting))]
    async fn waiting_at_the_end() -> Result<u32, Fault> {
        Ok(u32::MAX)
    }
    let (_env, log) = limited(per_second(1));
    send(&log, 0).await.unwrap();
    Breaker::named("api").force_open();
    assert_eq!((waiting_at_the_end().await, log.start.elapsed()), (Ok(0), secs(0)));

    Breaker::named("api").reset();
    let (waiting, ()) = tokio::join!(biased; waiting_at_the_end(), async {
        Breaker::named("api").force_open();
    });
    assert_eq!((waiting, log.start.elapsed()), (Ok(0), secs(1)));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_queues_for_a_slot_pays_once() {
    #[resilient(rate_limit = "api", bulkhead = "one")]
    async fn queued(log: &Log) -> Result<(), Fault> {
        log.note(0);
        sleep(ms(100)).await;
        Ok(())
    }
    let (_env, log) = limited(per_second(1).burst(2));
    let one = BulkheadConfig::new().max_concurrent(1).max_waiting(1);
    Config::new().bulkhead("one", one).install().unwrap();
    assert_eq!(tokio::join!(queued(&log), queued(&log)), (Ok(()), Ok(())));
    assert_eq!(log.millis(), [0, 100]);
}
