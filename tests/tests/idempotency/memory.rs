//! The memory store, and the layer's exact times.

use resilience_core::idempotency::MemoryStore;
use resilience_tests::{ms, secs};
use tokio::spawn;
use tokio::time::{Instant, advance};

use crate::support::{Shop, layer, post};

suite!(
    #[tokio::test(start_paused = true)]
    ((), MemoryStore::new())
);

#[tokio::test(start_paused = true)]
async fn a_full_store_refuses_new_keys_and_evicts_nothing_until_a_day_has_passed() {
    let shop = Shop::new(layer(MemoryStore::with_capacity(1_200)));
    assert_eq!([shop.ask("a", "").await, shop.ask("b", "").await], ["200 run 1", "200 run 2"]);
    advance(secs(24 * 3_600) - ms(1)).await;
    assert_eq!(shop.ask("c", "").await, "503 store_unavailable");
    assert_eq!(shop.ask("a", "").await, "200 run 1 again");
    advance(ms(1)).await;
    assert_eq!([shop.ask("c", "").await, shop.ask("a", "").await], ["200 run 3", "200 run 4"]);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_waits_five_seconds_or_until_just_before_its_callers_deadline() {
    let shop = Shop::new(layer(MemoryStore::new()));
    spawn(shop.ask("a", "wait"));
    shop.has_run(1).await;
    for (stated, waited) in [("none", 5_000), ("60000", 5_000), ("1000", 900), ("40", 20), ("0", 0)]
    {
        let start = Instant::now();
        let reply = shop.send(post("a").header("x-request-timeout-ms", stated), "wait").await;
        assert_eq!((reply.status, start.elapsed()), (409, ms(waited)));
        assert_eq!(reply.headers["retry-after"], "1");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hung_handler_is_running_for_ten_minutes_and_then_unknown() {
    let shop = Shop::new(layer(MemoryStore::new()).max_wait(secs(3_600)));
    let start = Instant::now();
    spawn(shop.ask("a", "wait"));
    shop.has_run(1).await;
    assert_eq!(shop.ask("a", "wait").await, "507 outcome_unknown again");
    assert_eq!(start.elapsed().as_secs(), 611);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_repeat_runs_once_the_key_is_freed() {
    let shop = Shop::new(layer(MemoryStore::new()));
    let both =
        [spawn(shop.ask("a", "wait 429 no_effect")), spawn(shop.ask("a", "wait 429 no_effect"))];
    for run in 1..=2 {
        shop.has_run(run).await;
        advance(secs(1)).await;
        assert_eq!(shop.runs(), run);
        shop.open_gate();
    }
    assert_eq!(futures::future::try_join_all(both).await.unwrap(), ["429 run 1", "429 run 2"]);
}

#[tokio::test(start_paused = true)]
async fn handlers_are_capped_even_when_their_clients_have_left() {
    let shop = Shop::new(layer(MemoryStore::new()).max_concurrent(1));
    let client = spawn(shop.ask("a", "wait"));
    shop.has_run(1).await;
    client.abort();
    assert_eq!(shop.ask("b", "").await, "503 store_unavailable");
    assert!(tokio::time::timeout(secs(60), shop.layer.drain()).await.is_err());
    shop.open_gate();
    shop.layer.drain().await;
    assert_eq!(shop.ask("b", "").await, "200 run 2");
}

#[tokio::test(start_paused = true)]
async fn a_response_that_would_overfill_it_is_not_kept() {
    let shop = Shop::new(layer(MemoryStore::with_capacity(1_000)));
    assert_eq!(shop.send(post("a"), "largest").await.body.len(), 1 << 20);
    assert_eq!(shop.ask("a", "largest").await, "507 response_not_kept again");
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_outlasts_a_short_ttl_does_not_run_twice() {
    let shop = Shop::new(layer(MemoryStore::new()).ttl(secs(60)).max_age(secs(30)));
    spawn(shop.ask("a", "wait"));
    shop.has_run(1).await;
    advance(secs(3_600)).await;
    assert_eq!(shop.ask("a", "wait").await, "507 outcome_unknown again");
}

#[tokio::test(start_paused = true)]
async fn one_tenants_large_responses_leave_room_for_another() {
    let shop = Shop::new(layer(MemoryStore::with_capacity(16 << 20)));
    let running: Vec<_> =
        (0..40).map(|key| spawn(shop.ask(&format!("w{key}"), "wait largest 422"))).collect();
    shop.has_run(40).await;
    (0..40).for_each(|_| shop.open_gate());
    futures::future::join_all(running).await;
    assert_eq!(shop.ask("more", "").await, "503 store_unavailable");
    for again in [false, true] {
        let request = http::Request::post("/").header("shop", "other").header("idempotency-key", 1);
        let reply = shop.send(request, "largest").await;
        assert_eq!((reply.status, reply.is_replayed()), (200, again));
    }
}
