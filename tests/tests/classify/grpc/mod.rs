//! gRPC against real servers on loopback.

mod chain;
mod codes;
mod deadlines;
mod echo;
mod hints;
mod server_layer;
mod shedding;
mod transport;

use resilience_core::resilient;
use tonic::Request;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};

use self::echo::*;

#[resilient(retries = 3, budget = false, idempotent = true)]
async fn retried(channel: &Channel) -> Reply {
    once(channel).await
}

#[resilient(retries = 3, budget = false, idempotent = false)]
async fn unrepeatable(channel: &Channel) -> Reply {
    once(channel).await
}
