//! `attempt::carry`, `attempt::outside` and `attempt::mark_handled`.

use std::sync::Arc;

use futures::FutureExt;
use resilience_core::attempt::{self, carry, outside};
use resilience_core::{BulkheadConfig, Config, GiveUpReason, Policy, resilient, test_util};
use resilience_tests::{Fault, Script, give_ups, ms, secs, waits};
use tokio::spawn;
use tokio::time::sleep;

/// Runs `task` in a task of its own and then fails, and gives the number of attempts.
async fn attempts_with<F: Future<Output = ()> + Send + 'static>(task: impl Fn() -> F) -> usize {
    let script = Script::always(Fault::Down);
    let attempt = || async {
        spawn(carry(task())).await.unwrap();
        script.call()
    };
    Policy::new().run(attempt).await.unwrap_err();
    script.calls()
}

async fn fail_with(fault: Fault, policy: Policy, idempotent: bool) {
    policy.run(|| async { Err::<(), _>(fault.clone()) }).idempotent(idempotent).await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn what_happens_in_a_carried_task_counts_for_its_attempt() {
    let (env, once) = (test_util::isolate(), || Policy::new().retries(0));
    assert_eq!(attempts_with(|| async { attempt::retry_after(secs(30)) }).await, 3);
    assert!(waits(&env).iter().all(|wait| *wait >= secs(30)));
    assert_eq!(attempts_with(|| async { attempt::mark_effect() }).await, 1);
    assert_eq!(attempts_with(|| fail_with(Fault::Down, once(), false)).await, 1);
    assert_eq!(attempts_with(|| fail_with(Fault::Refused, once(), false)).await, 3);
    assert_eq!(attempts_with(|| fail_with(Fault::Down, Policy::new(), true)).await, 1);
    assert_eq!(give_ups(&env).last(), Some(&GiveUpReason::NestedGaveUp));
    let twice_removed = || async { spawn(carry(async { attempt::mark_effect() })).await.unwrap() };
    assert_eq!(attempts_with(twice_removed).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_carried_task_sees_the_number_the_deadline_the_endpoint_and_the_key() {
    fn context() -> impl PartialEq + std::fmt::Debug {
        (
            attempt::number(),
            attempt::remaining(),
            attempt::endpoint_index(),
            attempt::idempotency_key(),
        )
    }
    #[resilient(timeout = "1s", endpoints = ["a", "b"])]
    async fn compare(keys: &mut Vec<attempt::Uuid>) -> Result<(), Fault> {
        assert_eq!(spawn(carry(async { context() })).await.unwrap(), context());
        keys.push(attempt::idempotency_key());
        Err(Fault::Down)
    }
    let (_env, mut keys) = (test_util::isolate(), Vec::new());
    compare(&mut keys).await.unwrap_err();
    assert_eq!(keys, [keys[0]; 3]);
    assert_eq!(spawn(carry(async { attempt::number() })).await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn carrying_is_no_effect_for_the_caller_but_a_key_used_there_is() {
    #[resilient]
    async fn inner(keyed: bool) -> Result<(), Fault> {
        spawn(carry(async move { keyed.then(attempt::idempotency_key) })).await.unwrap();
        Ok(())
    }
    #[resilient]
    async fn outer(script: &Script, keyed: bool) -> Result<(), Fault> {
        inner(keyed).await?;
        script.call()
    }
    let _env = test_util::isolate();
    assert_eq!(outer(&Script::failing(1), false).await, Ok(()));
    assert_eq!(outer(&Script::failing(1), true).await, Err(Fault::Down));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_outlives_its_attempt_is_not_started_twice() {
    let _env = test_util::isolate();
    for (idempotent, writes) in [(None, 1), (Some(true), 3)] {
        let ledger = Arc::new(Script::failing(0));
        let policy = Policy::new().timeout(secs(1));
        let run = policy.run(|| {
            let ledger = Arc::clone(&ledger);
            let write = spawn(carry(async move {
                sleep(secs(5)).await;
                attempt::mark_effect();
                ledger.call()
            }));
            write.map(Result::unwrap)
        });
        match idempotent {
            Some(idempotent) => run.idempotent(idempotent).await.unwrap_err(),
            None => run.await.unwrap_err(),
        };
        sleep(secs(10)).await;
        assert_eq!(ledger.calls(), writes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_left_running_by_a_nested_call_keeps_its_caller_from_retrying() {
    #[resilient]
    async fn inner() -> Result<(), Fault> {
        spawn(carry(sleep(secs(1))));
        Ok(())
    }
    #[resilient]
    async fn outer(script: &Script) -> Result<(), Fault> {
        inner().await?;
        script.call()
    }
    assert_eq!(outer(&Script::failing(1)).await, Err(Fault::Down));
}

#[tokio::test(start_paused = true)]
async fn a_carried_task_shares_a_slot_only_while_its_attempt_holds_it() {
    #[resilient(retries = 0, bulkhead = "one")]
    async fn work(takes: u64) -> Result<(), Fault> {
        sleep(ms(takes)).await;
        Ok(())
    }
    let _env = test_util::isolate();
    Config::new().bulkhead("one", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    let policy = Policy::new().bulkhead("one");
    let parent = policy.run(|| async {
        spawn(carry(work(1))).await.unwrap()?;
        Ok::<_, Fault>(spawn(carry(sleep(ms(5)).then(|()| work(1)))))
    });
    let straggler = parent.await.unwrap();
    work(10).await.unwrap();
    assert!(straggler.await.unwrap().is_err());

    // A sibling keeps the attempt's notes alive, but not its slot.
    let after = |wait| spawn(carry(sleep(ms(wait)).then(|()| work(1))));
    let stragglers = policy.run(|| async { Ok::<_, Fault>([after(2), after(5)]) }).await.unwrap();
    work(10).await.unwrap();
    for straggler in stragglers {
        assert!(straggler.await.unwrap().is_err());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_mark_is_lost_between_threads() {
    let policy = Policy::new().budget(false).max_delay(ms(0));
    for marker in 0..200 {
        let script = Script::always(Fault::Down);
        let attempt = || async {
            let task = |number| {
                spawn(carry(async move { (number == marker % 8).then(attempt::mark_effect) }))
            };
            futures::future::join_all((0..8).map(task)).await;
            script.call()
        };
        policy.run(attempt).await.unwrap_err();
        assert_eq!(script.calls(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn outside_hides_the_attempt_while_polled_and_while_dropped() {
    #[resilient(idempotent = false)]
    async fn refresh(takes: u64) -> Result<(), Fault> {
        assert_eq!((attempt::number(), attempt::remaining()), (1, None));
        sleep(secs(takes)).await;
        Ok(())
    }
    #[resilient(timeout = "2s")]
    async fn call(script: &Script) -> Result<(), Fault> {
        outside(refresh(if attempt::number() == 1 { 9 } else { 1 })).await?;
        assert_eq!(attempt::remaining(), Some(secs(1)));
        script.call()
    }
    let _env = test_util::isolate();
    assert_eq!(call(&Script::failing(1)).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_handled_failure_allows_a_retry_but_its_effects_stay() {
    #[resilient]
    async fn load(script: &Script, handles: bool, idempotent: bool) -> Result<(), Fault> {
        fail_with(Fault::Down, Policy::new(), idempotent).await;
        if handles {
            attempt::mark_handled();
        }
        script.call()
    }
    let _env = test_util::isolate();
    for (handles, idempotent, calls) in [(false, true, 1), (true, true, 2), (true, false, 1)] {
        let script = Script::failing(1);
        let _ = load(&script, handles, idempotent).await;
        assert_eq!(script.calls(), calls);
    }
}
