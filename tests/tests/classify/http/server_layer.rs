//! A handler as a nested call of the service that sent the request.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::handler::Handler;
use http::StatusCode;
use reqwest::Response;
use resilience_core::tower::ServerLayer;
use resilience_core::{BreakerConfig, BreakerState, Config, attempt, resilient};
use resilience_tests::{Fault, secs, transitions};

use crate::http::peers::*;
use crate::http::*;

const OURS: &str = "x-request-timeout-ms";
const ENVOY: &str = "x-envoy-expected-rq-timeout-ms";
const MARK: &str = "x-should-retry";

async fn layered<T: 'static>(handler: impl Handler<T, ()>) -> String {
    serve(Router::new().fallback(handler).layer(ServerLayer::new())).await
}

async fn get(url: &str, headers: &[(&str, &str)]) -> Response {
    let request = client().get(url).timeout(secs(60));
    let request =
        headers.iter().fold(request, |get, (name, value)| get.header(*name, value.as_bytes()));
    request.send().await.unwrap()
}

/// A service that calls `below`, and answers `on_error` if that fails.
async fn relay(below: &str, policy: Policy, on_error: StatusCode) -> String {
    let (below, client) = (below.to_owned(), client());
    layered(move || async move {
        let result = policy.run(|| client.get(&below).send_checked()).await;
        result.map_or(on_error, |response| response.status())
    })
    .await
}

/// The seconds, rounded up to a minute, that a call limited to ten minutes finds it has.
async fn time_in_handler(headers: &[(&str, &str)]) -> u64 {
    #[resilient(timeout = "600s")]
    async fn left() -> Result<u64, Fault> {
        Ok(attempt::remaining().unwrap().as_secs())
    }
    let url = layered(async || left().await.unwrap().to_string()).await;
    get(&url, headers).await.json::<u64>().await.unwrap().next_multiple_of(60)
}

#[tokio::test]
async fn handler_inherits_the_shortest_time() {
    let _env = isolate();
    assert_eq!(time_in_handler(&[]).await, 600);
    for headers in [
        &[(OURS, "60000")][..],
        &[(ENVOY, "60000")],
        &[(OURS, "300000"), (ENVOY, "60000")],
        &[(OURS, "300000"), (OURS, "60000"), (ENVOY, "0")],
    ] {
        assert_eq!(time_in_handler(headers).await, 60, "{headers:?}");
    }
}

#[tokio::test]
async fn hostile_header_never_lengthens_a_limit() {
    let _env = isolate();
    let (max, huge) = (u64::MAX.to_string(), "9".repeat(400));
    for name in [OURS, ENVOY, "grpc-timeout"] {
        for text in ["86400000", &max, &huge, "99999999H", "-1", "1e3", "", ",", "soon", "５"] {
            assert_eq!(time_in_handler(&[(name, text)]).await, 600, "{name}: {text}");
            assert_eq!(
                time_in_handler(&[(name, text), (OURS, "60000")]).await,
                60,
                "{name}: {text}"
            );
        }
    }
}

#[tokio::test]
async fn handler_is_dropped_when_the_time_passes_and_not_started_without_any() {
    let (started, running) = (Arc::new(AtomicUsize::new(0)), Arc::new(()));
    let (starts, token) = (Arc::clone(&started), Arc::downgrade(&running));
    let url = layered(move || async move {
        starts.fetch_add(1, Relaxed);
        let _held = token.upgrade();
        pending::<()>().await;
    })
    .await;
    for (millis, starts) in [("0", 0), ("100", 1)] {
        assert_eq!(get(&url, &[(OURS, millis)]).await.status(), 504);
        assert_eq!((started.load(Relaxed), Arc::strong_count(&running)), (starts, 1));
    }
}

