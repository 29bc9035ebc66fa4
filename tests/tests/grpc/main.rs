//! gRPC against real servers on loopback.

mod chain;
mod codes;
mod deadlines;
mod echo;
mod hints;
mod server_layer;
mod shedding;
mod transport;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use http::uri::PathAndQuery;
use resilience_core::tower::ServerLayer;
use resilience_core::{grpc, resilient};
use tokio::net::TcpListener;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

use self::echo::*;

#[resilient(retries = 3, budget = false, idempotent = true)]
async fn retried(channel: &Channel) -> Reply {
    once(channel).await
}

#[resilient(retries = 3, budget = false, idempotent = false)]
async fn unrepeatable(channel: &Channel) -> Reply {
    once(channel).await
}
