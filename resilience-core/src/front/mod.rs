//! What users call at run time.

pub(crate) mod breaker;
pub(crate) mod config;
pub(crate) mod policy;
pub mod snapshot;
pub(crate) mod subscribe;
#[cfg(feature = "test-util")]
pub mod test_util;
