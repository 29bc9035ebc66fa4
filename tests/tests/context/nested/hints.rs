use resilience_core::{GiveUpReason, attempt, test_util};
use resilience_tests::{Fault, Script, give_ups, ms, secs, waits};

#[tokio::test(start_paused = true)]
async fn a_hint_lengthens_only_the_next_wait() {
    let _env = test_util::isolate();
    let script = Script::failing(3);
    let reply = call!([retries = 3, backoff = "constant"] {
        match attempt::number() {
            1 => attempt::retry_after(secs(2)),
            3 => attempt::retry_after(ms(1)),
            _ => {}
        }
        script.call()
    });
    assert_eq!((reply.await, script.times()), (Ok(()), [0, 2000, 2100, 2200].map(ms).to_vec()));
}

#[tokio::test(start_paused = true)]
async fn an_overlong_hint_ends_the_call() {
    let env = test_util::isolate();
    let reply = call!([] {
        attempt::retry_after(std::time::Duration::MAX);
        Err(Fault::Down)
    });
    assert_eq!(reply.await, Err(Fault::Down));
    assert_eq!((give_ups(&env), waits(&env)), (vec![GiveUpReason::RetryAfterTooLong], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_hint_belongs_to_the_innermost_call() {
    let env = test_util::isolate();
    let reply = call!([retries = 1, backoff = "constant"] {
        call!([] {
            attempt::retry_after(secs(9));
            Ok(())
        })
        .await?;
        Err(Fault::Down)
    });
    assert_eq!((reply.await, waits(&env)), (Err(Fault::Down), vec![ms(100)]));
}