#[tokio::test]
async fn impatient_callers_do_not_open_a_breaker() {
    let env = isolate();
    Config::new().breaker("below", BreakerConfig::new().consecutive_failures(1)).install().unwrap();
    let policy = three_retries().timeout(secs(600)).breaker("below");
    let stalled = Server::new([Reply::Stall]).await;
    // This one answers 504 at about the moment when the relay's own time passes.
    for below in [stalled.url.clone(), layered(pending::<()>).await] {
        let url = relay(&below, policy.clone(), StatusCode::GATEWAY_TIMEOUT).await;
        for millis in ["0", "1", "2", "5", "30"].repeat(4) {
            assert_eq!(get(&url, &[(OURS, millis)]).await.status(), 504);
        }
    }
    assert_eq!(transitions(&env), []);

    get(&relay(&closed_port(), policy, StatusCode::BAD_GATEWAY).await, &[]).await;
    assert_eq!(transitions(&env), [BreakerState::Open]);
}

#[tokio::test]
async fn only_an_error_after_a_give_up_is_marked() {
    let _env = isolate();
    for (below, retries, answer, marked) in [
        (503, 3, StatusCode::BAD_GATEWAY, true),
        (503, 3, StatusCode::TOO_MANY_REQUESTS, true),
        (503, 3, StatusCode::OK, false),
        (503, 0, StatusCode::BAD_GATEWAY, false),
        (404, 3, StatusCode::BAD_GATEWAY, false),
    ] {
        let server = Server::new([status(below)]).await;
        let response =
            get(&relay(&server.url, three_retries().retries(retries), answer).await, &[]).await;
        let mark = response.headers().get(MARK).map(|mark| mark.to_str().unwrap());
        assert_eq!(
            (response.status(), mark),
            (answer, marked.then_some("false")),
            "{below}, {retries}"
        );
    }
}

#[tokio::test]
async fn mark_does_not_reach_the_next_request() {
    let (_env, client) = (isolate(), client());
    let server = Server::new([status(503), status(503), status(404)]).await;
    let url = relay(&server.url, three_retries().retries(1), StatusCode::BAD_GATEWAY).await;
    for marked in [true, false] {
        assert_eq!(client.get(&url).send().await.unwrap().headers().contains_key(MARK), marked);
    }
}

#[tokio::test]
async fn chain_of_two_servers_makes_four_attempts_under_the_first_callers_time() {
    let _env = isolate();
    for upper_retries in [3, 0] {
        let bottom = Server::new([status(503)]).await;
        let lower = relay(&bottom.url, three_retries(), StatusCode::BAD_GATEWAY).await;
        let upper =
            relay(&lower, three_retries().retries(upper_retries), StatusCode::BAD_GATEWAY).await;
        let (attempts, result) =
            run(&three_retries().timeout(secs(20)), || client().get(&upper)).await;
        assert!(result.unwrap_err().already_retried());
        assert_eq!((attempts, bottom.seen().len()), (1, 4));
        let times: Vec<u64> =
            bottom.values(OURS).iter().map(|time| time.parse().unwrap()).collect();
        assert!(
            times.len() == 4 && times.iter().all(|time| (1..=20_000).contains(time)),
            "{times:?}"
        );
    }
}

#[tokio::test]
async fn handler_without_a_policy_passes_the_mark_on() {
    let below = Server::new([with(503, MARK, "false")]).await.url;
    let url = layered(move || async move {
        client().get(below).send_checked().await.unwrap_err().status().unwrap()
    });
    assert_eq!(get(&url.await, &[]).await.headers()[MARK], "false");
}

#[tokio::test]
async fn advice_on_a_failure_that_no_one_would_retry_is_not_passed_on() {
    for name in [MARK, "stripe-should-retry"] {
        let below = Server::new([with(404, name, "false")]).await.url;
        let url = layered(move || async move {
            client().get(below).send_checked().await.unwrap_err();
            StatusCode::SERVICE_UNAVAILABLE
        });
        assert!(!get(&url.await, &[]).await.headers().contains_key(MARK), "{name}");
    }
}

