//! Beside `ShedLayer` and `ServerLayer`, and what the layer reports.

use axum::body::Body;
use axum::{Router, routing};
use http::StatusCode;
use metrics_exporter_prometheus::PrometheusBuilder;
use resilience_core::idempotency::MemoryStore;
use resilience_core::tower::{ServerLayer, ShedLayer};
use resilience_core::{BulkheadConfig, Config, Event, KeyOutcome, Policy, attempt, test_util};
use resilience_tests::{Fault, ms, secs};
use tokio::spawn;
use tower::{Layer, ServiceExt};

use crate::support::{Reply, Shop, layer, post};

async fn send(app: &Router, request: http::request::Builder, orders: &'static str) -> Reply {
    Reply::of(app.clone().oneshot(request.body(Body::from(orders)).unwrap()).await.unwrap()).await
}

#[tokio::test(start_paused = true)]
async fn a_handler_outlives_its_caller_and_keeps_its_slot() {
    let _env = test_util::isolate();
    let shop = Shop::new(layer(MemoryStore::new()));
    let app = shop.app().layer(ServerLayer::new()).layer(ShedLayer::new("api", secs(60)));
    Config::new().bulkhead("api", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    tokio::time::timeout(ms(50), send(&app, post("a"), "wait")).await.unwrap_err();
    assert_eq!(send(&app, post("b"), "").await.brief(), "503 ");
    shop.open_gate();
    shop.layer.drain().await;
    assert_eq!(send(&app, post("a"), "wait").await.brief(), "200 run 1 again");
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_hangs_gives_its_slot_back() {
    let _env = test_util::isolate();
    let shop = Shop::new(layer(MemoryStore::new()));
    let app = shop.app().layer(ShedLayer::new("api", secs(60)));
    Config::new().bulkhead("api", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    tokio::time::timeout(secs(6), send(&app, post("a"), "wait")).await.unwrap_err();
    assert_eq!(send(&app, post("b"), "").await.brief(), "200 run 2");
}

#[tokio::test(start_paused = true)]
async fn a_caller_cannot_give_a_write_a_deadline_by_calling_it_grpc() {
    let handler = async || format!("{:?}", attempt::remaining());
    let app = Router::new().fallback(handler).layer(ServerLayer::new());
    let request = post("a").header("content-type", "application/grpc");
    let request = request.header("grpc-timeout", "10m").header("x-request-timeout-ms", 10);
    assert_eq!(send(&app, request, "").await.brief(), "200 None");
}

#[tokio::test(start_paused = true)]
async fn repeats_that_wait_hold_no_slot() {
    let _env = test_util::isolate();
    let shop = Shop::new(layer(MemoryStore::new()));
    let app = shop.app().layer(ShedLayer::new("api", secs(60)));
    Config::new().bulkhead("api", BulkheadConfig::new().max_concurrent(3)).install().unwrap();
    let repeat = async |after| {
        tokio::time::sleep(ms(after)).await;
        send(&app, post("a"), "wait").await.status
    };
    let read = async {
        tokio::time::sleep(secs(3)).await;
        let status = send(&app, http::Request::get("/"), "").await.status;
        shop.open_gate();
        status
    };
    assert_eq!(
        tokio::join!(futures::future::join_all((0..31).map(repeat)), read),
        (vec![200; 31], 200)
    );
}

#[tokio::test(start_paused = true)]
async fn a_handler_inherits_no_deadline_and_reports_its_marks() {
    let _env = test_util::isolate();
    let handler = async || {
        assert_eq!(attempt::remaining(), None);
        Policy::new().run(|| async { Err::<(), _>(Fault::Down) }).await.unwrap_err();
        StatusCode::BAD_GATEWAY
    };
    let app = Router::new().route("/charges", routing::post(handler));
    let app = app.layer(layer(MemoryStore::new())).layer(ServerLayer::new());
    let reply = send(&app, post("a").header("x-request-timeout-ms", 5_000), "").await;
    assert_eq!((reply.status, reply.headers["x-should-retry"].to_str().unwrap()), (502, "false"));
}

#[tokio::test(start_paused = true)]
async fn layers_in_the_wrong_order_neither_repeat_a_write_nor_strand_a_key() {
    let _env = test_util::isolate();
    let (shop, once) = (Shop::new(layer(MemoryStore::new())), layer(MemoryStore::new()));
    let inside = shop
        .bare()
        .layer(once.clone())
        .layer(ServerLayer::new())
        .layer(ShedLayer::new("api", secs(60)));
    let app = inside.layer(once);
    Config::new().bulkhead("api", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    let hasty = || post("a").header("x-request-timeout-ms", 0);
    let shed = async {
        shop.has_run(1).await;
        assert_eq!(send(&app, post("b"), "").await.brief(), "503 ");
        shop.open_gate();
    };
    assert_eq!(tokio::join!(send(&app, hasty(), "wait write 401"), shed).0.brief(), "401 run 1");
    let again = send(&app, hasty(), "wait write 401").await;
    assert_eq!(
        (again.brief().as_str(), again.headers["x-should-retry"].as_bytes()),
        ("401 run 1 again", &b"false"[..])
    );
    assert_eq!(send(&app, post("b"), "").await.brief(), "200 run 2");
}

#[tokio::test]
async fn a_services_error_is_passed_on_and_leaves_the_outcome_unknown() {
    let failing = tower::service_fn(async |_| Err::<http::Response<Body>, _>(Fault::Down));
    let service = layer(MemoryStore::new()).layer(failing);
    let send = || service.clone().oneshot(post("a").body(Body::empty()).unwrap());
    assert_eq!(send().await.unwrap_err(), Fault::Down);
    assert_eq!(Reply::of(send().await.unwrap()).await.brief(), "507 outcome_unknown again");
}

#[tokio::test(start_paused = true)]
async fn every_outcome_is_an_event_and_a_count() {
    use KeyOutcome::*;

    let (env, recorder) = (test_util::isolate(), PrometheusBuilder::new().build_recorder());
    let _metrics = metrics::set_default_local_recorder(&recorder);
    let shop = Shop::new(layer(MemoryStore::with_capacity(2_000)).max_wait(ms(0)));
    spawn(shop.ask("hung", "wait"));
    shop.has_run(1).await;
    for (key, orders) in
        [("a", ""), ("a", ""), ("hung", "wait"), ("a", "201"), ("b", "panic"), ("", ""), ("c", "")]
    {
        shop.ask(key, orders).await;
    }
    let outcome =
        |event| if let Event::Idempotency { outcome, .. } = event { Some(outcome) } else { None };
    let outcomes: Vec<_> = env.events().into_iter().filter_map(outcome).collect();
    assert_eq!(
        outcomes,
        [New, New, Replayed, Conflict, Mismatch, New, Unknown, Invalid, StoreError, Unavailable]
    );
    let page = recorder.handle().render();
    for outcome in &outcomes {
        let count = outcomes.iter().filter(|other| *other == outcome).count();
        let line = format!(
            "resilience_idempotency_total{{service=\"memory\",outcome=\"{outcome}\"}} {count}\n"
        );
        assert!(page.contains(&line), "{page}");
    }
}

#[tokio::test]
async fn a_handler_keeps_its_callers_priority() {
    use resilience_core::idempotency::{IdempotencyLayer, MemoryStore};
    let handler = async || resilience_core::attempt::priority().to_string();
    let once = IdempotencyLayer::new(MemoryStore::new(), |_| Some("shop".to_owned()));
    let app = axum::Router::new().route("/", axum::routing::post(handler)).route_layer(once);
    let request = http::Request::post("/")
        .header("idempotency-key", "a")
        .header("x-request-priority", "background");
    let response =
        tower::ServiceExt::oneshot(app, request.body(axum::body::Body::empty()).unwrap())
            .await
            .unwrap();
    assert_eq!(axum::body::to_bytes(response.into_body(), 99).await.unwrap(), "background");
}
