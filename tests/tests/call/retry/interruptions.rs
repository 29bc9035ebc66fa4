use std::future::pending;

use resilience_core::{Breaker, BulkheadConfig, Config, ErrorKind, attempt, resilient, test_util};
use resilience_tests::{Fault, Script, ms, secs};
use tokio::time::{sleep, timeout};

#[resilient(retries = 3, backoff = "none")]
async fn bottom(script: &Script) -> Result<(), Fault> {
    script.call()?;
    pending().await
}

#[tokio::test(start_paused = true)]
async fn a_layer_that_is_cut_off_still_passes_on_the_give_up_below_it() {
    #[resilient(retries = 3)]
    async fn middle(script: &Script) -> Result<(), Fault> {
        bottom(script).await.unwrap_err();
        pending().await
    }
    #[resilient(retries = 3, timeout = "1s")]
    async fn top(script: &Script) -> Result<(), Fault> {
        middle(script).await
    }
    let (_env, script) = (test_util::isolate(), Script::always(Fault::Down));
    top(&script).await.unwrap_err();
    assert_eq!(script.calls(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_call_dropped_after_a_retry_is_not_multiplied() {
    #[resilient(retries = 3)]
    async fn top(script: &Script) -> Result<(), Fault> {
        timeout(secs(1), bottom(script)).await.unwrap_or(Err(Fault::Down))
    }
    let (_env, script) = (test_util::isolate(), Script::failing(2));
    top(&script).await.unwrap_err();
    assert_eq!(script.calls(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_breaker_that_opens_refuses_what_is_queued() {
    #[resilient(breaker = "queue", bulkhead = "queue")]
    async fn call(script: &Script) -> Result<(), Fault> {
        sleep(ms(100)).await;
        Breaker::named("queue").force_open();
        script.call()
    }
    let (_env, script) = (test_util::isolate(), Script::failing(0));
    let one_at_a_time = BulkheadConfig::new().max_concurrent(1).max_waiting(9);
    Config::new().bulkhead("queue", one_at_a_time).install().unwrap();
    let (first, second) = tokio::join!(call(&script), call(&script));
    assert_eq!((first, second.unwrap_err().kind()), (Ok(()), Some(ErrorKind::BreakerOpen)));
    assert_eq!(script.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn into_error_has_a_context_even_when_no_attempt_was_admitted() {
    #[resilient(breaker = "shut", retry_if = |_| true, into_error = |_| attempt::idempotency_key())]
    async fn call() -> Result<(), attempt::Uuid> {
        Ok(())
    }
    let _env = test_util::isolate();
    Breaker::named("shut").force_open();
    assert!(!call().await.unwrap_err().is_nil());
}
