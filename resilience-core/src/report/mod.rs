//! What the library says of calls: its error, events and their log lines, counters and metrics.

pub(crate) mod advice;
pub(crate) mod callers;
pub(crate) mod counters;
pub(crate) mod environment;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod explain;
#[cfg(feature = "test-util")]
pub(crate) mod faults;
#[cfg(feature = "metrics")]
pub(crate) mod gauges;
pub(crate) mod hooks;
pub(crate) mod latency;
pub(crate) mod listeners;
pub(crate) mod log;
#[cfg(feature = "metrics")]
pub(crate) mod metrics;
pub(crate) mod spans;
pub(crate) mod story;
pub(crate) mod subscribe;
pub(crate) mod trouble;
