use resilience_core::GiveUpReason::*;
use resilience_core::{BreakerConfig, BudgetConfig, Config, Event, resilient, test_util};
use resilience_tests::{Fault, Script, give_ups, ms, secs};

#[tokio::test(start_paused = true)]
async fn retries_count_the_attempts_after_the_first() {
    #[resilient(retries = 0)]
    async fn none(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    #[resilient]
    async fn default(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    #[resilient(retries = 3)]
    async fn three(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let (env, scripts) = (test_util::isolate(), [(); 3].map(|()| Script::always(Fault::Down)));
    assert_eq!(none(&scripts[0]).await, Err(Fault::Down));
    assert_eq!(default(&scripts[1]).await, Err(Fault::Down));
    assert_eq!(three(&scripts[2]).await, Err(Fault::Down));
    assert_eq!(scripts.map(|script| script.calls()), [1, 3, 4]);
    assert_eq!(give_ups(&env), [RetriesExhausted; 3]);
}

#[resilient(
    retries = 2,
    backoff = "constant",
    base_delay = "1s",
    total_timeout = "10s",
    max_retry_after = "30s",
    breaker = "rules",
    idempotent = false
)]
async fn guarded(script: &Script) -> Result<(), Fault> {
    script.call()
}

#[tokio::test(start_paused = true)]
async fn the_first_rule_that_applies_is_reported_with_the_functions_own_error() {
    let (long, late) = (Fault::Busy(secs(31)), Fault::Busy(secs(10)));
    let cases = [
        (vec![Fault::Refused, Fault::Rejected], 9, 9, Permanent),
        (vec![Fault::Refused, Fault::Refused, Fault::Down], 9, 9, NotIdempotent),
        (vec![Fault::Refused, Fault::Refused, long.clone()], 3, 9, RetriesExhausted),
        (vec![long.clone()], 1, 9, BreakerOpen),
        (vec![long], 9, 9, RetryAfterTooLong),
        (vec![late.clone()], 9, 9, OutOfTime),
        (vec![Fault::Refused, late], 9, 1, OutOfTime),
        (vec![Fault::Refused, Fault::Refused], 9, 1, BudgetExhausted),
    ];
    for (faults, failures_to_open, tokens, reason) in cases {
        let env = test_util::isolate();
        Config::new()
            .breaker("rules", BreakerConfig::new().consecutive_failures(failures_to_open))
            .budget("rules", BudgetConfig::new().per_second(0.0).burst(tokens))
            .install()
            .unwrap();
        let script = Script::new(faults.clone());
        assert_eq!(guarded(&script).await.as_ref().err(), faults.last());
        assert_eq!((script.calls(), give_ups(&env)), (faults.len(), vec![reason]));
    }
}

#[tokio::test(start_paused = true)]
async fn unlimited_waits_for_a_long_hint_up_to_the_limit() {
    #[resilient(retries = "unlimited", max_retry_after = "30s")]
    async fn call(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let (_env, script) = (test_util::isolate(), Script::new([Fault::Busy(secs(3_600))]));
    call(&script).await.unwrap();
    assert_eq!(script.times(), [secs(0), secs(30)]);
}

#[tokio::test(start_paused = true)]
async fn events_describe_a_troubled_call_and_a_healthy_one_has_none() {
    let env = test_util::isolate();
    guarded(&Script::failing(0)).await.unwrap();
    assert_eq!(env.events(), []);
    guarded(&Script::new([Fault::Busy(ms(1_500)), Fault::Rejected])).await.unwrap_err();
    let events = env.events();
    assert!(matches!(
        &events[..],
        [
            Event::Retry { attempt: 1, wait, label: "Busy", .. },
            Event::GiveUp { reason: Permanent, attempts: 2, label: "Rejected", .. },
        ] if *wait == ms(1_500)
    ));
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_not_retried() {
    #[resilient]
    async fn call(script: &Script) -> Result<(), Fault> {
        script.call()?;
        panic!("in the body")
    }
    let script = Script::failing(0);
    futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(call(&script)))
        .await
        .unwrap_err();
    assert_eq!(script.calls(), 1);
}
