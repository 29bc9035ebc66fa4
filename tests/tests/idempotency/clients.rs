//! What this library's client makes of the layer's answers, over real sockets.

use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::idempotency::{IdempotencyLayer, MemoryStore};
use resilience_core::tower::ServerLayer;
use resilience_core::{Outcome, Policy, Transient, resilient, test_util};
use resilience_tests::{ms, waits};

use crate::support::{Shop, layer};

async fn serve(layer: IdempotencyLayer) -> (Shop, String) {
    let shop = Shop::new(layer);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/charges", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, shop.app().layer(ServerLayer::new())).into_future());
    (shop, url)
}

#[resilient(backoff = "none", policy = policy, idempotency_key = format!("charge/acme/{orders}"))]
async fn charge(url: &str, orders: &'static str, policy: &Policy) -> Result<String, Error> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let request = client.post(url).header("shop", "acme").body(orders).idempotency_key();
    Ok(request.send_checked().await?.text().await?)
}

#[tokio::test]
async fn a_replayed_error_ends_even_an_unlimited_call_and_breakers_ignore_it() {
    let (env, (shop, url)) = (test_util::isolate(), serve(layer(MemoryStore::new())).await);
    let unlimited = Policy::new().retries(u32::MAX);
    for (orders, status, retries) in [("503", 503, 1), ("write 429", 502, 2), ("panic", 507, 2)] {
        for _ in 0..2 {
            assert_eq!(
                charge(&url, orders, &unlimited).await.unwrap_err().status().unwrap(),
                status
            );
        }
        let error = charge(&url, orders, &unlimited).await.unwrap_err();
        assert_eq!((error.breaker_outcome(), error.had_no_effect()), (Outcome::Ignore, false));
        assert_eq!(waits(&env).len(), retries);
    }
    assert_eq!(shop.runs(), 3);
}

#[tokio::test]
async fn a_full_store_is_worth_a_retry() {
    let (_env, (shop, url)) =
        (test_util::isolate(), serve(layer(MemoryStore::with_capacity(0))).await);
    let error = charge(&url, "", &Policy::new()).await.unwrap_err();
    assert!(error.is_transient() && shop.runs() == 0);
}

#[tokio::test]
async fn two_callers_that_time_out_and_retry_are_charged_once() {
    let (env, (shop, url)) = (test_util::isolate(), serve(layer(MemoryStore::new())).await);
    env.no_delays();
    let hasty = Policy::new().retries(u32::MAX).timeout(ms(100));
    let slow_gateway = async {
        while waits(&env).len() < 4 {
            tokio::time::sleep(ms(5)).await;
        }
        shop.open_gate();
    };
    let (one, other, ()) =
        tokio::join!(charge(&url, "wait", &hasty), charge(&url, "wait", &hasty), slow_gateway);
    assert_eq!([one.unwrap(), other.unwrap()], ["run 1"; 2]);
}
