//! What the server's layers and the stores have in common.

#[cfg(any(feature = "tower", feature = "idempotency"))]
pub(crate) mod conduct;
#[cfg(any(feature = "idempotency-redis", feature = "fleet"))]
pub(crate) mod redis;
#[cfg(any(feature = "tower", feature = "idempotency"))]
pub(crate) mod wire;
