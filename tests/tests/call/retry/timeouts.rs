use std::future::pending;

use resilience_core::{ErrorKind, Event, GiveUpReason, Transient, resilient, test_util};
use resilience_tests::{Fault, Script, give_ups, ms, secs};
use tokio::time::{Instant, sleep};

#[tokio::test(start_paused = true)]
async fn each_attempt_has_its_own_timeout_within_the_total() {
    #[resilient(
        retries = 9,
        backoff = "constant",
        base_delay = "100ms",
        timeout = "500ms",
        total_timeout = "1400ms"
    )]
    async fn call(script: &Script) -> Result<(), Fault> {
        script.call()?;
        pending().await
    }
    let (env, script, start) = (test_util::isolate(), Script::failing(0), Instant::now());
    assert_eq!(call(&script).await.unwrap_err().kind(), Some(ErrorKind::TotalTimeout));
    assert_eq!((script.times(), start.elapsed()), ([0, 600, 1200].map(ms).to_vec(), ms(1400)));
    assert_eq!(give_ups(&env), [GiveUpReason::OutOfTime]);
    let limit = |event| if let Event::Timeout { limit, .. } = event { Some(limit) } else { None };
    assert_eq!(
        env.events().into_iter().filter_map(limit).collect::<Vec<_>>(),
        [500, 500, 1400].map(ms)
    );
}

#[tokio::test(start_paused = true)]
async fn a_reply_at_the_deadline_wins() {
    #[resilient(retries = 0, timeout = "1s")]
    async fn call() -> Result<(), Fault> {
        sleep(secs(1)).await;
        Ok(())
    }
    assert_eq!(call().await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_transient_whatever_the_error_type_says() {
    #[derive(Debug, Transient)]
    struct Opaque(u32);
    impl From<resilience_core::Error> for Opaque {
        fn from(error: resilience_core::Error) -> Self {
            Self(error.attempts())
        }
    }
    #[resilient(timeout = "1s")]
    async fn call() -> Result<(), Opaque> {
        pending().await
    }
    let _env = test_util::isolate();
    assert_eq!(call().await.unwrap_err().0, 3);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_may_have_had_an_effect() {
    #[resilient(timeout = "1s", idempotent = false)]
    async fn call() -> Result<(), Fault> {
        pending().await
    }
    let env = test_util::isolate();
    assert_eq!(call().await.unwrap_err().kind(), Some(ErrorKind::Timeout));
    assert_eq!(give_ups(&env), [GiveUpReason::NotIdempotent]);
}

#[tokio::test(start_paused = true)]
async fn a_finished_call_leaves_no_timer_for_a_paused_clock_to_jump_to() {
    #[resilient(timeout = "1h")]
    async fn call() -> Result<(), Fault> {
        tokio::task::yield_now().await;
        Ok(())
    }
    let start = Instant::now();
    call().await.unwrap();
    let (done, from_a_real_thread) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        std::thread::sleep(ms(20));
        done.send(())
    });
    from_a_real_thread.await.unwrap();
    assert_eq!(start.elapsed(), ms(0));
}
