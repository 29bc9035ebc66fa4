//! A server's refusal for quota.

use resilience_core::{
    Breaker, BreakerConfig, BreakerState, BulkheadConfig, Event, Transient, attempt,
};

use crate::rate_limits::*;

#[derive(Debug, thiserror::Error, Transient)]
enum Api {
    #[error("slow down")]
    #[transient(delegate)]
    Status(resilience_core::http::StatusError),
    #[error("no hint")]
    #[transient(over_quota)]
    Unhinted,
    #[error("other")]
    #[transient(delegate)]
    Other(Fault),
    #[error(transparent)]
    Limit(#[from] resilience_core::Error),
}

fn used_up(wait: Duration) -> Api {
    Api::Status(resilience_tests::used_up(wait))
}

#[resilient(rate_limit = "api", breaker = "api", retries = 0, max_retry_after = "20s")]
async fn fail(error: fn() -> Api) -> Result<(), Api> {
    Err(error())
}

fn touchy_breaker() -> Breaker {
    Config::new().breaker("api", BreakerConfig::new().consecutive_failures(1)).install().unwrap();
    Breaker::named("api")
}

#[tokio::test(start_paused = true)]
async fn with_the_rate_too_high_nobody_sends_during_a_pause_and_the_breaker_stays_closed() {
    /// The server takes 50 in each second of the clock.
    #[resilient(rate_limit = "api", breaker = "api")]
    async fn request(log: &Log) -> Result<(), Api> {
        log.note(0);
        let now = log.start.elapsed();
        let used = log.times().iter().filter(|time| time.as_secs() == now.as_secs()).count();
        if used > 50 { Err(used_up(secs(now.as_secs() + 1) - now)) } else { Ok(()) }
    }
    let ((_env, log), breaker) = (limited(per_second(200)), touchy_breaker());
    let results = futures::future::join_all((0..500).map(|_| request(&log))).await;
    assert!(results.iter().all(Result::is_ok));
    let times = log.times();
    let by_second = times.chunk_by(|a, b| a.as_secs() == b.as_secs()).map(<[_]>::len);
    assert_eq!(by_second.max(), Some(51));
    assert_eq!(breaker.state(), BreakerState::Closed);
    assert_eq!(times.len() as u64, 500 + status().pauses);
}

/// The calls that a pause holds back leave it at the configured rate, which draws the next.
#[tokio::test(start_paused = true)]
async fn with_the_rate_too_high_one_stray_pause_does_not_lead_to_endless_others() {
    /// The server takes one every 20ms, and lets a client run five ahead.
    #[resilient(rate_limit = "api")]
    async fn request(spent_until: &Mutex<Instant>) -> Result<(), Api> {
        let (mut spent_until, now) = (spent_until.lock().unwrap(), Instant::now());
        if *spent_until > now + ms(100) {
            return Err(used_up(secs(1)));
        }
        *spent_until = now.max(*spent_until) + ms(20);
        Ok(())
    }
    for (config, gap) in [(per_second(100), ms(10)), (RateLimitConfig::new(), ms(0))] {
        let (_env, log) = limited(config);
        fail(|| used_up(secs(1))).await.unwrap_err();
        let server = Mutex::new(Instant::now());
        let calls = (0..2_400).map(async |number| {
            sleep(ms(25) * number).await;
            tokio::time::timeout(secs(2), request(&server)).await.is_ok_and(|sent| sent.is_ok())
        });
        let served = futures::future::join_all(calls).await.into_iter().filter(|ok| *ok).count();
        assert!(served > 2_300, "{served} served, with {} pauses", status().pauses);

        sleep(secs(120)).await;
        kinds(log.spawn(0..2)).await;
        assert_eq!(log.times()[1] - log.times()[0], gap);
    }
}

/// A pause of 10ms that starts this long after the last one, and the rate that it leaves.
async fn rate_after_a_pause(after: Duration) -> Option<f64> {
    sleep(after).await;
    fail(|| used_up(ms(10))).await.unwrap_err();
    sleep(ms(10)).await;
    rate_now()
}

fn rate_now() -> Option<f64> {
    status().slowed_to.map(|rate| (rate * 10.0).round() / 10.0)
}

#[tokio::test(start_paused = true)]
async fn only_a_pause_within_ten_seconds_or_during_a_slowdown_slows_it() {
    let _limited = limited(per_second(100));
    for (after, rate) in [(0, None), (10_000, None), (9_999, Some(71.4)), (11_000, Some(63.7))] {
        assert_eq!(rate_after_a_pause(ms(after)).await, rate, "after {after}ms");
    }
    assert!(snapshot().to_string().contains("100/s, slowed to 63.7"));
}

#[tokio::test(start_paused = true)]
async fn the_deepest_slowdown_is_undone_with_care_at_first_and_within_35_seconds() {
    let _limited = limited(per_second(3_200));
    for _ in 0..20 {
        rate_after_a_pause(ms(10)).await;
    }
    for (wait, rate) in [(0, Some(100.0)), (25, Some(165.7)), (8, Some(2874.5)), (1, None)] {
        sleep(secs(wait)).await;
        assert_eq!(rate_now(), rate, "{wait}s later");
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_rate_a_slowdown_starts_from_that_of_the_callers_and_ends() {
    let (_env, log) = limited(RateLimitConfig::new());
    assert_eq!(rate_after_a_pause(ms(0)).await, None);
    kinds(log.spawn(0..139)).await;
    // That makes 140 attempts in a second.
    assert_eq!(rate_after_a_pause(ms(990)).await, Some(100.0));
    sleep(secs(59)).await;
    assert!(rate_now().is_some());
    sleep(secs(1)).await;
    assert_eq!(rate_now(), None);
}

#[tokio::test(start_paused = true)]
async fn a_new_rate_keeps_the_pause() {
    let (_env, log) = limited(per_second(100));
    fail(|| used_up(secs(5))).await.unwrap_err();
    install(per_second(10));
    kinds(log.spawn(0..2)).await;
    assert_eq!(log.millis(), [5_000, 5_100]);
}

#[tokio::test(start_paused = true)]
async fn no_delays_skips_a_pause() {
    let (env, _) = limited(per_second(100));
    env.no_delays();
    fail(|| used_up(secs(5))).await.unwrap_err();
    assert_eq!((status().pauses, status().paused_for), (0, None));
}

#[tokio::test(start_paused = true)]
async fn a_hint_of_zero_is_none() {
    let ((_env, _), breaker) = (limited(per_second(10)), touchy_breaker());
    fail(|| used_up(ms(0))).await.unwrap_err();
    assert_eq!((breaker.state(), status().pauses), (BreakerState::Open, 0));
}

#[tokio::test(start_paused = true)]
async fn a_pause_is_capped_reported_and_left_without_a_burst() {
    let (env, log) = limited(per_second(10).burst(5));
    fail(|| used_up(Duration::MAX)).await.unwrap_err();
    assert_eq!(status().paused_for, Some(secs(20)));
    kinds(log.spawn(0..3)).await;
    assert_eq!(log.millis(), [20_000, 20_100, 20_200]);
    let Event::RateLimitPaused { rate_limit, key, wait, .. } = &env.events()[0] else { panic!() };
    assert_eq!((rate_limit.as_str(), key, *wait), ("api", &None, secs(20)));
}

#[tokio::test(start_paused = true)]
async fn other_hints_and_refusals_without_one_pause_nobody_and_count_as_failures() {
    for error in [|| Api::Other(Fault::Busy(secs(5))), || Api::Unhinted] {
        let (_env, breaker) = (limited(per_second(10)), touchy_breaker());
        fail(error).await.unwrap_err();
        assert_eq!((status().pauses, breaker.state()), (0, BreakerState::Open));
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_rate_limit_the_refusal_is_still_a_failure() {
    let (_env, breaker) = (test_util::isolate(), touchy_breaker());
    let policy = Policy::new().retries(0).breaker("api");
    policy.run(|| async { Err::<(), _>(used_up(secs(1))) }).await.unwrap_err();
    assert_eq!(breaker.state(), BreakerState::Open);
}

#[tokio::test(start_paused = true)]
async fn a_name_with_no_rate_pauses_on_a_hint_from_the_body() {
    let (_env, log) = limited(RateLimitConfig::new());
    let hinted = || {
        attempt::retry_after(secs(3));
        Api::Unhinted
    };
    for _ in 0..3 {
        fail(hinted).await.unwrap_err();
    }
    kinds(log.spawn(0..2)).await;
    assert_eq!(log.millis(), [3_000, 3_000]);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_in_a_bulkheads_queue_waits_out_a_pause_too() {
    #[resilient(rate_limit = "api", bulkhead = "one", retries = 0, name = "queued")]
    async fn queued(log: &Log, id: usize) -> Result<(), Api> {
        log.note(id);
        sleep(ms(500)).await;
        if id == 0 { Err(used_up(secs(2))) } else { Ok(()) }
    }
    let (_env, log) = limited(per_second(10));
    let one = BulkheadConfig::new().max_concurrent(1).max_waiting(5);
    Config::new().bulkhead("one", one).install().unwrap();
    let free_slots = async {
        sleep(secs(1)).await;
        snapshot().bulkhead("one").unwrap().available
    };
    let (_, second, free_slots) = tokio::join!(queued(&log, 0), queued(&log, 1), free_slots);
    assert_eq!((second.ok(), free_slots), (Some(()), 1));
    assert_eq!(log.millis(), [0, 2_500]);
    assert_eq!(snapshot().function("queued").unwrap().attempts, 2);
}

#[test]
fn the_mark_survives_wrappers() {
    #[derive(Transient)]
    #[transient(delegate)]
    struct Outer(Box<Api>);

    let refusal = || used_up(secs(1));
    let boxed: Box<dyn std::error::Error + Send + Sync> = refusal().into();
    assert!(boxed.is_over_quota());
    assert!(Outer(Box::new(refusal())).is_over_quota());
    assert!(anyhow::Error::new(refusal()).context("while asking").is_over_quota());
    assert!(!Outer(Box::new(Api::Other(Fault::Down))).is_over_quota());
}

#[test]
fn resource_exhausted_is_a_refusal_for_quota_only_with_a_hint() {
    let mut status = tonic::Status::resource_exhausted("");
    assert!(!status.is_over_quota());
    status.metadata_mut().insert("grpc-retry-pushback-ms", "500".parse().unwrap());
    assert!(status.is_over_quota());
}
