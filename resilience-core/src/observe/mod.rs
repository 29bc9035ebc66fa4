//! What is counted and timed for each function.

pub(crate) mod advice;
pub(crate) mod counters;
pub(crate) mod function;
pub(crate) mod hedges;
pub(crate) mod latency;
#[cfg(feature = "metrics")]
pub(crate) mod metrics;
