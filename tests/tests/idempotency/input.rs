//! Which requests the layer acts on, and which it refuses.

use std::io;

use axum::body::Body;
use futures::stream;
use http::{Method, Request};
use resilience_core::idempotency::MemoryStore;

use tower::ServiceExt;

use crate::support::{Reply, Shop, layer, post};

fn shop() -> Shop {
    Shop::new(layer(MemoryStore::new()))
}

#[tokio::test]
async fn it_acts_only_on_a_write_with_a_key() {
    for (method, runs) in [("POST", 1), ("PATCH", 1), ("PUT", 1), ("DELETE", 1), ("GET", 2)] {
        let shop = shop();
        for _ in 0..2 {
            shop.send(post("a").method(method), "").await;
        }
        assert_eq!(shop.runs(), runs, "{method}");
    }
    let (lenient, strict) = (shop(), Shop::new(layer(MemoryStore::new()).require_key(true)));
    assert_eq!(lenient.send(Request::post("/"), "").await.brief(), "200 run 1");
    assert_eq!(strict.send(Request::post("/"), "").await.brief(), "400 key_missing");
    assert_eq!(strict.send(Request::get("/"), "").await.brief(), "200 run 1");
    assert_eq!(strict.send(Request::put("/"), "").await.brief(), "200 run 2");
}

#[tokio::test]
async fn a_redirect_is_followed_with_the_same_key() {
    let shop = shop();
    assert_eq!(shop.send(post("a").uri("/old"), "307").await.status, 307);
    assert_eq!(shop.send(post("a").uri("/new"), "").await.brief(), "200 run 2");
}

#[tokio::test]
async fn nested_routers_do_not_replay_each_other() {
    let shop = shop();
    let inner = || shop.bare().layer(shop.layer.clone());
    let app = axum::Router::new().nest("/cards", inner()).nest("/loans", inner()).merge(inner());
    for (key, path, expected) in [
        ("a", "/cards/pay", "200 run 1"),
        ("a", "/loans/pay", "422 key_reused"),
        ("a", "/pay", "422 key_reused"),
        ("a", "/cards/pay", "200 run 1 again"),
        ("b", "/pay", "200 run 2"),
        ("b", "/cards/pay", "422 key_reused"),
    ] {
        let response = app.clone().oneshot(post(key).uri(path).body(Body::empty()).unwrap()).await;
        assert_eq!(Reply::of(response.unwrap()).await.brief(), expected);
    }
}

#[tokio::test]
async fn odd_keys_are_refused_or_taken_as_text() {
    let (shop, too_long) = (shop(), "k".repeat(256));
    for key in ["", "  ", "\"\"", "7,7", &too_long] {
        assert_eq!(shop.ask(key, "").await, "400 key_invalid", "{key}");
    }
    assert_eq!(
        shop.send(post("a").header("idempotency-key", "b"), "").await.brief(),
        "400 key_invalid"
    );
    let (longest, quoted) = (&too_long[1..], format!("\"{}\"", &too_long[1..]));
    for (run, (bare, same)) in [
        ("a\"b\\", r#""a\"b\\""#),
        (longest, &quoted),
        ("\"open", " \"open "),
        ("j", "j, j"),
        ("j, k", "\"j, k\""),
        ("\"j,j\"", " \"j,j\""),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(shop.ask(bare, "").await, format!("200 run {}", run + 1));
        assert_eq!(shop.ask(same, "").await, format!("200 run {} again", run + 1));
    }
}

#[tokio::test]
async fn a_key_with_no_tenant_is_refused() {
    let request = Request::post("/").header("idempotency-key", "a");
    assert_eq!(shop().send(request, "").await.brief(), "403 scope_missing");
}

#[tokio::test]
async fn a_body_that_is_too_large_endless_or_cut_off_leaves_its_key_free() {
    let shop = shop();
    let endless = Body::from_stream(stream::repeat_with(|| io::Result::Ok(vec![b' '; 1_000])));
    let cut_off = Body::from_stream(stream::iter([Ok("20"), Err(io::Error::other("reset"))]));
    for (body, reply) in [
        (vec![b' '; (2 << 20) + 1].into(), "413 body_too_large"),
        (endless, "413 body_too_large"),
        (cut_off, "400 body_incomplete"),
        (vec![b' '; 2 << 20].into(), "200 run 1"),
    ] {
        assert_eq!(shop.send(post("a"), body).await.brief(), reply);
    }
}

/// Other services have stored keys that were derived from this. No release may change it.
#[tokio::test]
async fn the_handlers_key_comes_from_the_scope_the_method_the_path_and_the_key() {
    const KEY: &str = "200 8b6c1a24d9414f09a3025b27e4152bccc73455270c1c3d2d86a4697dda0fb522";
    assert_eq!(shop().ask("order-42", "key").await, KEY);
    assert_eq!(shop().send(post("order-42").uri("/charges?x"), " key").await.brief(), KEY);
    let other_shop =
        Request::post("/charges").header("shop", "other").header("idempotency-key", "order-42");
    for other in [
        post("order-43"),
        post("order-42").method(Method::PATCH),
        post("order-42").uri("/x"),
        other_shop,
    ] {
        assert_ne!(shop().send(other, "key").await.brief(), KEY);
    }
}
