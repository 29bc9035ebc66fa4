//! Values known only at run time, sensible or not.

use std::cell::Cell;
use std::future::pending;
use std::time::Duration;

use resilience_core::{Backoff, ErrorKind, GiveUpReason, attempt, resilient, test_util};
use resilience_tests::{Fault, Script, give_ups, ms, secs, waits};
use tokio::time::{Instant, sleep};

#[resilient(retries = retries, backoff = "exponential", base_delay = base, max_delay = max)]
async fn paced(script: &Script, retries: i64, base: Duration, max: Duration) -> Result<(), Fault> {
    script.call()
}

#[resilient(retries = 0, timeout = attempt, total_timeout = total)]
async fn hour_long(attempt: Option<Duration>, total: Option<Duration>) -> Result<(), Fault> {
    sleep(secs(3600)).await;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn expressions_see_self_and_the_arguments() {
    struct Client {
        backoff: Backoff,
        timeout: Duration,
    }
    impl Client {
        #[resilient(retries = mirrors.len(), backoff = self.backoff, base_delay = self.timeout / 2, timeout = self.timeout)]
        async fn get(&self, script: &Script, mirrors: Vec<u8>) -> Result<(), Fault> {
            drop(mirrors);
            script.call()?;
            pending().await
        }
    }
    let _env = test_util::isolate();
    let (client, script) =
        (Client { backoff: Backoff::Constant, timeout: ms(20) }, Script::new([]));
    let error = client.get(&script, vec![1, 2, 3]).await.unwrap_err();
    assert_eq!(error.kind(), Some(ErrorKind::Timeout));
    assert_eq!(script.times(), [0, 30, 60, 90].map(ms));
}

#[tokio::test(start_paused = true)]
async fn expression_is_evaluated_once_before_the_first_attempt() {
    #[resilient(retries = left.replace(0), backoff = "none")]
    async fn call(script: &Script, left: &Cell<u8>) -> Result<(), Fault> {
        assert_eq!(left.get(), 0);
        script.call()
    }
    let _env = test_util::isolate();
    let script = Script::always(Fault::Down);
    assert_eq!(call(&script, &Cell::new(4)).await, Err(Fault::Down));
    assert_eq!(script.calls(), 5);
}

#[tokio::test(start_paused = true)]
async fn zero_or_negative_retries_mean_one_attempt() {
    let _env = test_util::isolate();
    for retries in [0, -1, i64::MIN] {
        let script = Script::always(Fault::Down);
        assert_eq!(paced(&script, retries, ms(1), ms(1)).await, Err(Fault::Down));
        assert_eq!(script.calls(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn huge_retries_are_unlimited_and_outlast_the_budget() {
    for retries in [u32::MAX.into(), 1 << 32, i64::MAX] {
        let _env = test_util::isolate();
        let script = Script::failing(150);
        assert_eq!(paced(&script, retries, ms(0), ms(0)).await, Ok(()));
        assert_eq!(script.calls(), 151);
    }
}

#[tokio::test(start_paused = true)]
async fn unlimited_retries_cap_a_hint_instead_of_giving_up() {
    #[resilient(retries = "unlimited", backoff = "none", max_retry_after = cap)]
    async fn call(script: &Script, cap: Duration) -> Result<(), Fault> {
        script.call()
    }
    let _env = test_util::isolate();
    let script = Script::new([Fault::Busy(Duration::MAX)]);
    assert_eq!(call(&script, secs(2)).await, Ok(()));
    assert_eq!(script.times(), [0, 2].map(secs));
}

#[tokio::test(start_paused = true)]
async fn max_delay_wins_over_a_larger_base_delay() {
    let _env = test_util::isolate();
    for (base, max) in [(secs(1), ms(10)), (Duration::MAX, ms(10)), (secs(1), ms(0))] {
        let script = Script::failing(2);
        assert_eq!(paced(&script, 2, base, max).await, Ok(()));
        assert_eq!(script.times(), [ms(0), max, max * 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn huge_delay_waits_without_panicking() {
    let env = test_util::isolate();
    let script = Script::failing(1);
    let call = paced(&script, 1, Duration::MAX, Duration::MAX);
    tokio::time::timeout(secs(86_400), call).await.unwrap_err();
    assert_eq!((script.calls(), waits(&env).len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn zero_timeout_polls_the_body_once() {
    #[resilient(retries = 0, timeout = Duration::ZERO)]
    async fn call(script: &Script, ready: bool) -> Result<(), Fault> {
        script.call()?;
        if !ready {
            sleep(ms(1)).await;
        }
        Ok(())
    }
    let _env = test_util::isolate();
    let (script, start) = (Script::new([]), Instant::now());
    assert_eq!(call(&script, true).await, Ok(()));
    assert_eq!(call(&script, false).await.unwrap_err().kind(), Some(ErrorKind::Timeout));
    assert_eq!((script.calls(), start.elapsed()), (2, ms(0)));
}

#[tokio::test(start_paused = true)]
async fn absent_or_huge_timeouts_set_no_limit() {
    let _env = test_util::isolate();
    for limit in [None, Some(Duration::MAX)] {
        assert_eq!(hour_long(limit, limit).await, Ok(()));
    }
}

#[tokio::test(start_paused = true)]
async fn total_timeout_wins_over_a_longer_timeout() {
    let _env = test_util::isolate();
    let start = Instant::now();
    let error = hour_long(Some(secs(9)), Some(secs(1))).await.unwrap_err();
    assert_eq!((error.kind(), start.elapsed()), (Some(ErrorKind::TotalTimeout), secs(1)));
}

#[tokio::test(start_paused = true)]
async fn idempotence_can_depend_on_an_argument() {
    #[resilient(idempotent = method == "GET", backoff = "none")]
    async fn send(script: &Script, method: &str) -> Result<u32, Fault> {
        script.call().map(|()| attempt::number())
    }
    let env = test_util::isolate();
    assert_eq!(send(&Script::failing(1), "GET").await, Ok(2));
    assert_eq!(send(&Script::failing(1), "POST").await, Err(Fault::Down));
    assert_eq!(give_ups(&env), [GiveUpReason::NotIdempotent]);
}
