//! Callers' deadlines must neither hide a dead dependency nor open a healthy one's breaker.

use std::convert::Infallible;
use std::time::Duration;

use futures::future::join_all;
use resilience_core::BreakerState::{Closed, Open};
use resilience_core::tower::ServerLayer;
use resilience_core::{BulkheadConfig, Config, Policy, Transient, attempt, snapshot, test_util};
use resilience_tests::{ms, secs};
use tokio::time::{sleep, timeout};
use tower::{Layer, ServiceExt, service_fn};

use crate::edges::state;

#[derive(Debug, thiserror::Error, Transient)]
#[error("failed")]
#[transient]
enum Failure {
    GatewayTimeout,
    BadGateway,
    Limit(#[from] resilience_core::Error),
}

#[derive(Clone, Copy)]
enum Below {
    Answers(Duration),
    /// A proxy that gives up 20ms before the deadline that it is told.
    Proxied(Duration, fn() -> Failure),
    Fails(Duration, fn() -> Failure),
}

const HANGS: Below = Below::Answers(secs(3_600));

async fn ask(below: Below) -> Result<(), Failure> {
    match below {
        Below::Answers(latency) => sleep(latency).await,
        Below::Proxied(latency, error) => {
            let patience = attempt::remaining().unwrap().saturating_sub(ms(20));
            timeout(patience, sleep(latency)).await.map_err(|_| error())?;
        }
        Below::Fails(latency, error) => {
            sleep(latency).await;
            return Err(error());
        }
    }
    Ok(())
}

fn guarded() -> Policy {
    Policy::new().retries(0).breaker("below")
}

async fn request(deadline: Option<u64>, handler: impl AsyncFn() -> Result<(), Failure>) {
    let service = service_fn(|_| async {
        let _ = handler().await;
        Ok::<_, Infallible>(http::Response::new(()))
    });
    let mut request = http::Request::new(());
    if let Some(millis) = deadline {
        request.headers_mut().insert("x-request-timeout-ms", millis.into());
    }
    ServerLayer::new().layer(service).oneshot(request).await.unwrap();
}

async fn requests(count: usize, deadline: Option<u64>, policy: &Policy, below: Below) {
    for _ in 0..count {
        request(deadline, async || policy.run(|| ask(below)).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_hang_counts_when_callers_leave_most_of_the_timeout() {
    for below in [HANGS, Below::Proxied(secs(3_600), || Failure::GatewayTimeout)] {
        let _env = test_util::isolate();
        let policy = guarded().timeout(ms(300));
        // Those of the first two seconds do not count.
        requests(27, Some(250), &policy, below).await;
        assert_eq!(state("below"), Closed);
        requests(2, Some(250), &policy, below).await;
        assert_eq!(state("below"), Open);
    }
}

#[tokio::test(start_paused = true)]
async fn the_timeout_may_be_a_layer_up() {
    let _env = test_util::isolate();
    let (outer, inner) = (Policy::new().retries(0).timeout(ms(300)), guarded());
    for _ in 0..28 {
        request(Some(250), async || outer.run(|| async { inner.run(|| ask(HANGS)).await }).await)
            .await;
    }
    assert_eq!(state("below"), Open);
}

#[tokio::test(start_paused = true)]
async fn a_hang_counts_when_callers_leave_far_more_than_the_usual_time() {
    for (policy, usual) in [(guarded(), 20), (guarded().timeout(secs(1)), 60)] {
        let _env = test_util::isolate();
        requests(20, Some(250), &policy, Below::Answers(ms(usual))).await;
        requests(28, Some(250), &policy, HANGS).await;
        assert_eq!(state("below"), Open);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hang_counts_when_a_proxy_in_front_hangs_up_without_a_header() {
    let (_env, policy) = (test_util::isolate(), guarded().timeout(ms(300)));
    for _ in 0..28 {
        timeout(ms(250), requests(1, None, &policy, HANGS)).await.unwrap_err();
    }
    assert_eq!(state("below"), Open);
}

#[tokio::test(start_paused = true)]
async fn a_hang_counts_behind_both_a_queue_and_a_deadline() {
    let (_env, policy) = (test_util::isolate(), guarded().timeout(ms(300)).bulkhead("pool"));
    let pool = BulkheadConfig::new().max_concurrent(5).max_waiting(50);
    Config::new().bulkhead("pool", pool).install().unwrap();
    let arrive = async |number: u64| {
        sleep(ms(number * 10)).await;
        requests(1, Some(250), &policy, HANGS).await;
    };
    join_all((0..500).map(arrive)).await;
    assert_eq!(state("below"), Open);
}

#[tokio::test(start_paused = true)]
async fn slow_answers_before_a_hang_excuse_it_for_ten_seconds() {
    let (_env, policy) = (test_util::isolate(), guarded().timeout(ms(300)));
    requests(10, Some(250), &policy, Below::Answers(ms(10))).await;
    requests(1, Some(250), &policy, Below::Answers(ms(240))).await;
    requests(40, Some(250), &policy, HANGS).await;
    assert_eq!(snapshot().breaker("below").unwrap().window_attempts, 11);
    requests(20, Some(250), &policy, HANGS).await;
    assert_eq!(state("below"), Open);
}

#[tokio::test(start_paused = true)]
async fn errors_that_the_deadline_did_not_cause_count_as_ever() {
    for (deadline, below) in [
        (50, Below::Fails(ms(2), || Failure::BadGateway)),
        (15_000, Below::Fails(secs(1), || Failure::GatewayTimeout)),
    ] {
        let env = test_util::isolate();
        env.no_delays();
        requests(20, Some(deadline), &guarded(), below).await;
        assert_eq!(state("below"), Open);
    }
}

#[tokio::test(start_paused = true)]
async fn impatient_callers_leave_a_healthy_breaker_closed() {
    let timed_out = || Failure::GatewayTimeout;
    for (usual, deadline, below) in [
        (None, 50, Below::Proxied(ms(80), timed_out)),
        (None, 50, Below::Proxied(ms(80), || Failure::BadGateway)),
        (None, 35, Below::Proxied(ms(80), || Failure::BadGateway)),
        (None, 15, Below::Proxied(ms(80), || Failure::BadGateway)),
        (None, 15, Below::Proxied(ms(80), timed_out)),
        (Some(1), 50, Below::Proxied(ms(80), timed_out)),
        (Some(1), 90, Below::Answers(ms(200))),
        (Some(280), 250, Below::Answers(ms(280))),
        (None, 200, Below::Answers(ms(210))),
    ] {
        let (_env, policy) = (test_util::isolate(), guarded().timeout(ms(300)));
        if let Some(usual) = usual {
            requests(1, None, &policy, Below::Answers(ms(usual))).await;
        }
        requests(100, Some(deadline), &policy, below).await;
        assert_eq!(snapshot().breaker("below").unwrap().failure_rate, 0.0, "{usual:?} {deadline}");
    }
}

#[tokio::test(start_paused = true)]
async fn slow_requests_do_not_count_while_others_are_answered() {
    let (_env, policy) = (test_util::isolate(), guarded());
    requests(1, None, &policy, Below::Answers(ms(5))).await;
    let slow =
        join_all((0..20).map(|_| requests(100, Some(110), &policy, Below::Answers(ms(200)))));
    let patient = async {
        for _ in 0..11 {
            sleep(secs(1)).await;
            requests(1, None, &policy, Below::Answers(ms(5))).await;
        }
    };
    tokio::join!(slow, patient);
    assert_eq!(snapshot().breaker("below").unwrap().failure_rate, 0.0);
}

#[tokio::test(start_paused = true)]
async fn impatient_callers_do_not_stall_a_bulkhead_for_a_patient_one() {
    let (_env, policy) = (test_util::isolate(), guarded().timeout(secs(1)).bulkhead("pool"));
    let pool = BulkheadConfig::new().max_concurrent(3).max_waiting(5);
    Config::new().bulkhead("pool", pool).install().unwrap();
    let healthy = Below::Answers(ms(300));
    let impatient = join_all((0..3).map(|_| requests(1, Some(200), &policy, healthy)));
    let patient = async {
        sleep(ms(1)).await;
        policy.run(|| ask(healthy)).await
    };
    tokio::join!(impatient, patient).1.unwrap();
}