#[tokio::test]
async fn after_a_known_write_no_status_says_that_nothing_happened() {
    async fn act(how: &str, url: &str) {
        let (client, once) = (client(), Policy::new().retries(0));
        let post = || client.post(url);
        match how {
            "post" => drop(post().send_checked().await),
            "put" => drop(client.put(url).send_checked().await),
            "key" => drop(once.run(|| post().idempotency_key().send_checked()).await),
            "own key" => {
                drop(once.run(|| post().header("idempotency-key", "7").send_checked()).await)
            }
            "mark" => attempt::mark_effect(),
            "refused" => drop(client.post(closed_port()).send_checked().await),
            _ => drop(client.get(url).send_checked().await),
        }
    }
    let (_env, below) = (isolate(), Server::new([status(201)]).await);
    for how in ["post", "put", "key", "own key", "mark", "refused", "get"] {
        for (code, header, claims) in [
            (425, "retry-after", true),
            (429, "retry-after", true),
            (403, "retry-after", true),
            (403, "x-ratelimit-remaining", true),
            (403, "x-other", false),
            (404, "retry-after", false),
        ] {
            let below = below.url.clone();
            let url = layered(move || async move {
                act(how, &below).await;
                (StatusCode::from_u16(code).unwrap(), [(header, "0")], "why")
            });
            let response = get(&url.await, &[]).await;
            let expected = if claims && !["refused", "get"].contains(&how) { 502 } else { code };
            assert_eq!(response.status(), expected, "{how}, {code}");
            assert_eq!(response.headers()[header], "0");
            assert_eq!(response.text().await.unwrap(), "why");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_floor_lengthens_only_a_shorter_limit() {
    use tower::{Layer, ServiceExt};

    let handler = tower::service_fn(async |_: http::Request<()>| {
        std::io::Result::Ok(http::Response::new(attempt::remaining()))
    });
    let service = ServerLayer::new().min_timeout(secs(2)).layer(handler);
    for (name, value, left) in [
        (OURS, "0", Some(secs(2))),
        (ENVOY, "50", Some(secs(2))),
        ("grpc-timeout", "1n", Some(secs(2))),
        (OURS, "9000", Some(secs(9))),
        ("x-other", "50", None),
    ] {
        let request = http::Request::builder().header(name, value).body(()).unwrap();
        assert_eq!(service.clone().oneshot(request).await.unwrap().into_body(), left, "{name}");
    }
}

#[tokio::test]
async fn a_write_that_an_idempotent_call_absorbed_still_stops_a_429() {
    #[resilient(idempotent = true)]
    async fn upsert(depth: u32) -> Result<(), Fault> {
        if depth > 0 {
            return Box::pin(upsert(depth - 1)).await;
        }
        attempt::mark_effect();
        Ok(())
    }
    let _env = isolate();
    let url = layered(async || {
        upsert(1).await.map_or(StatusCode::OK, |()| StatusCode::TOO_MANY_REQUESTS)
    });
    assert_eq!(get(&url.await, &[]).await.status(), 502);
}

#[tokio::test]
async fn after_an_unseen_wait_a_429_proves_nothing() {
    for (waits, says_so, attempts) in [(false, false, 4), (true, false, 1), (true, true, 4)] {
        let _env = isolate();
        let url = layered(move || async move {
            if waits {
                tokio::task::yield_now().await;
            }
            let no_effect = says_so.then_some(axum::Extension(resilience_core::tower::NoEffect));
            (StatusCode::TOO_MANY_REQUESTS, no_effect, ())
        });
        let url = url.await;
        let (made, error) = failure(|| client().post(&url)).await;
        assert_eq!((made, error.status().unwrap().as_u16()), (attempts, 429));
    }
}

#[tokio::test(start_paused = true)]
async fn no_header_stops_a_write() {
    use tower::{Layer, ServiceExt};

    let handler = tower::service_fn(async |_: http::Request<()>| {
        tokio::time::sleep(secs(18)).await;
        std::io::Result::Ok(http::Response::new(attempt::remaining()))
    });
    for method in ["POST", "PUT", "PATCH", "DELETE"] {
        for (name, value) in [(OURS, "0"), (OURS, "10"), (ENVOY, "15000")] {
            let request = http::Request::builder().method(method).header(name, value).body(());
            let response =
                ServerLayer::new().layer(handler).oneshot(request.unwrap()).await.unwrap();
            assert_eq!((response.status().as_u16(), response.into_body()), (200, None));
        }
    }
}
