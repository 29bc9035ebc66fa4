use std::error::Error;

use resilience_core::{Outcome, Transient, resilient, test_util};
use tonic::transport::Channel;
use tonic::{Code, Status};

use crate::grpc::{Reply, failing, once, retried, unrepeatable};

#[tokio::test]
async fn three_of_the_codes_that_a_server_sends_are_transient() {
    let env = test_util::isolate();
    env.no_delays();
    for code in (1..=16).map(Code::from_i32) {
        let server = failing(Status::new(code, "no")).await;
        let status = retried(&server.channel()).await.unwrap_err();
        let expected = match code {
            Code::Unavailable | Code::DeadlineExceeded => (4, Outcome::Failure),
            Code::Aborted => (4, Outcome::Success),
            Code::Internal | Code::Unknown | Code::DataLoss => (1, Outcome::Failure),
            _ => (1, Outcome::Success),
        };
        assert_eq!((server.calls.get(), status.breaker_outcome()), expected, "{code:?}");
        assert_eq!(status.code(), code);
        assert!(status.source().is_none() && !status.had_no_effect(), "{status:?}");
    }
}

#[tokio::test]
async fn a_server_that_only_says_broken_pipe_is_not_retried() {
    let _env = test_util::isolate();
    let server = failing(Status::unknown("broken pipe")).await;
    retried(&server.channel()).await.unwrap_err();
    assert_eq!(server.calls.get(), 1);
}

#[tokio::test]
async fn unavailable_from_a_server_may_have_had_an_effect() {
    let _env = test_util::isolate();
    let server = failing(Status::unavailable("down")).await;
    unrepeatable(&server.channel()).await.unwrap_err();
    assert_eq!(server.calls.get(), 1);
}

#[tokio::test]
async fn a_status_is_recognised_once_erased() {
    let server = failing(Status::unavailable("down")).await;
    let status = once(&server.channel()).await.unwrap_err();
    assert!(anyhow::Error::from(status.clone()).context("saying").is_transient());
    assert!(Box::<dyn Error + Send + Sync>::from(status).is_transient());
}

#[tokio::test]
async fn retry_if_overrides_the_codes() {
    #[resilient(retries = 3, retry_if = |s| s.code() == Code::Internal || s.is_transient())]
    async fn call(channel: &Channel) -> Reply {
        once(channel).await
    }
    let env = test_util::isolate();
    env.no_delays();
    let server = failing(Status::internal("oops")).await;
    call(&server.channel()).await.unwrap_err();
    assert_eq!(server.calls.get(), 4);
}

#[test]
fn an_unknown_error_of_our_own_side_says_nothing_of_the_server() {
    let status = Status::from_error("no token".into());
    assert_eq!((status.code(), status.breaker_outcome()), (Code::Unknown, Outcome::Ignore));
}
