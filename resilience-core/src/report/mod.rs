//! What the library says of calls: its error, events and their log lines, counters and metrics.

pub(crate) mod advice;
pub(crate) mod counters;
pub(crate) mod environment;
pub(crate) mod error;
pub(crate) mod event;
#[cfg(feature = "metrics")]
pub(crate) mod gauges;
pub(crate) mod hooks;
pub(crate) mod latency;
pub(crate) mod listeners;
pub(crate) mod log;
#[cfg(feature = "metrics")]
pub(crate) mod metrics;
pub(crate) mod subscribe;
