//! `stop_on` and `retry_for`.

use std::future::{pending, ready};
use std::time::Duration;

use resilience_core::{
    Breaker, BreakerConfig, BudgetConfig, BulkheadConfig, Config, ErrorKind, GiveUpReason, Policy,
    Transient, resilient, snapshot, test_util,
};
use resilience_tests::{Fault, Script, give_ups, ms, secs};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

#[resilient(retries = 5, backoff = "constant", base_delay = "1s", stop_on = stop, policy = policy)]
async fn call(
    script: &Script,
    takes: Duration,
    stop: impl Future,
    policy: &Policy,
) -> Result<(), Fault> {
    sleep(takes).await;
    script.call()
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_at_once_and_the_caller_may_still_retry() {
    let (env, start) = (test_util::isolate(), Instant::now());
    let script = Script::always(Fault::Refused);
    let error = call(&script, ms(0), sleep(ms(1_500)), &Policy::new()).await.unwrap_err();
    assert_eq!(
        (error.kind(), script.calls(), start.elapsed()),
        (Some(ErrorKind::Stopped), 2, ms(1_500))
    );
    assert!(error.is_transient() && error.had_no_effect() && !error.already_retried());
    assert_eq!(give_ups(&env), [GiveUpReason::Stopped]);

    let error = call(&Script::failing(1), ms(0), sleep(ms(1)), &Policy::new()).await.unwrap_err();
    assert!(!error.had_no_effect());
}

#[tokio::test(start_paused = true)]
async fn a_running_attempt_finishes_and_gives_its_own_result() {
    let (env, start) = (test_util::isolate(), Instant::now());
    let script = Script::failing(1);
    assert_eq!(call(&script, secs(2), sleep(secs(1)), &Policy::new()).await, Err(Fault::Down));
    assert_eq!((script.calls(), start.elapsed()), (1, secs(2)));
    assert_eq!(give_ups(&env), [GiveUpReason::Stopped]);
    assert_eq!(call(&script, secs(2), sleep(secs(1)), &Policy::new()).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_new_call_makes_one_attempt() {
    let _env = test_util::isolate();
    for retries in [3, u32::MAX] {
        let (script, policy) = (Script::failing(1), Policy::new().retries(retries));
        assert_eq!(call(&script, ms(0), ready(()), &policy).await, Err(Fault::Down));
        assert_eq!(script.calls(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_signal_from_the_body_or_a_hook_prevents_even_an_immediate_retry() {
    #[resilient(backoff = "none", stop_on = token.cancelled(), on_retry = |_, _| token.cancel())]
    async fn cancels(script: &Script, token: &CancellationToken, early: bool) -> Result<(), Fault> {
        if early {
            token.cancel();
        }
        script.call()
    }
    let _env = test_util::isolate();
    for (early, kind) in [(true, None), (false, Some(ErrorKind::Stopped))] {
        let script = Script::failing(1);
        let error = cancels(&script, &CancellationToken::new(), early).await.unwrap_err();
        assert_eq!((error.kind(), script.calls()), (kind, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn an_unlimited_call_stops_waiting_for_a_breaker_or_a_token() {
    let _env = test_util::isolate();
    Config::new().budget("dry", BudgetConfig::new().burst(1).per_second(0.001)).install().unwrap();
    let breaker = Breaker::new("shut", BreakerConfig::new());
    breaker.force_open();
    let unlimited = Policy::new().retries(u32::MAX);
    for (policy, calls) in [(unlimited.clone().breaker(breaker), 0), (unlimited.budget("dry"), 2)] {
        let (script, start) = (Script::always(Fault::Down), Instant::now());
        let error = call(&script, ms(0), sleep(secs(30)), &policy).await.unwrap_err();
        assert_eq!(
            (error.kind(), script.calls(), start.elapsed()),
            (Some(ErrorKind::Stopped), calls, secs(30))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_leaves_a_queue_and_a_first_attempt_keeps_its_place() {
    let _env = test_util::isolate();
    let config = BulkheadConfig::new().max_concurrent(1).max_waiting(5);
    Config::new().bulkhead("one", config).install().unwrap();
    let (policy, start) = (Policy::new().bulkhead("one"), Instant::now());
    let (retrying, healthy) = (Script::failing(1), Script::failing(0));
    let (retried, held, first) = tokio::join!(
        async { (call(&retrying, ms(0), sleep(secs(3)), &policy).await, start.elapsed()) },
        call(&healthy, secs(10), pending::<()>(), &policy),
        call(&healthy, ms(0), sleep(secs(3)), &policy),
    );
    assert_eq!((retried.0.unwrap_err().kind(), retried.1), (Some(ErrorKind::Stopped), secs(3)));
    assert_eq!((held, first, retrying.calls()), (Ok(()), Ok(()), 1));
    assert_eq!(call(&healthy, ms(0), pending::<()>(), &policy).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_stopped_call_leaves_retrying_to_its_caller() {
    #[resilient(retries = 1)]
    async fn outer(script: &Script) -> Result<(), Fault> {
        call(script, ms(0), sleep(ms(1_500)), &Policy::new()).await
    }
    let (_env, script) = (test_util::isolate(), Script::failing(2));
    assert_eq!(outer(&script).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn the_fallback_hears_of_a_stop_and_the_future_is_send() {
    struct Worker(CancellationToken, u32);
    impl Worker {
        #[resilient(
            stop_on = self.0.clone().cancelled_owned(),
            fallback = async |_, why| Ok(why.reason()),
        )]
        async fn work(&mut self) -> Result<GiveUpReason, Fault> {
            self.1 += 1;
            self.0.cancel();
            Err(Fault::Down)
        }
    }
    let mut worker = Worker(CancellationToken::new(), 0);
    let ended = tokio::spawn(async move { (worker.work().await, worker.1) }).await.unwrap();
    assert_eq!(ended, (Ok(GiveUpReason::Stopped), 1));
}

#[resilient(retries = "unlimited", retry_for = "3m", backoff = "constant", base_delay = "1m 0s")]
async fn upload(script: &Script, takes: Duration) -> std::io::Result<()> {
    sleep(takes).await;
    script.call().map_err(|_| std::io::ErrorKind::ConnectionReset.into())
}

#[tokio::test(start_paused = true)]
async fn retry_for_starts_no_wait_that_ends_later_and_gives_the_last_error() {
    let env = test_util::isolate();
    let script = Script::always(Fault::Down);
    assert_eq!(
        upload(&script, ms(0)).await.unwrap_err().kind(),
        std::io::ErrorKind::ConnectionReset
    );
    assert_eq!(script.times(), [0, 60, 120, 180].map(secs));
    assert_eq!(give_ups(&env), [GiveUpReason::OutOfTime]);

    let script = Script::always(Fault::Down);
    upload(&script, secs(1)).await.unwrap_err();
    assert_eq!(script.times(), [1, 62, 123].map(secs));
}

#[tokio::test(start_paused = true)]
async fn retry_for_spares_a_running_attempt() {
    let _env = test_util::isolate();
    upload(&Script::failing(0), secs(240)).await.unwrap();
    let script = Script::failing(1);
    upload(&script, secs(100)).await.unwrap();
    assert_eq!(script.times(), [100, 260].map(secs));
}

#[tokio::test(start_paused = true)]
async fn retry_for_bounds_a_hint_and_the_wait_for_a_breaker_or_a_token() {
    let _env = test_util::isolate();
    Config::new().budget("dry", BudgetConfig::new().burst(1).per_second(0.001)).install().unwrap();
    let breaker = Breaker::new("shut", BreakerConfig::new());
    breaker.force_open();
    let brief = Policy::new().retries(u32::MAX).retry_for(secs(5));
    for (policy, fault, ends) in [
        (brief.clone(), Fault::Busy(secs(6)), 0),
        (brief.clone().breaker(breaker), Fault::Down, 0),
        (brief.budget("dry"), Fault::Down, 1),
    ] {
        let start = Instant::now();
        call(&Script::always(fault), ms(0), pending::<()>(), &policy).await.unwrap_err();
        assert_eq!(start.elapsed(), secs(ends));
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_sets_and_lifts_retry_for() {
    #[resilient(
        name = "tuned",
        policy = "tuned",
        retries = 9,
        retry_for = "2s",
        backoff = "constant",
        base_delay = "1s"
    )]
    async fn tuned(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let _env = test_util::isolate();
    Config::new().policy("tuned", Policy::new().no_retry_for()).install().unwrap();
    let script = Script::always(Fault::Down);
    tuned(&script).await.unwrap_err();
    assert_eq!(script.calls(), 10);
    for (value, calls, shown) in [("4s", 5, Some(secs(4))), ("none", 10, None)] {
        Config::from_toml(format!("policies.tuned.retry_for = {value:?}"))
            .unwrap()
            .install()
            .unwrap();
        let script = Script::always(Fault::Down);
        tuned(&script).await.unwrap_err();
        assert_eq!(script.calls(), calls);
        let function = snapshot().functions.into_iter().find(|one| one.name == "tuned").unwrap();
        let settings = function.settings.unwrap();
        assert_eq!(settings.retry_for, shown);
    }
}
