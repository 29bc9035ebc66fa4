//! Replicas on real sockets.

use axum::Router;
use axum::http::StatusCode;
use reqwest::Client;
use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::{attempt, resilient, test_util};
use tokio::net::{TcpListener, TcpSocket};

async fn replica(status: StatusCode) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let app = Router::new().fallback(move || async move { (status, [("retry-after", "3600")]) });
    tokio::spawn(async { axum::serve(listener, app).await });
    url
}

/// The endpoint of each attempt of one call, and whether it succeeded.
async fn visits(method: &str, urls: &[&String]) -> (Vec<usize>, bool) {
    #[resilient(endpoints = urls, retries = 3, backoff = "none", breaker = "http")]
    async fn send(method: &str, urls: &[&String], log: &mut Vec<usize>) -> Result<(), Error> {
        log.push(attempt::endpoint_index());
        let client = Client::builder().no_proxy().tls_certs_only([]).build()?;
        let request = client.request(method.parse().unwrap(), urls[attempt::endpoint_index()]);
        request.send_checked().await.map(drop)
    }
    let (_env, mut log) = (test_util::isolate(), Vec::new());
    let succeeded = send(method, urls, &mut log).await.is_ok();
    (log, succeeded)
}

#[tokio::test]
async fn a_request_moves_on_only_where_that_is_safe_and_welcome() {
    // It holds the port without listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let dead = format!("http://{}/", socket.local_addr().unwrap());
    let draining = replica(StatusCode::SERVICE_UNAVAILABLE).await;
    let throttling = replica(StatusCode::TOO_MANY_REQUESTS).await;
    let healthy = replica(StatusCode::OK).await;

    assert_eq!(visits("GET", &[&dead, &draining, &healthy]).await, (vec![0, 1, 2], true));
    assert_eq!(visits("POST", &[&dead, &draining, &healthy]).await, (vec![0, 1], false));
    assert_eq!(visits("GET", &[&throttling, &healthy]).await, (vec![0], false));
}
