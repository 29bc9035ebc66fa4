//! Percentiles, and what they say about a timeout.

use std::time::Duration;

use resilience_core::snapshot::{LatencySnapshot, TimeoutAdvice};
use resilience_core::{Config, Policy, resilient, snapshot, test_util};
use resilience_tests::{Fault, ms, secs};
use tokio::time::sleep;

use crate::page::{Page, recorder};

#[resilient(name = "lookup", retries = 0, policy = "lookup")]
async fn lookup(takes: Duration, result: Result<(), Fault>) -> Result<(), Fault> {
    sleep(takes).await;
    result
}

fn install(policy: Policy) {
    Config::new().track_latency(true).policy("lookup", policy).install().unwrap();
}

fn limit(timeout: Duration) -> Policy {
    Policy::new().timeout(timeout)
}

async fn run(calls: u32, takes: Duration) {
    for _ in 0..calls {
        let _ = lookup(takes, Ok(())).await;
    }
}

fn latency() -> LatencySnapshot {
    snapshot().function("lookup").unwrap().latency.clone().unwrap()
}

#[track_caller]
fn assert_near(found: Option<Duration>, expected: Duration) {
    assert!(found.unwrap().abs_diff(expected) <= expected / 100, "{found:?} for {expected:?}");
}

#[tokio::test(start_paused = true)]
async fn tracking_is_opt_in() {
    let _env = test_util::isolate();
    run(5, ms(10)).await;
    assert_eq!(snapshot().function("lookup").unwrap().latency, None);
    install(Policy::new());
    assert_eq!((latency().answered, latency().p50), (0, None));
}

#[tokio::test(start_paused = true)]
async fn a_hundred_attempts_earn_a_suggestion() {
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    install(limit(secs(5)));
    for n in 1..100 {
        run(1, ms(10 * n)).await;
    }
    assert_eq!(latency().advice, TimeoutAdvice::TooFewAttempts);
    assert!(snapshot().to_string().contains("none yet: only 99 attempts"));
    run(1, secs(1)).await;
    let LatencySnapshot { p50, p99, advice, .. } = latency();
    assert_near(p50, ms(500));
    assert_near(p99, ms(990));
    let TimeoutAdvice::Suggested(suggested) = advice else { panic!("{advice:?}") };
    assert_near(Some(suggested), ms(1_485));
    let [p50, p99, suggested] = [p50.unwrap(), p99.unwrap(), suggested].map(|t| t.as_secs_f64());
    assert_eq!(serde_json::to_value(latency()).unwrap()["advice"]["suggested_seconds"], suggested);
    Page::render(&recorder.handle()).assert_has(&format!(
        r#"latency_p50_seconds{{function="lookup"}} {p50}
        latency_p99_seconds{{function="lookup"}} {p99}
        suggested_timeout_seconds{{function="lookup"}} {suggested}"#
    ));
}

#[tokio::test(start_paused = true)]
async fn timeouts_that_hide_the_p99_get_no_number() {
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    install(limit(ms(100)));
    run(99, ms(20)).await;
    run(1, secs(1)).await;
    assert!(matches!(latency().advice, TimeoutAdvice::Suggested(_)), "1% hides nothing");
    Page::render(&recorder.handle());
    run(1, secs(1)).await;
    assert_eq!((latency().p99, latency().advice), (None, TimeoutAdvice::TimeoutTooShort));
    assert_near(latency().p50, ms(20));
    assert!(snapshot().to_string().contains("too short: 2 of 101 attempts timed out"));
    Page::render(&recorder.handle())
        .assert_has(r#"suggested_timeout_seconds{function="lookup"} NaN"#);
}

#[tokio::test(start_paused = true)]
async fn a_rejection_is_an_answer_but_a_failure_is_not() {
    let _env = test_util::isolate();
    install(Policy::new());
    lookup(ms(1), Err(Fault::Down)).await.unwrap_err();
    lookup(ms(40), Err(Fault::Rejected)).await.unwrap_err();
    assert_eq!(latency().answered, 1);
    assert_near(latency().p50, ms(40));
}

#[tokio::test(start_paused = true)]
async fn an_old_outage_is_forgotten() {
    let _env = test_util::isolate();
    install(limit(ms(100)));
    run(500, secs(1)).await;
    run(19_500, ms(10)).await;
    assert_eq!(latency().advice, TimeoutAdvice::TimeoutTooShort);
    run(1, ms(10)).await;
    assert_eq!((latency().answered, latency().timed_out), (10_001, 0));
    assert_near(latency().p99, ms(10));
}

#[tokio::test(start_paused = true)]
async fn only_a_new_timeout_starts_the_samples_afresh() {
    let _env = test_util::isolate();
    install(limit(ms(100)));
    run(10, ms(200)).await;
    install(limit(ms(100)).base_delay(ms(5)));
    assert_eq!(latency().timed_out, 10);
    install(limit(ms(300)));
    run(3, ms(200)).await;
    assert_eq!((latency().answered, latency().timed_out), (3, 0));
    assert_eq!(snapshot().function("lookup").unwrap().timeouts, 10);
}
