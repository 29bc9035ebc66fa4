//! Settings as a value: named, passed to the attribute, or run directly.

use std::future::{IntoFuture, pending, ready};
use std::sync::Arc;

use resilience_core::{
    Backoff, Breaker, Config, ErrorKind, GiveUpReason, Policy, attempt, resilient, test_util,
};
use resilience_tests::{Fault, Script, give_ups, ms, secs};

#[resilient(retries = 1, backoff = "constant", base_delay = "10ms", policy = "tuned")]
async fn by_name(script: &Script) -> Result<(), Fault> {
    script.call()
}

#[resilient(retries = 0, backoff = "constant", base_delay = ms(10), policy = policy)]
async fn by_value(script: &Script, policy: &Policy) -> Result<(), Fault> {
    script.call()
}

/// The milliseconds at which a call tries a dependency that stays down.
async fn tries(call: impl AsyncFnOnce(&Script) -> Result<(), Fault>) -> Vec<u128> {
    let script = Script::always(Fault::Down);
    call(&script).await.unwrap_err();
    script.times().iter().map(|time| time.as_millis()).collect()
}

async fn runs(policy: &Policy) -> Vec<u128> {
    tries(async |script| policy.run(|| ready(script.call())).await).await
}

fn install(policy: Policy) {
    Config::new().policy("tuned", policy).install().unwrap();
}

#[tokio::test(start_paused = true)]
async fn named_policy_overrides_only_what_its_latest_install_sets() {
    let _env = test_util::isolate();
    assert_eq!(tries(by_name).await, [0, 10]);
    install(Policy::new().retries(2));
    assert_eq!(tries(by_name).await, [0, 10, 20]);
    install(Policy::new().base_delay(ms(30)));
    assert_eq!(tries(by_name).await, [0, 30]);
}

#[tokio::test(start_paused = true)]
async fn policy_value_overrides_literals_and_expressions() {
    let _env = test_util::isolate();
    for (policy, times) in [
        (Policy::new(), vec![0]),
        (Policy::new().retries(2), vec![0, 10, 20]),
        (Policy::new().retries(1).base_delay(ms(30)), vec![0, 30]),
        (Policy::new().retries(9).total_timeout(ms(25)), vec![0, 10, 20]),
    ] {
        assert_eq!(tries(async |script| by_value(script, &policy).await).await, times);
    }
}

#[tokio::test(start_paused = true)]
async fn config_overrides_a_named_value_which_overrides_the_attribute() {
    let _env = test_util::isolate();
    let policy = Policy::named("tuned").retries(1).base_delay(ms(30));
    install(Policy::new().retries(2));
    assert_eq!(tries(async |script| by_value(script, &policy).await).await, [0, 30, 60]);
}

#[tokio::test(start_paused = true)]
async fn policy_can_bring_a_breaker() {
    let _env = test_util::isolate();
    install(Policy::new().breaker("shut"));
    Breaker::named("shut").force_open();
    assert!(tries(by_name).await.is_empty());
    assert!(runs(&Policy::named("tuned")).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn run_follows_the_policy() {
    let _env = test_util::isolate();
    let policy = Policy::new().retries(3).backoff(Backoff::Exponential).max_delay(ms(300));
    assert_eq!(runs(&policy).await, [0, 100, 300, 600]);
}

#[tokio::test(start_paused = true)]
async fn run_with_retry_if_keeps_hints() {
    let _env = test_util::isolate();
    let script = Script::new([Fault::Busy(secs(3)), Fault::Rejected, Fault::Down]);
    let run = Policy::new().retries(9).backoff(Backoff::None).run(|| ready(script.call()));
    assert_eq!(run.retry_if(|error| *error != Fault::Down).await, Err(Fault::Down));
    assert_eq!(script.times(), [0, 3, 3].map(secs));
}

#[tokio::test(start_paused = true)]
async fn run_takes_a_foreign_error() {
    let _env = test_util::isolate();
    let run = Policy::new().timeout(ms(10)).run(pending::<Result<(), (ErrorKind, u32)>>);
    let run = run.idempotent(true);
    let result = run.retry_if(|_| false).into_error(|error| (error.kind(), error.attempts())).await;
    assert_eq!(result, Err((ErrorKind::Timeout, 3)));
}

#[tokio::test(start_paused = true)]
async fn run_that_is_not_idempotent_repeats_only_harmless_failures() {
    let env = test_util::isolate();
    let script = Script::new([Fault::Refused, Fault::Down]);
    let result = Policy::new().run(|| ready(script.call())).idempotent(false).await;
    assert_eq!((result, script.calls()), (Err(Fault::Down), 2));
    assert_eq!(give_ups(&env), [GiveUpReason::NotIdempotent]);
}

#[tokio::test(start_paused = true)]
async fn no_run_repeats_after_a_marked_effect() {
    let _env = test_util::isolate();
    let script = Script::failing(2);
    let write = || async {
        attempt::mark_effect();
        script.call()
    };
    assert_eq!(Policy::new().run(write).await, Err(Fault::Down));
    assert_eq!(Policy::new().run(write).idempotent(true).await, Err(Fault::Down));
    assert_eq!(script.calls(), 2);
}

#[tokio::test(start_paused = true)]
async fn clones_share_a_budget_and_other_policies_do_not() {
    let _env = test_util::isolate();
    let make = || Policy::new().retries(70).backoff(Backoff::None);
    let policy = make();
    let clone = policy.clone();
    assert_eq!(runs(&policy).await.len(), 71);
    assert_eq!(runs(&clone).await.len(), 31);
    assert_eq!(runs(&make()).await.len(), 71);
    assert_eq!(runs(&clone.budget(false)).await.len(), 71);
}

#[tokio::test(start_paused = true)]
async fn run_can_be_spawned_alone_or_inside_a_task() {
    let _env = test_util::isolate();
    let policy = Arc::new(Policy::new());
    let script = Script::failing(2);
    tokio::spawn(policy.run(move || ready(script.call())).into_future()).await.unwrap().unwrap();
    let task = tokio::spawn(async move {
        let script = Script::failing(2);
        let run = policy.run(|| async { script.call().map(|()| attempt::number()) });
        run.retry_if(|error| *error == Fault::Down).into_error(Fault::Limit).await
    });
    assert_eq!(task.await.unwrap(), Ok(3));
}
