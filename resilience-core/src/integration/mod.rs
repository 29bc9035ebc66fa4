//! What the server's layers and the stores have in common.

#[cfg(any(feature = "idempotency-redis", feature = "fleet"))]
pub(crate) mod redis_link;
#[cfg(any(feature = "tower", feature = "idempotency"))]
pub(crate) mod wire;
