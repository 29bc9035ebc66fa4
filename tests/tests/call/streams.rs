//! `progress`, `idle_timeout` and `fallback_if`.

use resilience_core::test_util::isolate;
use resilience_core::{
    Backoff, Config, ErrorKind, GiveUpReason, Policy, attempt, explain, resilient,
};
use resilience_tests::{Fault, secs};
use tokio::time::{Instant, sleep};

/// Each attempt goes through the positions that `attempts` gives it, a second apart, and then falls silent.
#[resilient(retries = 1, backoff = "none", idle_timeout = "3s", budget = false)]
async fn stream(attempts: impl Fn(u64) -> std::ops::Range<u64> + Copy) -> Result<(), Fault> {
    for position in attempts(attempt::number().into()) {
        sleep(secs(1)).await;
        attempt::progress(position + 1);
        assert_eq!(attempt::remaining(), None, "a server must not be told to stop");
        if position == 49 {
            return Ok(());
        }
    }
    std::future::pending().await
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_gets_further_goes_on() {
    let (_env, start) = (isolate(), Instant::now());
    let (result, report) = explain(stream(|number| number * 10 - 10..number * 10)).await;
    assert_eq!((result, report.attempts(), start.elapsed()), (Ok(()), 5, secs(50 + 4 * 3)));
}

#[tokio::test(start_paused = true)]
async fn one_that_starts_over_is_not_idle_but_runs_out_of_retries() {
    let (_env, start) = (isolate(), Instant::now());
    let error = stream(|_| 0..10).await.unwrap_err();
    assert_eq!((error.kind(), start.elapsed()), (Some(ErrorKind::Timeout), secs(2 * 13)));
    assert!(error.to_string().contains("no progress for 3s after 2 attempts"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn nothing_runs_again_or_falls_back_once_a_token_is_shown() {
    #[resilient(idempotent = true, fallback = |_, _| Ok("other"), fallback_if = |error, _| *error != Fault::Irrelevant)]
    async fn answer(shows: bool, error: Fault) -> Result<&'static str, Fault> {
        if shows {
            attempt::mark_effect();
            attempt::progress(1);
        }
        Err(error)
    }
    let _env = isolate();
    assert_eq!(
        [answer(false, Fault::Down).await, answer(false, Fault::Rejected).await],
        [Ok("other"), Ok("other")]
    );
    assert_eq!(answer(false, Fault::Irrelevant).await, Err(Fault::Irrelevant));
    let (result, report) = explain(answer(true, Fault::Down)).await;
    assert_eq!(
        (result, report.attempts(), report.reason()),
        (Err(Fault::Down), 1, Some(GiveUpReason::NotIdempotent))
    );
}

#[tokio::test(start_paused = true)]
async fn the_predicate_can_take_a_call_that_is_in_doubt() {
    #[resilient(timeout = "1s", fallback = |_, _| Ok("to reconcile"), fallback_if = |_, why| why.in_doubt())]
    async fn pay(hangs: bool) -> Result<&'static str, Fault> {
        attempt::idempotency_key();
        if hangs { std::future::pending().await } else { Err(Fault::Refused) }
    }
    let _env = isolate();
    assert_eq!([pay(true).await, pay(false).await], [Ok("to reconcile"), Err(Fault::Refused)]);
}

#[test]
fn a_queue_is_told_to_wait_out_any_hint() {
    let policy = Policy::new().retries(3);
    assert!(policy.next_wait(1, &Fault::Busy(secs(600))) >= Some(secs(600)));
    let days = policy.next_wait(1, &Fault::Busy(secs(u64::MAX))).unwrap().as_secs() / 86_400;
    assert_eq!(days, 1);
    assert_eq!(
        policy.clone().max_retry_after(secs(60)).next_wait(1, &Fault::Busy(secs(600))),
        None
    );
    assert_eq!(
        [0, 3, 4, u32::MAX].map(|attempts| policy.next_wait(attempts, &Fault::Down).is_some()),
        [true, true, false, false]
    );
}

#[tokio::test(start_paused = true)]
async fn progress_is_no_proof_that_an_earlier_wait_wrote_nothing() {
    #[resilient(idempotent = false)]
    async fn start_and_follow(writes: &mut u32) -> Result<(), Fault> {
        tokio::spawn(sleep(secs(1))).await.unwrap();
        *writes += 1;
        attempt::progress(1);
        tokio::spawn(sleep(secs(1))).await.unwrap();
        Err(Fault::Refused)
    }
    let (_env, mut writes) = (isolate(), 0);
    assert_eq!((start_and_follow(&mut writes).await, writes), (Err(Fault::Refused), 1));
}

#[tokio::test(start_paused = true)]
async fn long_streams_do_not_outvote_failures() {
    let attempts = async |policy: &Policy, positions| {
        let (_env, attempts) = (isolate(), std::cell::Cell::new(0));
        Config::from_toml("breakers.classic.failure_rate = 0.5").unwrap().install().unwrap();
        for call in 0..1_000 {
            let body = || async {
                attempts.set(attempts.get() + 1);
                (call % 5 == 0)
                    .then(|| (1..=positions).for_each(attempt::progress))
                    .ok_or(Fault::Down)
            };
            let _ = policy.run(body).await;
        }
        attempts.get()
    };
    let policy = || Policy::new().retries(3).backoff(Backoff::None);
    for make in [&policy as &dyn Fn() -> Policy, &|| policy().breaker("classic")] {
        assert_eq!(attempts(&make(), 50).await, attempts(&make(), 0).await);
    }
}

#[tokio::test(start_paused = true)]
async fn retries_that_get_further_keep_the_breaker_closed_and_the_budget_full() {
    #[resilient(retries = 1, backoff = "none", breaker = "files")]
    async fn download() -> Result<(), Fault> {
        attempt::progress(attempt::number().into());
        if attempt::number() < 500 { Err(Fault::Down) } else { Ok(()) }
    }
    let _env = isolate();
    Config::from_toml("breakers.files = { consecutive_failures = 3, failure_rate = 0.6 }")
        .unwrap()
        .install()
        .unwrap();
    assert_eq!(download().await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn the_idle_time_runs_from_the_last_step_of_a_task_or_a_nested_call() {
    #[resilient(retries = 0, idle_timeout = "10s")]
    async fn follow(is_spawned: bool) -> Result<(), Fault> {
        if is_spawned {
            let step = async {
                sleep(secs(1)).await;
                attempt::progress(1);
            };
            tokio::spawn(attempt::carry(step));
        } else {
            stream(|_| 0..50).await?;
        }
        std::future::pending().await
    }
    let _env = isolate();
    for (is_spawned, takes) in [(true, 11), (false, 60)] {
        let start = Instant::now();
        assert_eq!(follow(is_spawned).await.unwrap_err().kind(), Some(ErrorKind::Timeout));
        assert_eq!(start.elapsed(), secs(takes));
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_stream_that_keeps_moving_is_not_slow() {
    #[resilient(breaker = "slow")]
    async fn download() -> Result<(), Fault> {
        for position in 1..30 {
            sleep(secs(1)).await;
            attempt::progress(position);
        }
        Ok(())
    }
    let _env = isolate();
    Config::from_toml("breakers.slow.slow_calls = ['2s', 0.8]").unwrap().install().unwrap();
    for _ in 0..50 {
        assert_eq!(download().await, Ok(()));
    }
}
