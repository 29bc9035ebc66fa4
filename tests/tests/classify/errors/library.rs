use std::io;

use resilience_core::{
    Breaker, Error, ErrorKind, Outcome, Transient, attempt, resilient, test_util,
};
use resilience_tests::Fault;

pub async fn timeout_error() -> Error {
    #[resilient(retries = 1, timeout = "500ms", name = "charge")]
    async fn call() -> Result<(), Fault> {
        if attempt::number() == 1 {
            return Err(Fault::Down);
        }
        std::future::pending().await
    }
    let _env = test_util::isolate();
    let Err(Fault::Limit(error)) = call().await else { panic!("expected a timeout") };
    error
}

#[tokio::test(start_paused = true)]
async fn the_message_names_the_function_the_limit_and_the_last_failure() {
    let error = timeout_error().await;
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::Timeout, 2));
    assert_eq!(
        error.to_string(),
        "charge: timeout of 500ms reached after 2 attempts (last failure: Down: down)"
    );
    assert_eq!((error.had_no_effect(), error.breaker_outcome()), (false, Outcome::Failure));
}

#[tokio::test(start_paused = true)]
async fn it_is_recognised_inside_other_errors() {
    let error = timeout_error().await;
    assert_eq!(io::Error::from(error.clone()).kind(), io::ErrorKind::TimedOut);
    assert_eq!(io::Error::from(error.clone()).label(), "timeout");
    assert_eq!(anyhow::Error::from(error.clone()).label(), "timeout");
    assert_eq!(Box::<dyn std::error::Error>::from(io::Error::from(error)).label(), "timeout");
}

#[tokio::test(start_paused = true)]
async fn a_refusal_had_no_effect_only_if_no_earlier_attempt_may_have() {
    #[resilient(breaker = "gate", on_retry = |_, _| Breaker::named("gate").force_open())]
    async fn call(fault: Fault) -> Result<(), Fault> {
        Err(fault)
    }
    for (fault, no_effect) in [(Fault::Refused, true), (Fault::Down, false)] {
        let _env = test_util::isolate();
        let error = call(fault).await.unwrap_err();
        assert_eq!(error.kind(), Some(ErrorKind::BreakerOpen));
        assert_eq!((error.had_no_effect(), error.breaker_outcome()), (no_effect, Outcome::Ignore));
        assert!(error.is_transient());
        assert!(call(Fault::Down).await.unwrap_err().had_no_effect());
    }
}
