//! Small tools that know nothing of retries.

pub(crate) mod check;
pub(crate) mod columns;
#[cfg(any(feature = "serde", feature = "http"))]
#[cfg_attr(not(feature = "serde"), allow(dead_code))]
pub(crate) mod duration;
#[cfg(feature = "serde")]
pub(crate) mod file_key;
#[cfg(feature = "metrics")]
pub(crate) mod gauges;
pub(crate) mod given;
mod lru;
pub(crate) mod mask;
pub(crate) mod name;
pub(crate) mod near;
pub(crate) mod per_key;
pub(crate) mod random;
pub(crate) mod record;
#[cfg(feature = "serde")]
pub(crate) mod scalar;
pub(crate) mod shared;
pub(crate) mod spelling;
pub(crate) mod sync;
pub(crate) mod text;
pub(crate) mod time;
