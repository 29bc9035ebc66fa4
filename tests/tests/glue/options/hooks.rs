//! `retry_if`, `retry_ok_if`, `on_retry`, `fallback` and `into_error`.

use std::future::pending;

use resilience_core::{
    Breaker, BreakerConfig, BreakerState, Error, ErrorKind, GiveUp, GiveUpReason, attempt,
    resilient, test_util,
};
use resilience_tests::{Fault, Script, give_ups, ms, secs, waits};

#[resilient(breaker = breaker, backoff = "none", retry_if = |error| *error != Fault::Down)]
async fn contrary(script: &Script, breaker: &Breaker) -> Result<(), Fault> {
    script.call()
}

fn opening_after(failures: u32) -> Breaker {
    Breaker::new("hooks", BreakerConfig::new().consecutive_failures(failures))
}

type Why = (GiveUpReason, u32, bool);

async fn explain(_: Fault, why: GiveUp) -> Result<Option<Why>, Fault> {
    Ok(Some((why.reason(), why.attempts(), why.may_have_had_effect())))
}

#[resilient(breaker = "rescued", idempotent = idempotent, backoff = "none", fallback = explain)]
async fn rescued(script: &Script, idempotent: bool) -> Result<Option<Why>, Fault> {
    script.call().map(|()| None)
}

#[tokio::test(start_paused = true)]
async fn retry_if_needs_no_transient() {
    #[resilient(retries = 5, backoff = "constant", retry_if = |status| *status >= lowest)]
    async fn get(statuses: &[u16], lowest: u16) -> Result<(), u16> {
        Err(statuses[attempt::number() as usize - 1])
    }
    let env = test_util::isolate();
    assert_eq!(get(&[503, 500, 404], 500).await, Err(404));
    assert_eq!(waits(&env), [ms(100); 2]);
    assert_eq!(give_ups(&env), [GiveUpReason::Permanent]);
}

#[tokio::test(start_paused = true)]
async fn retry_if_overrules_transient_but_keeps_its_hints() {
    let _env = test_util::isolate();
    let script = Script::new([Fault::Busy(secs(3)), Fault::Rejected, Fault::Down]);
    assert_eq!(contrary(&script, &opening_after(9)).await, Err(Fault::Down));
    assert_eq!(script.times(), [0, 3, 3].map(secs));
}

#[tokio::test(start_paused = true)]
async fn retry_if_decides_breaker_failures() {
    let _env = test_util::isolate();
    let breaker = opening_after(1);
    contrary(&Script::always(Fault::Down), &breaker).await.unwrap_err();
    assert_eq!(breaker.state(), BreakerState::Closed);
    let script = Script::always(Fault::Rejected);
    assert_eq!(contrary(&script, &breaker).await, Err(Fault::Rejected));
    assert_eq!((breaker.state(), script.calls()), (BreakerState::Open, 1));
}

#[tokio::test(start_paused = true)]
async fn own_timeout_is_converted_and_retried_whatever_retry_if_says() {
    #[resilient(timeout = "10ms", retry_if = |_| false, into_error = |error| (id, error.kind(), error.attempts()))]
    async fn hang(id: u8) -> Result<(), (u8, ErrorKind, u32)> {
        pending().await
    }
    let _env = test_util::isolate();
    assert_eq!(hang(7).await, Err((7, ErrorKind::Timeout, 3)));
}

#[tokio::test(start_paused = true)]
async fn into_error_takes_a_path_and_converts_refusals() {
    #[resilient(breaker = "shut", retry_if = |_| true, into_error = Some)]
    async fn call() -> Result<(), Option<Error>> {
        Err(None)
    }
    let _env = test_util::isolate();
    Breaker::named("shut").force_open();
    let error = call().await.unwrap_err().unwrap();
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::BreakerOpen, 0));
}

#[tokio::test(start_paused = true)]
async fn retry_ok_if_polls_until_ready_or_returns_the_last_value() {
    #[resilient(backoff = "constant", retry_ok_if = |n| *n < ready, on_retry = |_, _| panic!("there is no error"))]
    async fn poll(ready: u32) -> Result<u32, Fault> {
        Ok(attempt::number())
    }
    let env = test_util::isolate();
    assert_eq!((poll(2).await, poll(9).await), (Ok(2), Ok(3)));
    assert_eq!(waits(&env), [ms(100); 3]);
    assert_eq!(give_ups(&env), [GiveUpReason::RetriesExhausted]);
}

#[tokio::test(start_paused = true)]
async fn rejected_ok_is_a_breaker_failure() {
    #[resilient(retries = 0, breaker = breaker, retry_ok_if = Option::is_none)]
    async fn poll(breaker: &Breaker) -> Result<Option<u8>, Fault> {
        Ok(None)
    }
    let _env = test_util::isolate();
    let breaker = opening_after(1);
    assert_eq!(poll(&breaker).await, Ok(None));
    assert_eq!(breaker.state(), BreakerState::Open);
}

#[tokio::test(start_paused = true)]
async fn on_retry_runs_before_each_wait_and_not_after_the_last_attempt() {
    #[resilient(backoff = "exponential", on_retry = |error, retry| log.push(format!("{error} {} {:?} at {:?}", retry.attempt(), retry.wait(), start.elapsed())))]
    async fn call(
        script: &Script,
        log: &mut Vec<String>,
        start: tokio::time::Instant,
    ) -> Result<(), Fault> {
        script.call()
    }
    let _env = test_util::isolate();
    let (script, mut log) = (Script::new([Fault::Down, Fault::Refused, Fault::Down]), Vec::new());
    call(&script, &mut log, tokio::time::Instant::now()).await.unwrap_err();
    assert_eq!(log, ["down 1 100ms at 0ns", "refused 2 200ms at 100ms"]);
}

