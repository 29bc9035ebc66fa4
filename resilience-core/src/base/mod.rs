//! Small tools that know nothing of retries.

pub(crate) mod check;
pub(crate) mod columns;
#[cfg(feature = "test-util")]
pub(crate) mod isolation;
pub(crate) mod mask;
pub(crate) mod name;
pub(crate) mod on_demand;
pub(crate) mod random;
pub(crate) mod record;
#[cfg(feature = "serde")]
pub(crate) mod scalar;
pub(crate) mod shared;
pub(crate) mod spelling;
pub(crate) mod sync;
pub(crate) mod text;
pub(crate) mod time;

#[cfg(any(feature = "serde", feature = "http"))]
resilience_macros::duration_module!();
