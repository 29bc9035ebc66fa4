//! When the library ends a call, its error still says what the body last failed with.

use std::io::{self, ErrorKind};

use resilience_core::{Breaker, BreakerConfig, Policy, resilient, test_util};
use resilience_tests::{ms, secs};
use tokio::time::sleep;

fn failure() -> io::Result<()> {
    Err(io::Error::new(ErrorKind::ConnectionRefused, "db-3 is restarting"))
}

/// Fails once, and then hangs.
async fn failing_then_hanging() -> io::Result<()> {
    if resilience_core::attempt::number() > 1 {
        std::future::pending().await
    }
    failure()
}

#[track_caller]
fn assert_kept(result: io::Result<()>, ours: &str) {
    let text = result.unwrap_err().to_string();
    assert!(text.contains(ours) && text.contains("db-3 is restarting"), "{text}");
}

#[tokio::test(start_paused = true)]
async fn under_the_attribute() {
    #[resilient(backoff = "constant", stop_on = sleep(ms(50)))]
    async fn stopped() -> io::Result<()> {
        failure()
    }
    #[resilient(total_timeout = "1s")]
    async fn out_of_time() -> io::Result<()> {
        failing_then_hanging().await
    }
    #[resilient(breaker = breaker, on_retry = |_, _| breaker.force_open())]
    async fn refused(breaker: &Breaker) -> io::Result<()> {
        failure()
    }
    let _env = test_util::isolate();
    assert_kept(stopped().await, "told to stop");
    assert_kept(out_of_time().await, "total timeout");
    assert_kept(refused(&Breaker::new("db", BreakerConfig::new())).await, "is open");
}

#[tokio::test(start_paused = true)]
async fn under_a_policy() {
    let (_env, policy) = (test_util::isolate(), Policy::new().total_timeout(secs(1)));
    assert_kept(policy.run(failing_then_hanging).await, "total timeout");
    assert_kept(policy.run(failing_then_hanging).retry_if(|_| true).await, "total timeout");
}
