//! `ShedLayer` on a tonic server.

use resilience_core::tower::ShedLayer;
use resilience_core::{
    BreakerConfig, BulkheadConfig, Config, Policy, Transient, snapshot, test_util,
};
use resilience_tests::{secs, transitions};
use tokio::sync::mpsc;
use tonic::Code;

use crate::grpc::*;

/// A server whose one slot is taken.
async fn full() -> Channel {
    let (peer, listener) = Peer::listen().await;
    let (started, mut handlers) = mpsc::unbounded_channel();
    let echo = Echo::new(move |_| {
        started.send(()).unwrap();
        std::future::pending()
    });
    let mut server = Server::builder().layer(ShedLayer::new("api", secs(60)));
    Config::new().bulkhead("api", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    tokio::spawn(server.add_service(echo).serve_with_incoming(TcpIncoming::from(listener)));
    let channel = peer.channel();
    tokio::spawn(async move { once(&channel).await });
    handlers.recv().await;
    peer.channel()
}

#[tokio::test]
async fn shed_call_is_retried_unless_a_write_and_no_breaker_counts_it() {
    let (env, channel) = (test_util::isolate(), full().await);
    env.no_delays();
    Config::new().breaker("api", BreakerConfig::new().consecutive_failures(1)).install().unwrap();
    let policy = Policy::new().retries(3).budget(false).breaker("api");
    let status = policy.run(|| once(&channel)).idempotent(true).await.unwrap_err();
    assert_eq!((status.code(), status.message()), (Code::Unavailable, "the server is overloaded"));
    policy.run(|| once(&channel)).await.unwrap_err();
    assert_eq!((transitions(&env), snapshot().bulkhead("api").unwrap().refused), (vec![], 5));

    let plain = send(&channel, Request::new(String::new())).await.unwrap_err();
    assert!(plain.is_transient() && !plain.had_no_effect());
}

#[tokio::test]
async fn relayed_refusal_never_repeats_a_write() {
    let (_env, below) = (test_util::isolate(), full().await);
    let (first, second) = (below.clone(), below);
    let own_request = Echo::new(move |_| {
        let below = first.clone();
        async move { Policy::new().retries(0).run(|| once(&below)).await }
    });
    let forwards_request = Echo::new(move |request| {
        let below = second.clone();
        async move { send(&below, request).await }
    });
    for relay in [own_request.serve().await, forwards_request.serve_layered().await] {
        let status = unrepeatable(&relay.channel()).await.unwrap_err();
        assert_eq!(status.code(), Code::Unavailable);
        assert_eq!((relay.calls.get(), status.had_no_effect()), (1, false));
    }
}
