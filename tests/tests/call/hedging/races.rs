//! Which attempt decides, and what the other leaves behind.

use std::panic::AssertUnwindSafe;
use std::sync::Mutex;

use futures::FutureExt;
use resilience_core::http::RequestBuilderExt;
use resilience_core::{
    Breaker, BreakerConfig, BulkheadConfig, Config, ErrorKind, Policy, attempt, resilient,
    snapshot, test_util,
};
use resilience_tests::{Fault, Script, ms};
use tokio::time::{sleep, timeout};

use crate::hedging::{Server, read};

#[tokio::test(start_paused = true)]
async fn a_hedge_wins_only_by_succeeding() {
    use Fault::{Busy, Down, Rejected};

    for (replies, result, starts, end) in [
        ([(50, Ok(())), (10, Ok(()))], Ok(1), &[0][..], 50),
        ([(1_000, Ok(())), (10, Ok(()))], Ok(2), &[0, 50], 60),
        ([(70, Ok(())), (99, Ok(()))], Ok(1), &[0, 50], 70),
        // A replica that lags does not know of the row yet.
        ([(75, Ok(())), (10, Err(Rejected))], Ok(1), &[0, 50], 75),
        ([(70, Err(Rejected)), (99, Ok(()))], Err(Rejected), &[0, 50], 70),
        ([(200, Ok(())), (0, Err(Down))], Ok(1), &[0, 50], 200),
        ([(70, Err(Down)), (99, Ok(()))], Ok(2), &[0, 50], 149),
        // Both fail, and the retry obeys the hint of either.
        ([(70, Err(Down)), (99, Err(Down))], Ok(3), &[0, 50, 249], 249),
        ([(200, Err(Down)), (10, Err(Busy(ms(700))))], Ok(3), &[0, 50, 900], 900),
        // A retry is not hedged.
        ([(10, Err(Down)), (500, Ok(()))], Ok(2), &[0, 110], 610),
    ] {
        let (_env, server) = (test_util::isolate(), Server::new(replies.clone()));
        assert_eq!(read(&server, &Policy::new()).await, result, "{replies:?}");
        assert_eq!((&server.starts()[..], server.now()), (starts, end), "{replies:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_attempt_has_its_own_timeout_and_both_the_total() {
    let once = || Policy::new().retries(0);
    for (policy, second, result, end) in [
        (once().timeout(ms(100)), 90, Ok(2), 140),
        (once().timeout(ms(100)), 999, Err(ErrorKind::Timeout), 150),
        (once().total_timeout(ms(100)), 90, Err(ErrorKind::TotalTimeout), 100),
    ] {
        let (_env, server) = (test_util::isolate(), Server::new([(999, Ok(())), (second, Ok(()))]));
        let got = read(&server, &policy).await.map_err(|error| error.kind().unwrap());
        assert_eq!((got, server.now()), (result, end));
    }
}

#[tokio::test(start_paused = true)]
async fn a_breaker_ignores_the_dropped_attempt_but_not_the_failed_one() {
    for (second, attempts, failure_rate) in [(Ok(()), 1, 0.0), (Err(Fault::Down), 2, 0.5)] {
        let _env = test_util::isolate();
        let policy = Policy::new().breaker(Breaker::new("own", BreakerConfig::new()));
        read(&Server::new([(1_000, Ok(())), (10, second)]), &policy).await.unwrap();
        let snapshot = snapshot();
        let (breaker, function) =
            (snapshot.breaker("own").unwrap(), snapshot.function("read").unwrap());
        assert_eq!((breaker.window_attempts, breaker.failure_rate), (attempts, failure_rate));
        assert_eq!(
            (function.attempts, function.hedges, function.retries, function.saved_by_retry),
            (2, 1, 0, 0)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn both_attempts_give_a_request_the_same_key() {
    #[resilient(hedge_after = "50ms", idempotent = true)]
    async fn send(server: &Server, keys: &Mutex<Vec<String>>, after: u64) -> Result<u32, Fault> {
        sleep(ms(after)).await;
        let request =
            reqwest::Client::new().post("http://127.0.0.1/a").idempotency_key().build().unwrap();
        keys.lock().unwrap().push(format!(
            "{:?} {}",
            request.headers(),
            attempt::idempotency_key()
        ));
        server.answer().await
    }
    for after in [0, 60] {
        let (_env, keys) = (test_util::isolate(), Mutex::default());
        assert_eq!(send(&Server::slow_at_first(), &keys, after).await, Ok(2));
        let keys = keys.into_inner().unwrap();
        assert_eq!(keys, [keys[0].as_str(); 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_only_the_loser_used_stops_the_callers_retries() {
    #[resilient(hedge_after = "50ms", idempotent = true)]
    async fn inner(server: &Server, user: u32) -> Result<u32, Fault> {
        if attempt::number() == user {
            attempt::idempotency_key();
        }
        server.answer().await
    }
    #[resilient]
    async fn outer(
        server: &Server,
        user: u32,
        script: &Script,
        patience: u64,
    ) -> Result<(), Fault> {
        let _ = timeout(ms(patience), inner(server, user)).await;
        script.call()
    }
    for patience in [55, 5_000] {
        for (user, first, calls) in [(0, 1_000, 2), (1, 1_000, 1), (2, 57, 1)] {
            let (_env, script) = (test_util::isolate(), Script::failing(1));
            let _ =
                outer(&Server::new([(first, Ok(())), (10, Ok(()))]), user, &script, patience).await;
            assert_eq!(script.calls(), calls, "{patience} {user}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_drop_at_any_time_or_a_panic_in_either_attempt_hands_back_both_slots() {
    #[resilient(
        name = "fragile",
        hedge_after = "5ms",
        idempotent = true,
        bulkhead = "db",
        breaker = "db",
        base_delay = "2ms"
    )]
    async fn fragile(panics: u32) -> Result<(), Fault> {
        sleep(ms(10)).await;
        assert_ne!(attempt::number(), panics, "a bug in the body");
        Err(Fault::Down)
    }
    for (drop_at, panics) in (0..45).map(|at| (at, 0)).chain([(99, 1), (99, 2)]) {
        let _env = test_util::isolate();
        Config::new().bulkhead("db", BulkheadConfig::new().max_concurrent(2)).install().unwrap();
        let ended = AssertUnwindSafe(timeout(ms(drop_at), fragile(panics))).catch_unwind().await;
        assert_eq!(ended.is_err(), panics > 0);
        let snapshot = snapshot();
        let function = snapshot.function("fragile").unwrap();
        assert_eq!(snapshot.bulkhead("db").unwrap().available, 2, "{drop_at}");
        assert_eq!(
            (function.cancelled + function.give_ups.len() as u64, function.hedges),
            (1, u64::from(drop_at >= 5))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_hedge_goes_to_another_replica_whose_breaker_is_its_own() {
    #[resilient(hedge_after = "50ms", idempotent = true, endpoints = ["a", "b"], policy = policy)]
    async fn replicated(server: &Server, policy: &Policy) -> Result<(usize, usize), Fault> {
        let before = attempt::endpoint_index();
        server.answer().await.map(|_| (before, attempt::endpoint_index()))
    }
    for (second, winner, open) in [(Ok(()), 1, ""), (Err(Fault::Down), 0, "b is open")] {
        let _env = test_util::isolate();
        let policy =
            Policy::new().breaker(Breaker::new("db", BreakerConfig::new().consecutive_failures(1)));
        let server = Server::new([(1_000, Ok(())), (10, second)]);
        assert_eq!(replicated(&server, &policy).await, Ok((winner, winner)));
        let table = snapshot().to_string();
        assert!(table.contains(open) && !table.contains("a is open"), "{table}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_nested_write_is_made_once_whenever_the_hedge_starts() {
    #[resilient(idempotent = true)]
    async fn charge(ledger: &Script) -> Result<(), Fault> {
        attempt::idempotency_key();
        ledger.call()?;
        sleep(ms(200)).await;
        Ok(())
    }
    #[resilient(hedge_after = ms(delay), idempotent = true)]
    async fn order(ledger: &Script, reads_for: u64, delay: u64) -> Result<(), Fault> {
        sleep(ms(reads_for)).await;
        charge(ledger).await?;
        attempt::checkpoint();
        sleep(ms(200)).await;
        Ok(())
    }
    for (reads_for, hedge_after) in [(0, 50), (0, 300), (60, 50), (500, 50)] {
        let (_env, ledger) = (test_util::isolate(), Script::failing(0));
        order(&ledger, reads_for, hedge_after).await.unwrap();
        assert_eq!(ledger.calls(), 1, "{reads_for} {hedge_after}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_loser_that_carried_its_context_does_not_hide_the_winners_key() {
    #[resilient(hedge_after = "50ms", idempotent = true)]
    async fn inner(server: &Server) -> Result<attempt::Uuid, Fault> {
        tokio::spawn(attempt::carry(async {})).await.unwrap();
        server.answer().await.map(|_| attempt::idempotency_key())
    }
    #[resilient]
    async fn outer(script: &Script) -> Result<(), Fault> {
        inner(&Server::slow_at_first()).await?;
        script.call()
    }
    let _env = test_util::isolate();
    assert_eq!(outer(&Script::failing(1)).await, Err(Fault::Down));
}

#[tokio::test(start_paused = true)]
async fn a_hang_counts_when_a_callers_timeout_drops_both_attempts() {
    let _env = test_util::isolate();
    let policy = Policy::new().breaker(Breaker::new("own", BreakerConfig::new()));
    let server = Server::new(vec![(999, Ok(())); 2]);
    Policy::new().retries(0).timeout(ms(80)).run(|| read(&server, &policy)).await.unwrap_err();
    assert_eq!(
        snapshot().breaker("own").map(|one| (one.window_attempts, one.failure_rate)),
        Some((1, 1.0))
    );
}

#[tokio::test(start_paused = true)]
async fn a_skipped_hedge_leaves_the_other_replica_for_the_retry() {
    #[resilient(hedge_after = "50ms", idempotent = true, endpoints = ["a", "b"], bulkhead = "narrow")]
    async fn replicated(server: &Server) -> Result<usize, Fault> {
        server.answer().await.map(|_| attempt::endpoint_index())
    }
    let _env = test_util::isolate();
    Config::new()
        .bulkhead("narrow", BulkheadConfig::new().max_concurrent(1).max_waiting(5))
        .install()
        .unwrap();
    assert_eq!(replicated(&Server::new([(99, Err(Fault::Down))])).await, Ok(1));
}
