//! Closed, limited and open.

use std::cell::Cell;

use futures::future::join_all;
use metrics_exporter_prometheus::PrometheusBuilder;
use resilience_core::BreakerState::{Closed, Limited, Open};
use resilience_core::{
    ErrorKind, GiveUpReason, Policy, attempt, publish_metrics, snapshot, test_util,
};
use resilience_tests::{give_ups, transitions};
use tokio::join;
use tokio::time::Instant;

use super::*;

async fn admitted_of(calls: usize) -> usize {
    join_all((0..calls).map(|_| call(10, Ok(())))).await.into_iter().flatten().count()
}

/// How a call ends, and after how many milliseconds.
async fn timed(call: impl Future<Output = Result<(), Fault>>) -> (Option<ErrorKind>, u128) {
    let start = Instant::now();
    (call.await.err().and_then(|fault| fault.kind()), start.elapsed().as_millis())
}

const REFUSED: Option<ErrorKind> = Some(ErrorKind::BreakerOpen);

#[tokio::test(start_paused = true)]
async fn an_outage_is_probed_ten_times_a_second_and_one_success_ends_it() {
    let env = test_util::isolate();
    open().await;
    let mut probes = 0;
    for _ in 0..2_000 {
        sleep(ms(1)).await;
        let (kind, took) = timed(call(0, Err(Fault::Down))).await;
        assert_eq!(took, 0);
        probes += usize::from(kind.is_none());
    }
    assert_eq!(probes, 20);
    sleep(ms(100)).await;
    call(10, Ok(())).await.unwrap();
    assert_eq!((admitted_of(500).await, transitions(&env)), (500, vec![Open, Closed]));
}

