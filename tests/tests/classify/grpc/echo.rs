//! A one-method service on loopback, and its client, written out in place of generated code.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use http::uri::PathAndQuery;
use resilience_core::grpc;
use resilience_core::tower::ServerLayer;
use tokio::net::TcpListener;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

pub const PATH: &str = "/test.Echo/Say";
pub const PUSHBACK: &str = "grpc-retry-pushback-ms";

pub type Reply = Result<String, Status>;

#[derive(Clone, Default)]
pub struct Count(Arc<AtomicUsize>);

impl Count {
    pub fn add(&self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }

    pub fn get(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

/// A running server.
pub struct Peer {
    pub url: String,
    pub calls: Count,
}

impl Peer {
    pub async fn listen() -> (Self, TcpListener) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        (Self { url, calls: Count::default() }, listener)
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint::from_shared(self.url.clone()).unwrap()
    }

    pub fn channel(&self) -> Channel {
        self.endpoint().connect_lazy()
    }
}

#[derive(Clone)]
pub struct Echo(pub Arc<dyn Fn(Request<String>) -> BoxFuture<'static, Reply> + Send + Sync>);

impl Echo {
    pub fn new<F>(handler: impl Fn(Request<String>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        Self(Arc::new(move |request| handler(request).boxed()))
    }

    pub async fn serve(self) -> Peer {
        self.serve_on(Server::builder(), None).await
    }

    pub async fn serve_layered(self) -> Peer {
        self.serve_on(Server::builder(), Some(ServerLayer::new())).await
    }

    pub async fn serve_on(self, mut server: Server, layer: Option<ServerLayer>) -> Peer {
        let (peer, listener) = Peer::listen().await;
        let (calls, incoming) = (peer.calls.clone(), TcpIncoming::from(listener));
        let counted = Self::new(move |request| {
            calls.add();
            self.0(request)
        });
        match layer {
            Some(layer) => {
                tokio::spawn(server.layer(layer).add_service(counted).serve_with_incoming(incoming))
            }
            None => tokio::spawn(server.add_service(counted).serve_with_incoming(incoming)),
        };
        peer
    }
}

impl NamedService for Echo {
    const NAME: &str = "test.Echo";
}

impl tower::Service<http::Request<Body>> for Echo {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let handler = Arc::clone(&self.0);
        let method = tower::service_fn(move |request| {
            handler(request).map(|reply| reply.map(Response::new))
        });
        let mut server = tonic::server::Grpc::new(ProstCodec::<String, String>::default());
        async move { Ok(server.unary(method, request).await) }.boxed()
    }
}

pub async fn failing(status: Status) -> Peer {
    Echo::new(move |_| std::future::ready(Err(status.clone()))).serve().await
}

pub fn hanging() -> Echo {
    Echo::new(|_| std::future::pending())
}

pub fn with_pushback(mut status: Status, values: &[&str]) -> Status {
    for value in values {
        status.metadata_mut().append(PUSHBACK, value.as_bytes().try_into().unwrap());
    }
    status
}

/// What a generated client does.
pub async fn send(channel: &Channel, request: Request<String>) -> Reply {
    let mut client = tonic::client::Grpc::new(channel.clone());
    client.ready().await.map_err(|error| Status::unknown(format!("not ready: {error}")))?;
    let path = PathAndQuery::from_static(PATH);
    Ok(client.unary(request, path, ProstCodec::default()).await?.into_inner())
}

pub async fn once(channel: &Channel) -> Reply {
    send(channel, grpc::request("ping".to_owned())).await
}
