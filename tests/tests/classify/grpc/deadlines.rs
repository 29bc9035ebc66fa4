//! Time limits, tonic's and ours, and the library's error as a `Status`.

use std::error::Error as _;
use std::time::Duration;

use resilience_core::{Error, ErrorKind, Outcome, Policy, Transient, grpc, resilient, test_util};
use resilience_tests::{ms, secs, transitions, waits};
use tonic::transport::{Channel, Server};
use tonic::{Code, Request, Status, TimeoutExpired};

use crate::grpc::{Echo, Reply, failing, hanging, once, retried, send};

fn ours(status: &Status) -> Option<ErrorKind> {
    status.source()?.downcast_ref::<Error>().map(Error::kind)
}

#[tokio::test]
async fn tonics_timeout_on_the_client_is_transient_although_cancelled() {
    let env = test_util::isolate();
    env.no_delays();
    let channel = hanging().serve().await.endpoint().timeout(ms(20)).connect_lazy();
    let status = retried(&channel).await.unwrap_err();
    let mut chain = std::iter::successors(status.source(), |&link| link.source());
    assert!(chain.any(|link| link.is::<TimeoutExpired>()), "{status:?}");
    assert_eq!((status.code(), waits(&env).len()), (Code::Cancelled, 3));
    assert!(!status.had_no_effect());
}

#[tokio::test]
async fn tonics_timeout_on_the_server_is_known_by_its_message() {
    let env = test_util::isolate();
    env.no_delays();
    let server = hanging().serve_on(Server::builder().timeout(ms(20)), None).await;
    let status = retried(&server.channel()).await.unwrap_err();
    assert_eq!((status.code(), waits(&env).len()), (Code::Cancelled, 3));
    assert!(status.source().is_none() && !status.had_no_effect());
}

#[tokio::test(start_paused = true)]
async fn a_request_carries_the_time_left() {
    async fn sent(timeout: Option<Duration>, spent: Duration) -> Option<String> {
        let policy = timeout.map_or_else(Policy::new, |limit| Policy::new().timeout(limit));
        let run = policy.run(|| async move {
            tokio::time::sleep(spent).await;
            Ok::<_, Status>(grpc::request(()))
        });
        let request = run.await.unwrap();
        request.metadata().get("grpc-timeout").map(|value| value.to_str().unwrap().to_owned())
    }
    let _env = test_util::isolate();
    assert!(grpc::request(()).metadata().is_empty());
    assert_eq!(sent(None, ms(0)).await, None);
    assert_eq!(sent(Some(secs(2)), ms(500)).await.unwrap(), "1500000u");
    assert_eq!(sent(Some(secs(2)), secs(2)).await.unwrap(), "1000000n", "never zero");
    assert_eq!(sent(Some(Duration::MAX), ms(0)).await, None);
    assert_eq!(sent(Some(secs(250 * 365 * 86_400)), ms(0)).await.unwrap(), "2190000H");
}

#[tokio::test]
async fn the_server_receives_the_time_left_until_set_timeout_overwrites_it() {
    #[resilient(timeout = "60s")]
    async fn call(channel: &Channel, own: Option<Duration>) -> Reply {
        let mut request = grpc::request(String::new());
        if let Some(own) = own {
            request.set_timeout(own);
        }
        send(channel, request).await
    }
    let _env = test_util::isolate();
    let server = Echo::new(async |request| {
        Ok(request.metadata().get("grpc-timeout").unwrap().to_str().unwrap().to_owned())
    });
    let channel = server.serve().await.channel();
    let sent = call(&channel, None).await.unwrap();
    let micros: u64 = sent.strip_suffix('u').unwrap().parse().unwrap();
    assert!((30_000_000..=60_000_000).contains(&micros), "{sent}");
    assert_eq!(call(&channel, Some(secs(90))).await.unwrap(), "90000000u");
}

/// Sends no time, so that our timer is the only one.
#[resilient(retries = 0, timeout = "20ms")]
async fn impatient(channel: &Channel) -> Reply {
    send(channel, Request::new(String::new())).await
}

#[resilient(retries = 0, breaker = "echo")]
async fn guarded(channel: &Channel) -> Reply {
    once(channel).await
}

/// A channel whose breaker is open.
async fn tripped() -> Channel {
    let classic = resilience_core::BreakerConfig::new().adaptive(false);
    resilience_core::Config::new().breaker("echo", classic).install().unwrap();
    let channel = failing(Status::unavailable("down")).await.channel();
    for _ in 0..200 {
        if ours(&guarded(&channel).await.unwrap_err()).is_some() {
            return channel;
        }
    }
    panic!("the breaker never opened");
}

#[tokio::test]
async fn our_error_keeps_its_meaning_inside_a_status() {
    let _env = test_util::isolate();
    let status = impatient(&hanging().serve().await.channel()).await.unwrap_err();
    assert_eq!((status.code(), ours(&status)), (Code::DeadlineExceeded, Some(ErrorKind::Timeout)));
    assert!(status.is_transient() && !status.had_no_effect());

    let status = guarded(&tripped().await).await.unwrap_err();
    assert_eq!((status.code(), ours(&status)), (Code::Unavailable, Some(ErrorKind::BreakerOpen)));
    assert!(status.is_transient() && status.had_no_effect());
    assert_eq!(status.breaker_outcome(), Outcome::Ignore);
}

#[tokio::test]
async fn across_the_wire_only_the_code_of_our_error_is_left() {
    let _env = test_util::isolate();
    let timeout = impatient(&hanging().serve().await.channel()).await.unwrap_err();
    let refusal = guarded(&tripped().await).await.unwrap_err();
    for sent in [timeout, refusal] {
        let status = once(&failing(sent.clone()).await.channel()).await.unwrap_err();
        assert_eq!((status.code(), ours(&status)), (sent.code(), None));
        assert!(status.is_transient() && !status.had_no_effect());
        assert_eq!(status.breaker_outcome(), Outcome::Failure);
    }
}

#[tokio::test]
async fn a_callers_short_deadline_does_not_open_the_breaker() {
    let env = test_util::isolate();
    let below = hanging().serve().await.channel();
    let server = Echo::new(move |_| {
        let below = below.clone();
        async move { guarded(&below).await }
    });
    let channel = server.serve_layered().await.channel();
    for _ in 0..60 {
        let mut request = Request::new(String::new());
        request.set_timeout(resilience_tests::ms(5));
        assert!(send(&channel, request).await.unwrap_err().is_transient());
    }
    assert_eq!(transitions(&env), []);
}
