//! A policy around a tower service.

use std::future::ready;
use std::sync::Arc;
use std::task::{Context, Poll};

use resilience_core::tower::ClientLayer;
use resilience_core::{Breaker, ErrorKind};
use resilience_tests::{Fault, Script, ms};
use tower::{BoxError, Layer, Service, ServiceExt, service_fn};

use crate::http::peers::*;
use crate::http::*;

/// Sends a PUT through the layer, and gives the status, or the error in tower's usual box.
async fn put(layer: ClientLayer, server: &Server) -> Result<u16, BoxError> {
    let (client, url) = (client(), server.url.clone());
    let service = service_fn(move |body: &'static str| {
        let request = client.put(&url).body(body);
        async { Ok(request.send_checked().await?.status().as_u16()) }
    });
    layer.layer(service).oneshot("order").await
}

#[tokio::test]
async fn request_is_repeated_while_the_error_allows() {
    let _env = isolate();
    for (idempotent, first, requests) in
        [(true, 503, 2), (true, 404, 1), (false, 503, 1), (false, 429, 2)]
    {
        let server = Server::new([status(first), status(200)]).await;
        let result = put(ClientLayer::new(three_retries()).idempotent(idempotent), &server).await;
        assert_eq!((result.ok(), server.seen().len()), ((requests == 2).then_some(200), requests));
        assert!(server.seen().iter().all(|seen| seen.body == "order"));
    }
}

#[tokio::test]
async fn timeout_and_breaker_apply() {
    let (_env, server) = (isolate(), Server::new([Reply::Stall]).await);
    Breaker::named("shut").force_open();
    for (policy, kind) in [
        (three_retries().timeout(ms(30)), ErrorKind::Timeout),
        (three_retries().breaker("shut"), ErrorKind::BreakerOpen),
    ] {
        let error = put(ClientLayer::new(policy), &server).await.unwrap_err();
        assert_eq!(error.downcast_ref::<resilience_core::Error>().unwrap().kind(), kind);
    }
}

#[tokio::test]
async fn failure_to_get_ready_is_retried() {
    #[derive(Clone)]
    struct Unready(Arc<Script>);

    impl Service<()> for Unready {
        type Response = ();
        type Error = Fault;
        type Future = std::future::Ready<Result<(), Fault>>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Fault>> {
            Poll::Ready(self.0.call())
        }

        fn call(&mut self, (): ()) -> Self::Future {
            ready(Ok(()))
        }
    }

    let (_env, script) = (isolate(), Arc::new(Script::failing(2)));
    let service = ClientLayer::new(three_retries()).layer(Unready(Arc::clone(&script)));
    assert_eq!((service.oneshot(()).await, script.calls()), (Ok(()), 3));
}
