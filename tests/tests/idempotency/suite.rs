//! What every store must do. Real stores have real clocks, so these wait for changes and time nothing.

use std::time::Duration;

use axum::Router;
use futures::future::join_all;
use http::{Method, StatusCode};
use resilience_core::idempotency::Store;
use resilience_tests::{ms, secs};
use tokio::spawn;
use tower::ServiceExt;

use crate::support::{Shop, layer, post};

/// Makes each of these a test. `$open` gives a guard, and an empty store.
macro_rules! suite {
    ($(#[$attribute:meta])+ $open:expr) => {
        suite!(@each [$(#[$attribute])+] $open;
            a_repeat_is_replayed_by_any_clone_of_the_store
            racing_requests_run_once_and_all_get_the_answer
            another_request_under_the_same_key_is_refused
            keys_and_tenants_are_only_data_and_never_run_together
            headers_and_bodies_are_kept_whole_but_for_secrets
            a_response_that_cannot_be_kept_is_passed_on_and_not_run_again
            errors_are_kept_unless_nothing_happened
            a_handler_outlives_its_client_and_its_lease_is_renewed
            a_lapsed_claim_is_unknown_until_its_owner_completes_it
            a_panic_leaves_the_outcome_unknown
            a_handler_that_is_safe_to_rerun_is_run_again
            a_replaced_owner_neither_completes_nor_frees_the_key
            a_key_that_is_freed_for_a_rerun_remembers_its_request
            trailers_are_kept
            a_tenant_that_does_its_worst_leaves_room_for_another
            a_record_expires
            the_longest_settings_work
        );
    };
    (@each $attributes:tt $open:expr; $($name:ident)+) => {
        $(suite!(@one $attributes $open; $name);)+
    };
    (@one [$(#[$attribute:meta])+] $open:expr; $name:ident) => {
        $(#[$attribute])+
        async fn $name() {
            let (_guard, store) = $open;
            $crate::suite::$name(store).await;
        }
    };
}

pub async fn a_repeat_is_replayed_by_any_clone_of_the_store(store: impl Store + Clone) {
    let shop = Shop::new(layer(store.clone()));
    assert_eq!(shop.ask("a", "201").await, "201 run 1");
    assert_eq!(shop.with(layer(store)).ask("\"a\"", "201").await, "201 run 1 again");
    assert_eq!(shop.ask("b", "201").await, "201 run 2");
}

pub async fn racing_requests_run_once_and_all_get_the_answer(store: impl Store) {
    let shop = Shop::new(layer(store).max_wait(secs(60)));
    let racing: Vec<_> = (0..30).map(|_| spawn(shop.ask("a", "wait"))).collect();
    shop.has_run(1).await;
    assert_eq!(
        shop.with(shop.layer.clone().max_wait(ms(20))).ask("a", "wait").await,
        "409 key_in_use"
    );
    shop.open_gate();
    let mut replies: Vec<_> = join_all(racing).await.into_iter().map(Result::unwrap).collect();
    replies.sort();
    assert_eq!(replies[0], "200 run 1");
    assert_eq!(replies[1..], ["200 run 1 again"; 29]);
}

pub async fn another_request_under_the_same_key_is_refused(store: impl Store) {
    let shop = Shop::new(layer(store));
    let first = spawn(shop.ask("a", "wait"));
    shop.has_run(1).await;
    assert_eq!(shop.ask("a", "wait ").await, "422 key_reused");
    shop.open_gate();
    first.await.unwrap();
    for other in
        [post("a").method(Method::PATCH), post("a").uri("/refunds"), post("a").uri("/charges?x")]
    {
        assert_eq!(shop.send(other, "wait").await.brief(), "422 key_reused");
    }
    assert_eq!(shop.ask("a", "wait").await, "200 run 1 again");
}

pub async fn keys_and_tenants_are_only_data_and_never_run_together(store: impl Store) {
    let (shop, longest) = (Shop::new(layer(store)), "k".repeat(255));
    let pairs = [
        ("a", "b:c"),
        ("a:b", "c"),
        ("ab", "c"),
        ("a", "bc"),
        ("", "abc"),
        ("'; DROP TABLE x; --", "{tag}*%s$1"),
        ("a", "é\"\\"),
        ("a", &longest),
    ];
    for again in ["", " again"] {
        for (number, (tenant, key)) in pairs.into_iter().enumerate() {
            let request = http::Request::post("/")
                .header("shop", tenant)
                .header("idempotency-key", key.as_bytes());
            assert_eq!(
                shop.send(request, "").await.brief(),
                format!("200 run {}{again}", number + 1)
            );
        }
    }
}

pub async fn headers_and_bodies_are_kept_whole_but_for_secrets(store: impl Store) {
    let shop = Shop::new(layer(store));
    let first = shop.send(post("a"), "headers largest").await;
    let again = shop.send(post("a"), "headers largest").await;
    assert!(
        !first.is_replayed()
            && again.is_replayed()
            && first.body == again.body
            && first.body.len() == 1 << 20
    );
    assert!(
        again
            .headers
            .get_all("link")
            .iter()
            .map(|value| value.as_bytes())
            .eq([&b"one"[..], b"\xfftwo"])
    );
    for name in ["set-cookie", "www-authenticate", "connection", "x-hop"] {
        assert!(first.headers.contains_key(name) && !again.headers.contains_key(name), "{name}");
    }
}

pub async fn a_response_that_cannot_be_kept_is_passed_on_and_not_run_again(store: impl Store) {
    let shop = Shop::new(layer(store).safe_to_rerun(true));
    for (order, length) in [("stream", 2), ("large", (2 << 20) + 1)] {
        assert_eq!(shop.send(post(order), order).await.body.len(), length);
        assert_eq!(shop.ask(order, order).await, "507 response_not_kept again");
    }
}

pub async fn errors_are_kept_unless_nothing_happened(store: impl Store) {
    let shop = Shop::new(layer(store));
    for (orders, status, is_kept) in [
        ("400", 400, true),
        ("500", 500, true),
        ("503", 503, true),
        ("401", 401, false),
        ("405", 405, false),
        ("425", 425, false),
        ("429", 429, false),
        ("503 no_effect", 503, false),
        ("write 401", 401, true),
        ("write 429", 502, true),
        ("307", 307, false),
        ("308", 308, false),
        ("pause 307", 307, true),
        ("pause 401", 401, true),
        ("pause 429", 429, true),
        ("pause 429 no_effect", 429, false),
    ] {
        let (run, first) = (shop.runs() + 1, shop.ask(orders, orders).await);
        assert_eq!(first, format!("{status} run {run}"));
        let expected =
            if is_kept { format!("{first} again") } else { format!("{status} run {}", run + 1) };
        assert_eq!(shop.ask(orders, orders).await, expected);
    }
}

pub async fn a_handler_outlives_its_client_and_its_lease_is_renewed(store: impl Store) {
    let shop = Shop::new(layer(store).lease(ms(1_500)).max_wait(ms(2_000)));
    let client = spawn(shop.ask("a", "wait"));
    shop.has_run(1).await;
    client.abort();
    assert_eq!(shop.ask("a", "wait").await, "409 key_in_use");
    shop.open_gate();
    shop.layer.drain().await;
    assert_eq!(shop.ask("a", "wait").await, "200 run 1 again");
}

pub async fn a_lapsed_claim_is_unknown_until_its_owner_completes_it(store: impl Store) {
    let shop = Shop::new(layer(store).lease(ms(100)).max_age(ms(100)).max_wait(secs(60)));
    let first = spawn(shop.ask("a", "wait"));
    shop.has_run(1).await;
    assert_eq!(shop.ask("a", "wait").await, "507 outcome_unknown again");
    assert_eq!(shop.ask("a", "other").await, "422 key_reused");
    shop.open_gate();
    assert_eq!(first.await.unwrap(), "200 run 1");
    assert_eq!(shop.ask("a", "wait").await, "200 run 1 again");
}

pub async fn a_panic_leaves_the_outcome_unknown(store: impl Store) {
    let shop = Shop::new(layer(store));
    assert_eq!(shop.ask("a", "panic").await, "507 outcome_unknown");
    assert_eq!(
        (shop.ask("a", "panic").await.as_str(), shop.runs()),
        ("507 outcome_unknown again", 1)
    );
}

pub async fn a_handler_that_is_safe_to_rerun_is_run_again(store: impl Store) {
    let shop = Shop::new(layer(store).safe_to_rerun(true));
    for (orders, replies) in [
        ("write 500", ["500 run 1", "500 run 2"]),
        ("panic", ["500 handler_failed"; 2]),
        ("400", ["400 run 5", "400 run 5 again"]),
    ] {
        assert_eq!([shop.ask(orders, orders).await, shop.ask(orders, orders).await], replies);
    }
}

pub async fn a_replaced_owner_neither_completes_nor_frees_the_key(store: impl Store) {
    let steady = Shop::new(layer(store).safe_to_rerun(true).max_wait(secs(60)));
    let lapsing = steady.with(steady.layer.clone().lease(ms(50)).max_age(Duration::ZERO));
    for orders in ["wait", "wait no_effect"] {
        let before = steady.runs();
        let first = spawn(lapsing.ask(orders, orders));
        steady.has_run(before + 1).await;
        let second = spawn(steady.ask(orders, orders));
        steady.has_run(before + 2).await;
        steady.open_gate();
        assert_eq!(first.await.unwrap(), format!("200 run {}", before + 1));
        assert_eq!(
            steady.with(steady.layer.clone().max_wait(ms(0))).ask(orders, orders).await,
            "409 key_in_use"
        );
        steady.open_gate();
        assert_eq!(second.await.unwrap(), format!("200 run {}", before + 2));
    }
    assert_eq!(steady.ask("wait", "wait").await, "200 run 2 again");
}

pub async fn a_key_that_is_freed_for_a_rerun_remembers_its_request(store: impl Store) {
    let shop = Shop::new(layer(store).safe_to_rerun(true).max_wait(ms(0)));
    for run in 1..=2 {
        assert_eq!(shop.ask("a", "kettle 502").await, format!("502 run {run}"));
        assert_eq!(shop.ask("a", "piano").await, "422 key_reused");
    }
    // Nor does a later refusal make it forget.
    let refusing =
        Router::new().fallback(async || StatusCode::UNAUTHORIZED).layer(shop.layer.clone());
    let refusal = refusing.oneshot(post("a").body("kettle 502".to_owned()).unwrap()).await;
    assert_eq!(refusal.unwrap().status(), 401);
    assert_eq!(shop.ask("a", "piano").await, "422 key_reused");
    // It remembers the part of the path that a nested router hides, too.
    let inner = || shop.bare().layer(shop.layer.clone());
    let app = Router::new().nest("/cards", inner()).nest("/loans", inner());
    for (path, status) in [("/cards/pay", 502), ("/loans/pay", 422), ("/cards/pay", 502)] {
        let request = post("b").uri(path).body("kettle 502".to_owned()).unwrap();
        assert_eq!(app.clone().oneshot(request).await.unwrap().status(), status);
    }
}

pub async fn trailers_are_kept(store: impl Store) {
    let shop = Shop::new(layer(store));
    for brief in ["200 paid", "200 paid again"] {
        let reply = shop.send(post("a"), "trailers").await;
        assert_eq!((reply.brief().as_str(), reply.headers.len() <= 4), (brief, true));
        assert!(!reply.is_replayed() || reply.headers["trailer"] == "checksum");
        assert_eq!(reply.trailers.unwrap()["checksum"], "7");
    }
}

pub async fn a_tenant_that_does_its_worst_leaves_room_for_another(store: impl Store) {
    let shop = Shop::new(layer(store).max_concurrent(100).max_wait(secs(600)));
    let _repeats: Vec<_> = (0..2_000).map(|_| spawn(shop.ask("same", "wait"))).collect();
    let _hung: Vec<_> = (0..300).map(|key| spawn(shop.ask(&key.to_string(), "wait"))).collect();
    shop.has_run(49).await;
    for key in 0..20 {
        let request =
            http::Request::post("/").header("shop", "other").header("idempotency-key", key);
        assert_eq!(shop.send(request, "").await.status, 200);
    }
    assert!(shop.runs() <= 50 + 20);
}

pub async fn a_record_expires(store: impl Store) {
    let shop = Shop::new(layer(store).ttl(ms(200)));
    assert_eq!(shop.ask("a", "").await, "200 run 1");
    assert_eq!(shop.ask_while("422 key_reused", "a", "201").await, "201 run 2");
}

pub async fn the_longest_settings_work(store: impl Store) {
    let longest = Duration::MAX;
    let shop = Shop::new(
        layer(store)
            .ttl(longest)
            .lease(longest)
            .max_age(longest)
            .max_wait(longest)
            .max_body(usize::MAX),
    );
    assert_eq!(
        [shop.ask("a", "").await, shop.ask("a", "").await],
        ["200 run 1", "200 run 1 again"]
    );
}
