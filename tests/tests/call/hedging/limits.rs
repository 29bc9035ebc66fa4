//! When there is no hedge, and how many there are.

use resilience_core::{
    Breaker, BreakerConfig, BudgetConfig, BulkheadConfig, Config, Policy, attempt, resilient,
    snapshot, test_util,
};
use resilience_tests::{Fault, ms, secs};
use tokio::time::{advance, sleep};

use crate::hedging::{Server, read};

async fn is_hedged(policy: &Policy) -> bool {
    read(&Server::slow_at_first(), policy).await.unwrap() == 2
}

#[tokio::test(start_paused = true)]
async fn at_most_one_call_in_ten_is_hedged_and_none_while_calls_fail() {
    let (_env, policy) = (test_util::isolate(), Policy::new().retries(0));
    for call in 0..100 {
        assert_eq!(is_hedged(&policy).await, call % 10 == 0);
    }
    for _ in 0..100 {
        read(&Server::new(vec![(99, Err(Fault::Down)); 2]), &policy).await.unwrap_err();
    }
    assert_eq!(snapshot().function("read").unwrap().hedges, 11);
}

#[tokio::test(start_paused = true)]
async fn it_needs_a_free_slot_a_token_and_a_closed_breaker() {
    let _env = test_util::isolate();
    let config =
        Config::new().bulkhead("one", BulkheadConfig::new().max_concurrent(1).max_waiting(5));
    config
        .budget("dry", BudgetConfig::new().burst(1).per_second(0.0).ratio(0.0))
        .install()
        .unwrap();
    let dry = Policy::new().budget("dry");
    read(&Server::new([(0, Err(Fault::Down))]), &dry).await.unwrap();
    let probing = Policy::new()
        .retries(0)
        .breaker(Breaker::new("db", BreakerConfig::new().consecutive_failures(1)));
    read(&Server::new([(0, Err(Fault::Down))]), &probing).await.unwrap_err();
    advance(secs(60)).await;

    for policy in [Policy::new().bulkhead("one"), dry, probing, Policy::new().no_hedge_after()] {
        assert!(!is_hedged(&policy).await, "{policy:?}");
    }
    assert_eq!(
        snapshot().bulkhead("one").map(|one| (one.available, one.waiting, one.refused)),
        Some((1, 0, 0))
    );
    assert!(is_hedged(&Policy::new()).await);
}

#[tokio::test(start_paused = true)]
async fn there_is_none_after_an_effect_or_a_stop() {
    #[resilient]
    async fn keyed() -> Result<attempt::Uuid, Fault> {
        Ok(attempt::idempotency_key())
    }
    #[resilient(hedge_after = "50ms", idempotent = true, retries = 0, stop_on = sleep(ms(stops_at)))]
    async fn write(server: &Server, how: &str, stops_at: u64) -> Result<u32, Fault> {
        match how {
            "mark" => attempt::mark_effect(),
            "nested key" => _ = keyed().await?,
            _ => {}
        }
        server.answer().await
    }
    for (how, stops_at, winner) in
        [("mark", 999, 1), ("nested key", 999, 1), ("", 20, 1), ("", 55, 2)]
    {
        let _env = test_util::isolate();
        assert_eq!(write(&Server::slow_at_first(), how, stops_at).await, Ok(winner), "{how}");
    }
}

#[tokio::test(start_paused = true)]
async fn there_is_none_inside_another_hedged_call() {
    #[resilient(hedge_after = secs(9), idempotent = true)]
    async fn outer() -> Result<bool, Fault> {
        Ok(is_hedged(&Policy::new()).await)
    }
    let _env = test_util::isolate();
    assert_eq!(outer().await, Ok(false));
}

