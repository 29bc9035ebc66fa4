use std::cell::RefCell;
use std::collections::HashSet;

use resilience_core::attempt::{self, Uuid};
use resilience_core::{resilient, test_util};
use resilience_tests::Fault;

use crate::nested::attempts_around;

#[tokio::test(start_paused = true)]
async fn step_keys_are_stable_within_a_call_and_distinct_otherwise() {
    let _env = test_util::isolate();
    let seen = RefCell::new(Vec::new());
    for _ in 0..2 {
        let reply = call!([] {
            let [debit, credit] = ["debit", "credit"].map(attempt::idempotency_key_for);
            seen.borrow_mut().push([debit, credit, attempt::idempotency_key()]);
            Err(Fault::Down)
        });
        reply.await.unwrap_err();
    }
    let seen = seen.into_inner();
    assert_eq!(seen, [[seen[0]; 3], [seen[3]; 3]].concat());
    assert_eq!(seen.iter().flatten().collect::<HashSet<_>>().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_refused_step_does_not_disprove_the_steps_before_it() {
    let _env = test_util::isolate();
    let transfer = async || {
        call!([retries = 0] {
            attempt::idempotency_key_for("debit");
            attempt::idempotency_key_for("credit");
            Err(Fault::Refused)
        })
        .await
    };
    assert_eq!(attempts_around(transfer).await, 1);
}

#[tokio::test(start_paused = true)]
async fn joined_calls_and_their_caller_each_keep_their_own_key() {
    let _env = test_util::isolate();
    #[resilient]
    async fn key() -> Result<Uuid, Fault> {
        let key = attempt::idempotency_key();
        tokio::task::yield_now().await;
        assert_eq!(attempt::idempotency_key(), key);
        Ok(key)
    }
    let reply = call!([] {
        let own = attempt::idempotency_key();
        let (left, right) = tokio::try_join!(key(), key())?;
        assert_eq!(HashSet::from([own, left, right]).len(), 3);
        assert_eq!(attempt::idempotency_key(), own);
        Ok(())
    });
    assert_eq!(reply.await, Ok(()));
}

#[test]
#[should_panic = "outside an attempt"]
fn outside_an_attempt_there_is_no_step_key() {
    attempt::idempotency_key_for("debit");
}
