//! Where records are kept, and the five things that every store does, each atomically and in one
//! round trip.
//!
//! A record in Redis 7.0 takes 309 bytes with a 5-byte body, and 1,493 with 1,000 bytes: the growth of
//! `used_memory` over 100,000 records. In PostgreSQL 15 it takes 353 with a 66-byte response, indexes
//! included, over 10,000 records. The route adds 24 bytes, or 40 under a nested router.

pub(super) mod memory;
#[cfg(feature = "idempotency-postgres")]
pub(super) mod postgres;
#[cfg(feature = "idempotency-redis")]
pub(super) mod redis;

use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

/// A place for the records of an [`IdempotencyLayer`](super::IdempotencyLayer). Clones share them.
///
/// Only this crate implements it.
pub trait Store: SealedStore {}

pub trait SealedStore {
    fn backend(self) -> Handle;
}

#[derive(Clone, Debug)]
pub struct Handle(pub(super) Arc<dyn Backend>);

/// Two services that both left their name unset would replay each other's answers.
#[cfg(any(feature = "idempotency-postgres", feature = "idempotency-redis"))]
fn check_service(service: &str) -> std::io::Result<()> {
    if service.trim().is_empty() {
        let message = "the service's name is empty; give one, such as \"payments\"";
        return Err(std::io::Error::new(std::io::ErrorKind::InvalidInput, message));
    }
    Ok(())
}

/// A SHA-256 digest.
pub(super) type Digest = [u8; 32];

pub(super) fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

/// One request's bid to run the handler. Every time is counted on the store's clock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    /// Of the service, the scope and the key, so no text of a user's reaches a store.
    pub(super) id: Digest,
    /// Of the key, the method, the path, the query and the body.
    pub(super) fingerprint: Digest,
    /// Of the whole path, if a nested router hid part of it, and otherwise zeros.
    pub(super) route: [u8; 16],
    /// Of the scope.
    pub(super) tenant: Digest,
    /// Random, and so this bid's alone.
    pub(super) owner: [u8; 16],
    /// How long the claim stands without a renewal.
    pub(super) lease: Duration,
    /// How long the record lasts if it is never completed. It outlasts every renewal.
    pub(super) keep: Duration,
    /// Whether it may replace a claim with the same fingerprint whose lease has lapsed.
    pub(super) takes_over: bool,
}

/// What a claim met.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Found {
    /// The claim stands, with a fresh lease. So does a repeat of it by the same owner.
    Granted {
        /// There was a record of this request already.
        was_known: bool,
    },
    /// A record with another fingerprint, in whatever state.
    Mismatch,
    Running,
    /// The holder has stopped renewing. Its record stays.
    Lapsed,
    /// With what was given to `complete`.
    Finished(Bytes),
    /// It is damaged, or of a later format. It is left as it is.
    #[allow(dead_code, reason = "the memory store has none")]
    Unreadable,
}

#[derive(Debug)]
pub(super) struct StoreError {
    /// For the log. It has no password.
    pub(super) message: String,
    /// There is proof that the store was not changed.
    pub(super) no_effect: bool,
}

pub(super) type Reply<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// The layer limits the time of each operation, and may drop one halfway or repeat it.
pub(super) trait Backend: fmt::Debug + Send + Sync + 'static {
    /// The name that keeps this service's records apart from another's.
    fn service(&self) -> &str;

    /// How many operations one tenant may have under way, and still leave it quick for others.
    fn lanes(&self) -> usize;

    /// A record that has expired counts as none.
    fn claim<'a>(&'a self, claim: &'a Claim) -> Reply<'a, Found>;

    /// Restarts the lease, even a lapsed one, if this owner's claim is there and is not finished.
    fn renew<'a>(&'a self, claim: &'a Claim) -> Reply<'a, ()>;

    /// Finishes the record, to last for `ttl` from now, if this owner's claim is there or no record
    /// is. It leaves any other alone.
    fn complete<'a>(&'a self, claim: &'a Claim, answer: &'a Bytes, ttl: Duration) -> Reply<'a, ()>;

    /// Removes the record, if this owner's claim is there and is not finished.
    fn release<'a>(&'a self, claim: &'a Claim) -> Reply<'a, ()>;

    /// As `release`, but for `ttl` only the same request can claim it. That is stored as a claim whose
    /// lease ended at time zero, with the route in the owner's place.
    fn reopen<'a>(&'a self, claim: &'a Claim, ttl: Duration) -> Reply<'a, ()>;
}
