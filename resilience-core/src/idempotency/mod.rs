//! The server's side of idempotency: a write with an `Idempotency-Key` runs at most once, and a
//! repeat gets the first answer.
//!
//! ```
//! use axum::{Router, routing::post};
//! use resilience_core::idempotency::{IdempotencyLayer, MemoryStore};
//!
//! /// Put there by the layer that authenticates.
//! #[derive(Clone)]
//! struct Shop(String);
//!
//! let once = IdempotencyLayer::new(MemoryStore::new(), |request| {
//!     request.extensions.get::<Shop>().map(|shop| shop.0.clone())
//! });
//! let app: Router = Router::new().route("/charges", post(async || "charged")).route_layer(once);
//! ```
//!
//! [Idempotency](crate::guide::idempotency) in the guide follows a key from a customer to a gateway.

mod answer;
mod body;
mod holder;
mod layer;
mod problem;
mod repeats;
mod report;
mod request;
mod service;
mod store;
mod tenants;
#[cfg(test)]
mod tests;

pub use self::body::IdempotencyBody;
pub use self::layer::IdempotencyLayer;
pub use self::request::RequestKey;
pub use self::service::IdempotencyService;
pub use self::store::Store;
pub use self::store::memory::MemoryStore;
#[cfg(feature = "idempotency-postgres")]
pub use self::store::postgres::PostgresStore;
#[cfg(feature = "idempotency-redis")]
pub use self::store::redis::RedisStore;
pub use crate::server::wire::NoEffect;
