use resilience_core::{Policy, Transient, attempt, test_util};
use resilience_tests::secs;
use tokio::sync::mpsc;
use tonic::{Code, Request, Status};

use crate::grpc::{
    Echo, PATH, PUSHBACK, Peer, failing, hanging, once, retried, send, with_pushback,
};

/// A call with no timer of its own, which a tonic channel would start from the same header.
async fn send_with_timeout(server: &Peer, timeout: &str) -> Status {
    let client = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    let request = client.post(format!("{}{PATH}", server.url)).body(vec![0; 5]);
    let request =
        request.header("content-type", "application/grpc").header("grpc-timeout", timeout);
    let response = request.timeout(secs(30)).send().await.unwrap();
    assert_eq!(response.status(), 200);
    Status::from_header_map(response.headers()).unwrap()
}

fn pushbacks(status: &Status) -> Vec<&str> {
    status.metadata().get_all(PUSHBACK).iter().map(|value| value.to_str().unwrap()).collect()
}

/// A handler that calls `below` with retries, and forwards the result.
fn relay(below: &Peer) -> Echo {
    let below = below.channel();
    Echo::new(move |_| {
        let below = below.clone();
        async move { retried(&below).await }
    })
}

#[tokio::test]
async fn it_is_tonic_that_ends_a_handler_at_the_deadline() {
    let (started, mut handlers) = mpsc::unbounded_channel();
    let server = Echo::new(move |_| {
        let (alive, watch) = tokio::sync::oneshot::channel::<()>();
        started.send(watch).unwrap();
        async move {
            let _alive = alive;
            std::future::pending().await
        }
    });
    let status = send_with_timeout(&server.serve_layered().await, "500m").await;
    assert_eq!((status.code(), status.message()), (Code::Cancelled, "Timeout expired"));
    assert!(resilience_core::Transient::is_transient(&status) && pushbacks(&status).is_empty());
    let mut watch = handlers.try_recv().unwrap();
    assert_eq!(watch.try_recv(), Err(tokio::sync::oneshot::error::TryRecvError::Closed));
}

#[tokio::test]
async fn a_request_with_no_time_left_never_reaches_the_handler() {
    let server = hanging().serve_layered().await;
    let status = send_with_timeout(&server, "0m").await;
    assert_eq!((status.code(), server.calls.get()), (Code::DeadlineExceeded, 0));
}

#[tokio::test]
async fn calls_in_the_handler_inherit_the_callers_time() {
    let _env = test_util::isolate();
    let server = Echo::new(async |_| {
        let policy = Policy::new().timeout(secs(3600));
        policy.run(|| async { Ok(attempt::remaining().unwrap().as_secs().to_string()) }).await
    });
    let mut request = Request::new(String::new());
    request.set_timeout(secs(60));
    let left = send(&server.serve_layered().await.channel(), request).await.unwrap();
    assert!((30..=60).contains(&left.parse().unwrap()), "{left}");
}

#[tokio::test]
async fn the_mark_replaces_forwarded_pushback() {
    let env = test_util::isolate();
    env.no_delays();
    let below = failing(with_pushback(Status::unavailable("down"), &["5", "7"])).await;

    let status = retried(&relay(&below).serve().await.channel()).await.unwrap_err();
    assert_eq!((pushbacks(&status), below.calls.get()), (vec!["5", "7"], 16));

    let layered = relay(&below).serve_layered().await;
    let status = retried(&layered.channel()).await.unwrap_err();
    assert_eq!((pushbacks(&status), below.calls.get() - 16), (vec!["-1"], 4));
    assert_eq!((layered.calls.get(), status.already_retried()), (1, true));
}

#[tokio::test]
async fn only_an_error_after_a_transient_give_up_is_marked() {
    let env = test_util::isolate();
    env.no_delays();
    let own = Echo::new(async |_| Err(Status::unavailable("busy"))).serve_layered().await;
    retried(&own.channel()).await.unwrap_err();
    assert_eq!(own.calls.get(), 4);

    let rejecting = relay(&failing(Status::not_found("no")).await).serve_layered().await;
    assert!(!once(&rejecting.channel()).await.unwrap_err().already_retried());

    let below = own.channel();
    let rescuing = Echo::new(move |_| {
        let below = below.clone();
        async move { retried(&below).await.or(Ok("cached".to_owned())) }
    });
    assert_eq!(once(&rescuing.serve_layered().await.channel()).await.unwrap(), "cached");
}