#[tokio::test(start_paused = true)]
async fn fallback_learns_why_the_call_gave_up() {
    let _env = test_util::isolate();
    for (fault, why) in [
        (Fault::Down, (GiveUpReason::RetriesExhausted, 3, true)),
        (Fault::Refused, (GiveUpReason::RetriesExhausted, 3, false)),
        (Fault::Busy(secs(61)), (GiveUpReason::RetryAfterTooLong, 1, false)),
    ] {
        assert_eq!(rescued(&Script::always(fault), true).await, Ok(Some(why)));
    }
    Breaker::named("rescued").force_open();
    assert_eq!(
        rescued(&Script::new([]), true).await,
        Ok(Some((GiveUpReason::BreakerOpen, 0, false)))
    );
}

#[tokio::test(start_paused = true)]
async fn fallback_remembers_an_earlier_possible_effect() {
    let _env = test_util::isolate();
    let script = Script::new([Fault::Down, Fault::Refused, Fault::Refused]);
    assert_eq!(rescued(&script, true).await, Ok(Some((GiveUpReason::RetriesExhausted, 3, true))));
}

#[tokio::test(start_paused = true)]
async fn fallback_skips_success_permanent_errors_and_unsafe_repeats() {
    let _env = test_util::isolate();
    assert_eq!(rescued(&Script::failing(2), true).await, Ok(None));
    assert_eq!(rescued(&Script::always(Fault::Rejected), true).await, Err(Fault::Rejected));
    assert_eq!(rescued(&Script::always(Fault::Down), false).await, Err(Fault::Down));
}

#[tokio::test(start_paused = true)]
async fn fallback_runs_once_outside_the_total_timeout() {
    #[resilient(total_timeout = "1s", fallback = async |error, _| {
        assert_eq!(error.kind(), Some(ErrorKind::TotalTimeout));
        tokio::time::sleep(secs(5)).await;
        cache.call()
    })]
    async fn hang(cache: &Script) -> Result<(), Fault> {
        pending().await
    }
    let _env = test_util::isolate();
    let cache = Script::always(Fault::Down);
    assert_eq!(hang(&cache).await, Err(Fault::Down));
    assert_eq!(cache.times(), [secs(6)]);
}

#[tokio::test(start_paused = true)]
async fn hooks_see_the_attempt_that_failed() {
    fn note(log: &mut Vec<(u32, String)>) {
        log.push((attempt::number(), attempt::idempotency_key().to_string()));
    }
    #[resilient(retries = 1, idempotent = true, retry_if = |_| { note(log); true }, on_retry = |_, _| note(log), fallback = async |_, _| { tokio::task::yield_now().await; note(log); Ok(()) })]
    async fn call(log: &mut Vec<(u32, String)>) -> Result<(), Fault> {
        note(log);
        Err(Fault::Down)
    }
    let _env = test_util::isolate();
    let mut log = Vec::new();
    assert_eq!(call(&mut log).await, Ok(()));
    assert_eq!(log, [1, 1, 1, 2, 2, 2].map(|number| (number, log[0].1.clone())));
}

#[tokio::test(start_paused = true)]
async fn predicates_can_hint_at_the_wait() {
    #[resilient(backoff = "none", retry_if = |wait| { attempt::retry_after(secs(*wait)); true }, retry_ok_if = |number| { attempt::retry_after(secs(7)); *number < 3 })]
    async fn call() -> Result<u32, u64> {
        if attempt::number() == 1 { Err(4) } else { Ok(attempt::number()) }
    }
    let env = test_util::isolate();
    assert_eq!(call().await, Ok(3));
    assert_eq!(waits(&env), [4, 7].map(secs));
}

#[tokio::test(start_paused = true)]
async fn delay_may_depend_on_the_error() {
    #[resilient(delay = |retry, error| if *error == Fault::Refused { ms(1) } else { secs(retry.into()) })]
    async fn call(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let env = test_util::isolate();
    call(&Script::new([Fault::Refused, Fault::Down])).await.unwrap();
    assert_eq!(waits(&env), [ms(1), secs(1)]);
}

#[tokio::test(start_paused = true)]
async fn on_retry_may_be_async() {
    #[resilient(backoff = "none", on_retry = async |error, retry| {
        tokio::time::sleep(ms(30)).await;
        seen.push(format!("{error} {}", retry.attempt()));
    })]
    async fn call(script: &Script, seen: &mut Vec<String>) -> Result<(), Fault> {
        script.call()
    }
    let (_env, script, mut seen) = (test_util::isolate(), Script::failing(2), Vec::new());
    call(&script, &mut seen).await.unwrap();
    assert_eq!(seen, ["down 1", "down 2"]);
    assert_eq!(script.times(), [0, 30, 60].map(ms));
}

#[tokio::test(start_paused = true)]
async fn a_fallback_need_not_be_async() {
    fn attempts(_: Fault, why: resilience_core::GiveUp) -> Result<u32, Fault> {
        Ok(why.attempts())
    }
    #[resilient(retries = 1, fallback = |_, _| Ok(spare))]
    async fn by_closure(spare: u32) -> Result<u32, Fault> {
        Err(Fault::Down)
    }
    #[resilient(retries = 1, fallback = attempts)]
    async fn by_name() -> Result<u32, Fault> {
        Err(Fault::Down)
    }
    assert_eq!((by_closure(7).await, by_name().await), (Ok(7), Ok(2)));
}