#[tokio::test(start_paused = true)]
async fn a_loop_opens_it_only_under_no_delays() {
    for (no_delays, expected) in [(false, Closed), (true, Open)] {
        let env = test_util::isolate();
        if no_delays {
            env.no_delays();
        }
        for _ in 0..20 {
            call(0, Err(Fault::Down)).await.unwrap_err();
        }
        assert_eq!(state(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_waits_for_the_probe_and_shares_its_fate() {
    for (hangs, quiet, probe, others) in [
        (false, 100, (90, Ok(())), (None, 90 + 10)),
        (true, 100, (15, Ok(())), (None, 15 + 10)),
        (true, 100, (5, Err(Fault::Down)), (REFUSED, 5)),
        (true, 100, (600, Ok(())), (REFUSED, 20)),
    ] {
        let _env = test_util::isolate();
        call(10, Ok(())).await.unwrap();
        while hangs && state() != Open {
            call(600, Ok(())).await.unwrap_err();
        }
        open().await;
        sleep(ms(quiet)).await;
        let burst = join_all((0..20).map(|_| timed(call(10, Ok(())))));
        assert_eq!(join!(biased; call(probe.0, probe.1), burst).1, [others; 20]);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_quiet_spell_five_calls_decide_for_a_burst() {
    for (doomed, rest) in [(4, (None, 200 + 10)), (5, (REFUSED, 5))] {
        let _env = test_util::isolate();
        call(10, Ok(())).await.unwrap();
        while state() != Open {
            call(600, Ok(())).await.unwrap_err();
        }
        sleep(secs(2)).await;
        let probe = |n| if n < doomed { call(5, Err(Fault::Down)) } else { call(200, Ok(())) };
        let burst = join_all((0..20).map(|_| timed(call(10, Ok(())))));
        assert_eq!(join!(biased; join_all((0..5).map(probe)), burst).1, [rest; 20]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_timeouts_after_slow_successes_start_a_limit() {
    for (latency, hangs, expected) in [(450, 12, Limited), (10, 12, Closed), (450, 0, Closed)] {
        let _env = test_util::isolate();
        for millis in [[10; 20].as_slice(), &[latency; 5], &vec![600; hangs]].concat() {
            let _ = call(millis, Ok(())).await;
            if state() == Limited {
                break;
            }
        }
        assert_eq!(state(), expected, "{latency} {hangs}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_is_served_as_the_limit_grows_which_then_lifts() {
    let _env = test_util::isolate();
    limit().await;
    assert_eq!(admitted_of(1_000).await, 1_000);
    sleep(secs(3)).await;
    assert_eq!(state(), Closed);
}

#[resilient(retries = 0, breaker = "below")]
async fn stream(checkpoint: bool) -> Result<(), Fault> {
    if checkpoint {
        attempt::checkpoint();
    }
    std::future::pending().await
}

/// Runs `then` while streams hold every place.
async fn beside_streams<T>(checkpoint: bool, then: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        _ = async { join!(stream(checkpoint), stream(checkpoint)) } => unreachable!(),
        result = then => result,
    }
}

#[tokio::test(start_paused = true)]
async fn the_wait_in_line_is_bounded_by_what_the_call_could_have_taken() {
    let policy = |retries, timeout: Option<u64>| {
        let policy = Policy::new().breaker("below").retries(retries);
        timeout.map_or(policy.clone(), |millis| policy.timeout(ms(millis)))
    };
    for (policy, waits) in [
        (policy(0, Some(500)), 500..=500),
        (policy(1, Some(500)), 1_000..=1_000),
        (policy(9, Some(500)), 2_000..=2_000),
        (policy(9, Some(2_500)), 2_500..=2_500),
        (policy(9, None), 1_000..=1_000),
        // It keeps time for the attempt itself.
        (policy(9, None).total_timeout(ms(700)), 300..=690),
    ] {
        let _env = test_util::isolate();
        limit().await;
        let (kind, waited) =
            beside_streams(false, timed(policy.run(|| async { Ok(()) }).into_future())).await;
        assert!(
            kind == REFUSED && waits.contains(&waited),
            "{policy:?}: {kind:?} after {waited}ms"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_timeout_starts_after_the_wait() {
    let _env = test_util::isolate();
    limit().await;
    let ends = join_all((0..3).map(|_| timed(call(400, Ok(()))))).await;
    assert!(ends[2].0.is_none() && ends[2].1 >= 800, "{ends:?}");
}

#[tokio::test(start_paused = true)]
async fn a_line_that_never_empties_refuses_quickly() {
    let _env = test_util::isolate();
    limit().await;
    let arrivals = (0..200).map(async |number| {
        sleep(ms(number * 10)).await;
        timed(call(10, Ok(()))).await
    });
    let ends = beside_streams(false, join_all(arrivals)).await;
    assert_eq!((ends[0], ends[199]), ((REFUSED, 500), (REFUSED, 50)));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_tells_the_two_states_apart() {
    let _env = test_util::isolate();
    limit().await;
    let limited = beside_streams(false, call(1, Ok(()))).await.unwrap_err();
    Breaker::named("below").reset();
    open().await;
    let open = call(0, Ok(())).await.unwrap_err();
    assert_eq!([limited.kind(), open.kind()], [REFUSED; 2]);
    assert!(limited.to_string().ends_with("\"below\" is at its limit of attempts at once"));
    assert!(open.to_string().ends_with("\"below\" is open"));
}

#[tokio::test(start_paused = true)]
async fn after_a_run_of_timeouts_no_new_call_retries_until_a_success() {
    #[resilient(retries = 5, timeout = "100ms", breaker = "below")]
    async fn hang(attempts: &Cell<u32>) -> Result<(), Fault> {
        attempts.update(|count| count + 1);
        std::future::pending().await
    }
    let (env, attempts) = (test_util::isolate(), Cell::new(0));
    let attempts_of_one = async || hang(&attempts).await.map_err(|_| attempts.take());
    assert_eq!([attempts_of_one().await, attempts_of_one().await], [Err(6), Err(1)]);
    assert_eq!(give_ups(&env).last(), Some(&GiveUpReason::BreakerOpen));
    call(1, Ok(())).await.unwrap();
    assert_eq!(attempts_of_one().await, Err(6));
}

#[tokio::test(start_paused = true)]
async fn a_burst_that_meets_a_short_hang_is_retried() {
    #[resilient(retries = 3, timeout = "500ms", breaker = "below")]
    async fn hangs_until(end: Instant) -> Result<(), Fault> {
        if Instant::now() < end { std::future::pending().await } else { Ok(()) }
    }
    let (_env, end) = (test_util::isolate(), Instant::now() + ms(400));
    assert_eq!(
        join_all((0..300).map(|_| hangs_until(end))).await.into_iter().flatten().count(),
        300
    );
}

#[tokio::test(start_paused = true)]
async fn nested_calls_share_a_permit_and_checkpoints_and_drops_free_it() {
    #[resilient(retries = 0, breaker = "below")]
    async fn fan_out() -> Result<(), Fault> {
        join_all((0..10).map(|_| call(10, Ok(())))).await.into_iter().collect()
    }
    for (checkpoint, beside) in [(true, None), (false, REFUSED)] {
        let _env = test_util::isolate();
        limit().await;
        assert_eq!(beside_streams(checkpoint, timed(call(10, Ok(())))).await.0, beside);
        assert_eq!(timed(fan_out()).await, (None, 10));
    }
}

#[tokio::test(start_paused = true)]
async fn each_key_has_its_own_and_manual_control_reaches_it() {
    #[resilient(retries = 0, breaker = "below", per = host)]
    async fn fetch(host: &str) -> Result<(), Fault> {
        if host == "dead" { Err(Fault::Down) } else { Ok(()) }
    }
    let env = test_util::isolate();
    env.no_delays();
    let reached = join_all((0..30).map(|_| fetch("dead"))).await;
    assert_eq!(reached.iter().filter(|result| **result == Err(Fault::Down)).count(), 20);
    assert_eq!(fetch("alive").await, Ok(()));
    Breaker::named("below").force_closed();
    assert_eq!(join_all((0..30).map(|_| fetch("dead"))).await, vec![Err(Fault::Down); 30]);
    Breaker::named("below").force_open();
    sleep(secs(60)).await;
    assert_eq!(fetch("alive").await.unwrap_err().kind(), Some(ErrorKind::BreakerOpen));
}

#[tokio::test(start_paused = true)]
async fn the_limit_shows_in_the_snapshot_and_the_metrics() {
    let (_env, recorder) = (test_util::isolate(), PrometheusBuilder::new().build_recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    limit().await;
    let shown = snapshot().breaker("below").unwrap().clone();
    let limit = shown.limit.unwrap();
    assert!(shown.adaptive && (1.0..2.0).contains(&limit));
    assert!(snapshot().to_string().contains(&format!("limited to {limit:.1}")));
    publish_metrics();
    let page = recorder.handle().render();
    assert!(
        page.contains(&format!("resilience_breaker_limit{{breaker=\"below\"}} {limit}\n")),
        "{page}"
    );
    assert!(page.contains("resilience_breaker_state{breaker=\"below\",state=\"limited\"} 1\n"));
}

#[tokio::test(start_paused = true)]
async fn a_burst_on_a_flaky_dependency_is_no_outage() {
    for (answers_in, failure) in [(10, (600, Ok(()))), (400, (10, Err(Fault::Down)))] {
        let _env = test_util::isolate();
        let one = |number| {
            if number % 10 == 5 {
                call(failure.0, failure.1.clone())
            } else {
                call(answers_in, Ok(()))
            }
        };
        assert_eq!(join_all((0..300).map(one)).await.into_iter().flatten().count(), 270);
        assert_eq!((state(), admitted_of(300).await), (Closed, 300));
    }
}

#[tokio::test(start_paused = true)]
async fn streams_that_never_end_do_not_keep_the_others_out() {
    #[resilient(retries = "unlimited", breaker = "below")]
    async fn stream(connected: &std::cell::Cell<u32>) -> Result<(), Fault> {
        connected.update(|count| count + 1);
        std::future::pending().await
    }
    let (_env, connected) = (test_util::isolate(), Default::default());
    limit().await;
    tokio::time::timeout(secs(35), join_all((0..100).map(|_| stream(&connected))))
        .await
        .unwrap_err();
    assert_eq!(connected.get(), 100);
}

#[tokio::test(start_paused = true)]
async fn with_no_timeout_only_a_growing_delay_starts_a_limit() {
    #[resilient(retries = 0, breaker = "below")]
    async fn untimed(millis: u64) -> Result<(), Fault> {
        sleep(ms(millis)).await;
        Ok(())
    }
    for (growth, limited) in [(0, false), (200, true)] {
        let env = test_util::isolate();
        for millis in [10; 60].into_iter().chain((0..30).map(|step| 1_200 + step * growth)) {
            untimed(millis).await.unwrap();
        }
        assert_eq!(transitions(&env).contains(&Limited), limited);
    }
}