#[tokio::test(start_paused = true)]
async fn a_file_changes_the_delay_or_turns_it_off_but_never_on() {
    #[resilient(name = "plain", policy = "tail", idempotent = true)]
    async fn plain(server: &Server) -> Result<u32, Fault> {
        server.answer().await
    }
    for (value, starts) in [("200ms", &[0, 200][..]), ("none", &[0]), ("p95", &[0])] {
        let _env = test_util::isolate();
        Config::from_toml(format!("policies.tail.hedge_after = {value:?}"))
            .unwrap()
            .install()
            .unwrap();
        let server = Server::slow_at_first();
        read(&server, &Policy::named("tail")).await.unwrap();
        assert_eq!((&server.starts()[..], plain(&Server::slow_at_first()).await), (starts, Ok(1)));
        assert_eq!(
            snapshot().function("plain").unwrap().settings.as_ref().unwrap().hedge_after,
            None
        );
    }
    let error = Config::from_toml("policies.tail.hedge_after = \"p99\"").unwrap_err();
    assert!(error.to_string().contains("\"p95\""), "{error}");
}

#[tokio::test(start_paused = true)]
async fn p95_follows_the_functions_own_times() {
    #[resilient(hedge_after = "p95", idempotent = true)]
    async fn tracked(server: &Server) -> Result<u32, Fault> {
        server.answer().await
    }
    let _env = test_util::isolate();
    for base in [0, 200, 20] {
        for call in 0..2_000 {
            let takes = base + 1 + call * 37 % 100;
            tracked(&Server::new(vec![(takes, Ok(())); 2])).await.unwrap();
        }
        let server = Server::slow_at_first();
        tracked(&server).await.unwrap();
        assert!(server.starts()[1].abs_diff(base + 96) <= 1, "{:?}", server.starts());
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_gives_no_hedge_to_a_call_that_asked_for_none() {
    #[resilient(hedge_after = is_read.then_some(secs(9)), idempotent = true, policy = Policy::new().hedge_after(ms(50)))]
    async fn send(server: &Server, is_read: bool) -> Result<u32, Fault> {
        server.answer().await
    }
    let _env = test_util::isolate();
    assert_eq!(send(&Server::slow_at_first(), false).await, Ok(1));
    assert_eq!(send(&Server::slow_at_first(), true).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn it_pays_quota_and_never_waits_for_it() {
    for (burst, hedged, next_starts) in [(1, false, 9_000), (2, true, 9_940)] {
        let _env = test_util::isolate();
        let file = format!("rate_limits.api = {{ rate = \"6/m\", burst = {burst} }}");
        Config::from_toml(file).unwrap().install().unwrap();
        let policy = Policy::new().rate_limit("api");
        assert_eq!(is_hedged(&policy).await, hedged);
        let next = Server::new([]);
        read(&next, &policy).await.unwrap();
        assert_eq!(next.starts(), [next_starts]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_snapshot_gives_a_delay_or_the_percentile() {
    #[resilient(name = "fixed", hedge_after = "50ms", idempotent = true)]
    async fn _fixed() -> Result<(), Fault> {
        Ok(())
    }
    #[resilient(name = "learnt", hedge_after = "p95", idempotent = true)]
    async fn _learnt() -> Result<(), Fault> {
        Ok(())
    }
    let _env = test_util::isolate();
    let shown = ["fixed", "learnt"]
        .map(|name| snapshot().function(name).unwrap().settings.as_ref().unwrap().hedge_after);
    assert_eq!(serde_json::to_string(&shown).unwrap(), r#"[{"seconds":0.05},"p95"]"#);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_panics_gives_back_its_slot() {
    #[resilience_core::resilient(idempotent = true, hedge_after = "5ms", bulkhead = "fragile")]
    async fn fragile() -> Result<(), resilience_tests::Fault> {
        assert_eq!(resilience_core::attempt::number(), 1, "the hedge panics");
        std::future::pending().await
    }
    let _env = resilience_core::test_util::isolate();
    assert!(tokio::spawn(fragile()).await.unwrap_err().is_panic());
    assert_eq!(resilience_core::snapshot().bulkhead("fragile").unwrap().available, 100);
}
