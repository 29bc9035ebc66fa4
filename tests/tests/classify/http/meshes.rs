//! Our layers behind real proxies that retry, mirror and cache.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use axum::Router;
use http::StatusCode;
use resilience_core::attempt;
use resilience_core::tower::ServerLayer;
use resilience_tests::program::Program;

use crate::http::peers::*;
use crate::http::shedding::{behind, full_layer};
use crate::http::*;

fn host(url: &str) -> String {
    url.trim_start_matches("http://").trim_end_matches('/').to_owned()
}

/// A server that writes, and then answers with this status.
async fn writer(status: StatusCode) -> (String, Arc<AtomicUsize>) {
    let writes = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&writes);
    let app = Router::new().fallback(async move || {
        count.fetch_add(1, SeqCst);
        attempt::mark_effect();
        status
    });
    (host(&serve(app.layer(ServerLayer::new())).await), writes)
}

fn haproxy(retry_on: u16, servers: &str) -> Program {
    let config = format!(
        "defaults\nmode http\ntimeout connect 9s\ntimeout client 9s\ntimeout server 9s\n\
         listen app\nbind 127.0.0.1:PORT\nretries 2\nretry-on {retry_on}\noption redispatch 1\n{servers}\n"
    );
    Program::start("haproxy -f config", &config)
}

#[tokio::test]
#[ignore = "needs nginx and haproxy: run .ci/databases"]
async fn a_shed_refusal_that_follows_a_write_elsewhere_is_not_taken_for_proof() {
    let (_env, (layer, _holder)) = (isolate(), full_layer());
    let ((first, writes), full) =
        (writer(StatusCode::INTERNAL_SERVER_ERROR).await, host(&serve(behind(layer)).await));
    let server = "server { listen 127.0.0.1:PORT; proxy_set_header Host $http_host;";
    for proxy in [
        Program::nginx(&format!(
            "upstream app {{ server {first} max_fails=0; server {full} backup; }} {server}
             location / {{ proxy_pass http://app; proxy_next_upstream http_500 non_idempotent; }} }}"
        )),
        Program::nginx(&format!(
            "{server} location / {{ mirror /copy; proxy_pass http://{full}; }}
             location /copy {{ internal; proxy_pass http://{first}; }} }}"
        )),
        haproxy(500, &format!("balance roundrobin\nserver a {first}\nserver b {full}")),
    ] {
        let (attempts, error) = failure(|| client().post(proxy.url()).body("order")).await;
        assert!(error.response().unwrap().headers().contains_key("x-overloaded"));
        resilience_tests::redis_support::until(|| writes.load(SeqCst) > 0).await;
        assert_eq!((attempts, writes.swap(0, SeqCst)), (1, 1));
    }
}

#[tokio::test]
#[ignore = "needs haproxy: run .ci/databases"]
async fn a_429_after_a_write_does_not_become_what_a_mesh_retries() {
    let (_env, (server, writes)) = (isolate(), writer(StatusCode::TOO_MANY_REQUESTS).await);
    let proxy = haproxy(503, &format!("server a {server}"));
    let (_, error) = failure(|| client().post(proxy.url()).body("order")).await;
    assert_eq!((error.status().unwrap().as_u16(), writes.load(SeqCst)), (502, 1));
}

#[tokio::test]
#[ignore = "needs nginx: run .ci/databases"]
async fn a_cache_does_not_keep_one_callers_timeout() {
    let (server, _) = writer(StatusCode::OK).await;
    let proxy = Program::nginx(&format!(
        "proxy_cache_path cache keys_zone=all:1m; server {{ listen 127.0.0.1:PORT;
         location / {{ proxy_pass http://{server}; proxy_cache all; proxy_cache_valid any 1m; }} }}"
    ));
    for (millis, status) in [(0, 504), (60_000, 200)] {
        let response =
            client().get(proxy.url()).header("x-request-timeout-ms", millis).send().await;
        assert_eq!(response.unwrap().status(), status);
    }
}
