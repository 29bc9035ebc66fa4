//! One shared connection to a Redis, which is replaced whenever it stops being of use.
//!
//! The redis crate's connection manager would keep one after `READONLY`, or one that is silent.

mod address;
mod connect;
#[cfg(feature = "idempotency-redis")]
mod copies;
mod failure;
#[cfg(feature = "idempotency-redis")]
mod replication;
mod shared;

#[cfg(feature = "idempotency-redis")]
pub(crate) use self::failure::LinkFailure;
pub(crate) use self::shared::Link;
