//! `ShedLayer`, and what clients make of its refusals.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use futures::FutureExt;
use http::{Request, Response};
use resilience_core::tower::{ServerLayer, ShedLayer};
use resilience_core::{BreakerConfig, BulkheadConfig, Config, snapshot};
use resilience_tests::{ms, transitions};
use tower::{Layer, ServiceExt, service_fn};

use crate::http::peers::*;
use crate::http::*;

/// A layer whose one slot is taken for as long as the second value lives.
pub fn full_layer() -> (ShedLayer, impl Sized) {
    let layer = ShedLayer::new("api", ms(200));
    Config::new().bulkhead("api", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    let hang = service_fn(|_| pending::<Result<Response<()>, Infallible>>());
    let mut holder = Box::pin(layer.layer(hang).oneshot(Request::new(())));
    assert!((&mut holder).now_or_never().is_none());
    (layer, holder)
}

pub fn behind(layer: ShedLayer) -> Router {
    Router::new().fallback(async || "served").layer(layer)
}

#[tokio::test]
async fn shed_read_is_retried_a_write_is_not_and_no_breaker_counts_either() {
    let (env, (layer, holder)) = (isolate(), full_layer());
    Config::new().breaker("api", BreakerConfig::new().consecutive_failures(1)).install().unwrap();
    let policy = three_retries().breaker("api");
    let plain = serve(behind(layer.clone())).await;
    let outer = ShedLayer::new("outer", ms(60_000));
    let inside = serve(behind(layer).layer(ServerLayer::new()).layer(outer)).await;
    for (client, url) in [(client(), &plain), (http2_client(), &plain), (client(), &inside)] {
        assert_eq!(run(&policy, || client.get(url)).await.0, 4);
        let (attempts, result) = run(&policy, || client.post(url).body("order")).await;
        assert_eq!((attempts, result.unwrap_err().had_no_effect()), (1, false));
    }
    assert_eq!((transitions(&env), snapshot().bulkhead("api").unwrap().refused), (vec![], 15));
    drop(holder);
    assert_eq!(run(&policy, || client().post(&plain)).await.1.unwrap(), "served");
}

#[tokio::test]
async fn a_refusal_says_what_it_is_and_other_routes_are_exempt() {
    let (_env, (layer, _holder)) = (isolate(), full_layer());
    let url = serve(behind(layer).route("/health", get(async || ()))).await;
    let response = client().post(&url).send().await.unwrap();
    assert_eq!(response.status(), 503);
    assert_eq!(
        ["x-overloaded", "cache-control"].map(|name| &response.headers()[name]),
        ["true", "no-store"]
    );
    assert_eq!(client().get(format!("{url}health")).send().await.unwrap().status(), 200);
}

#[tokio::test(start_paused = true)]
async fn config_overrides_the_layers_latency_until_it_is_removed() {
    let (_env, _layer) = (isolate(), ShedLayer::new("api", ms(200)));
    let latency = || snapshot().bulkhead("api").unwrap().max_latency;
    Config::new().bulkhead("api", BulkheadConfig::new().max_latency(ms(50))).install().unwrap();
    assert_eq!(latency(), Some(ms(50)));
    Config::new().install_exact().unwrap();
    assert_eq!(latency(), Some(ms(200)));
}

#[tokio::test(start_paused = true)]
async fn requests_are_refused_while_the_runtime_lags() {
    let _env = isolate();
    // The clock moves with no turn for other tasks, as it does for a handler that computes.
    let compute = service_fn(|_| async {
        tokio::time::advance(ms(20)).now_or_never();
        Ok::<_, Infallible>(Response::new(()))
    });
    let service = ShedLayer::new("api", ms(200)).layer(compute);
    let served_of_twenty = || {
        let call = |_| service.clone().oneshot(Request::new(())).now_or_never().unwrap().unwrap();
        (0..20).map(call).filter(|response| response.status() == 200).count()
    };
    for (pause, served) in [(0, 11), (10, 4), (1_000, 11)] {
        tokio::time::sleep(ms(pause)).await;
        assert_eq!(served_of_twenty(), served, "after {pause}ms");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn handler_that_blocks_one_worker_does_not_shed_the_others_requests() {
    let (entered, has_entered) = std::sync::mpsc::channel();
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = Arc::new(std::sync::Mutex::new(released));
    let layer = ShedLayer::new("one_blocked_worker", ms(200));
    let block = service_fn(move |_| {
        entered.send(()).unwrap();
        let _ = released.lock().unwrap().recv();
        async { Ok::<_, Infallible>(Response::new(())) }
    });
    tokio::spawn(layer.layer(block).oneshot(Request::new(())));
    has_entered.recv().unwrap();
    std::thread::sleep(ms(500));

    let answer = layer.layer(service_fn(|_| async { Ok::<_, Infallible>(Response::new(())) }));
    for _ in 0..5 {
        assert_eq!(answer.clone().oneshot(Request::new(())).await.unwrap().status(), 200);
    }
    drop(release);
}
