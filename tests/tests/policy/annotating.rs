//! `annotate_err`.

use resilience_core::{Policy, attempt, resilient, test_util};
use resilience_tests::{Fault, Script, secs};
use tokio::time::sleep;

#[resilient(
    backoff = "constant",
    base_delay = "1s",
    policy = policy,
    annotate_err = |error, why| {
        let (attempts, elapsed) = (why.attempts(), why.elapsed());
        error.context(format!("{what} {} {attempts} {elapsed:?} {}", why.reason(), why.may_have_had_effect()))
    },
)]
async fn call(what: String, script: &Script, policy: &Policy) -> anyhow::Result<()> {
    drop(what);
    sleep(secs(2)).await;
    Ok(script.call()?)
}

#[tokio::test(start_paused = true)]
async fn every_failed_call_is_annotated_once() {
    let _env = test_util::isolate();
    let (plain, hasty) = (Policy::new(), Policy::new().total_timeout(secs(1)).retries(1));
    for (faults, policy, note) in [
        (vec![Fault::Refused; 3], &plain, "get retries_exhausted 3 8s false"),
        (vec![Fault::Down, Fault::Rejected], &plain, "get permanent 2 5s true"),
        (vec![], &hasty, "get out_of_time 1 1s true"),
    ] {
        let error = call("get".into(), &Script::new(faults), policy).await.unwrap_err();
        assert_eq!((error.to_string().as_str(), error.chain().count()), (note, 2));
    }
    call("get".into(), &Script::failing(1), &plain).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_failed_fallback_or_a_write_under_a_derived_key_may_have_had_an_effect() {
    #[resilient(idempotency_key = order)]
    async fn charge(order: u32) -> Result<attempt::Uuid, Fault> {
        Ok(attempt::idempotency_key())
    }
    fn note(_: Fault, why: &resilience_core::GiveUp) -> Fault {
        if why.may_have_had_effect() { Fault::Down } else { Fault::Refused }
    }
    #[resilient(annotate_err = note)]
    async fn charges(order: u32) -> Result<(), Fault> {
        charge(order).await?;
        Err(Fault::Refused)
    }
    #[resilient(fallback = async |_, _| Err(Fault::Down), annotate_err = note)]
    async fn falls_back() -> Result<(), Fault> {
        Err(Fault::Refused)
    }
    assert_eq!([charges(1).await, falls_back().await], [Err(Fault::Down), Err(Fault::Down)]);
}

#[tokio::test(start_paused = true)]
async fn it_runs_after_a_fallback_that_fails() {
    #[resilient(
        retries = 0,
        retry_if = |_| true,
        fallback = async |_, _| {
            sleep(secs(3)).await;
            if rescues { Ok(()) } else { Err("fallback".to_owned()) }
        },
        annotate_err = |error, why| format!("{error} {:?} {}", why.elapsed(), attempt::number()),
    )]
    async fn call(rescues: bool) -> Result<(), String> {
        Err("body".to_owned())
    }
    assert_eq!([call(true).await, call(false).await], [Ok(()), Err("fallback 3s 1".to_owned())]);
}
