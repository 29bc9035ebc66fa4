//! An HTTP client, an axum gateway, and gRPC services behind it.

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::tower::ServerLayer;
use resilience_core::{Transient, attempt, resilient, test_util};
use resilience_tests::secs;
use tokio::sync::{mpsc, oneshot};
use tonic::Status;

use crate::grpc::{Echo, Peer, failing, retried};

async fn gateway(below: &Peer) -> Peer {
    let (peer, listener) = Peer::listen().await;
    let (calls, below) = (peer.calls.clone(), below.channel());
    let handler = move || async move {
        calls.add();
        retried(&below).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
    };
    let app = Router::new().route("/", get(handler)).layer(ServerLayer::new());
    tokio::spawn(axum::serve(listener, app).into_future());
    peer
}

async fn relay(below: &Peer) -> Peer {
    let below = below.channel();
    let handler = move |_| {
        let below = below.clone();
        async move { retried(&below).await }
    };
    Echo::new(handler).serve_layered().await
}

async fn fetch(gateway: &Peer, limit: Duration) -> Result<String, Error> {
    #[resilient(retries = 3, total_timeout = limit)]
    async fn call(client: &reqwest::Client, url: &str, limit: Duration) -> Result<String, Error> {
        Ok(client.get(url).send_checked().await?.text().await?)
    }
    call(&reqwest::Client::builder().no_proxy().build().unwrap(), &gateway.url, limit).await
}

#[tokio::test]
async fn only_the_lowest_layer_retries() {
    let env = test_util::isolate();
    env.no_delays();
    let bottom = failing(Status::unavailable("down")).await;
    let middle = relay(&bottom).await;
    let top = gateway(&middle).await;
    assert!(fetch(&top, secs(60)).await.unwrap_err().already_retried());
    assert_eq!([top, middle, bottom].map(|peer| peer.calls.get()), [1, 1, 4]);
}

#[tokio::test]
async fn the_deadline_reaches_the_bottom() {
    #[resilient]
    async fn left() -> Result<String, Status> {
        Ok(attempt::remaining().unwrap().as_secs().to_string())
    }
    let _env = test_util::isolate();
    let bottom = Echo::new(|_| left()).serve_layered().await;
    let left = fetch(&gateway(&relay(&bottom).await).await, secs(60)).await.unwrap();
    assert!((30..=60).contains(&left.parse().unwrap()), "{left}");
}

#[tokio::test]
async fn the_bottom_stops_at_the_deadline_while_the_client_still_listens() {
    let _env = test_util::isolate();
    let (started, mut handlers) = mpsc::unbounded_channel();
    let bottom = Echo::new(move |_| {
        let (alive, watch) = oneshot::channel::<()>();
        started.send(watch).unwrap();
        async move {
            let _alive = alive;
            std::future::pending().await
        }
    });
    let bottom = bottom.serve_layered().await;
    let top = gateway(&relay(&bottom).await).await;
    let client = reqwest::Client::builder().no_proxy().timeout(secs(30)).build().unwrap();
    let response = client.get(&top.url).header("x-request-timeout-ms", 1000).send().await.unwrap();
    assert!(response.status().is_server_error());
    let stopped = tokio::time::timeout(secs(30), handlers.try_recv().unwrap()).await;
    assert!(stopped.is_ok());
    assert_eq!(bottom.calls.get(), 1);
}
