//! Guards: state that calls share by name, and that holds attempts back. Each kind has a folder
//! with its config, its state and its report.

pub(crate) mod breaker;
pub(crate) mod budget;
pub(crate) mod bulkhead;
pub(crate) mod config_error;
pub(crate) mod ending;
pub(crate) mod entry;
pub(crate) mod family;
pub(crate) mod hedges;
mod latency;
#[cfg_attr(not(feature = "fleet"), allow(dead_code))]
pub(crate) mod ledger;
mod limiter;
pub(crate) mod line;
#[cfg_attr(not(feature = "fleet"), allow(dead_code))]
pub(crate) mod membership;
mod observer;
pub(crate) mod rate_limit;
