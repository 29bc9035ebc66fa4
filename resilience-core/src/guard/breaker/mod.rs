//! The circuit breaker, which stops attempts at a dependency that is failing.
//!
//! From the inside out: a rule, `adaptive` or `classic`, the state `machine` around it, the
//! `circuit` that shares that between threads, and the `shared` breaker with its name and its keys.

mod adaptive;
mod circuit;
mod classic;
mod config;
mod control;
#[cfg(feature = "serde")]
mod file;
mod health;
mod history;
mod machine;
#[cfg(feature = "metrics")]
mod metrics;
mod permit;
mod replicas;
mod report;
mod rules;
mod shared;
#[cfg(test)]
mod tests;
mod ticket;
#[cfg(feature = "metrics")]
mod transition_metrics;
mod usual;
mod waiter;
mod window;

// Named through this module, so that the tests can put loom's in their place.
use crate::base::sync;

pub use self::config::BreakerConfig;
pub(crate) use self::history::warn;
pub(crate) use self::permit::BreakerPermit;
pub(crate) use self::replicas::{Destination, EndpointLists, Route};
pub use self::report::{BreakerSnapshot, KeySnapshot};
pub(crate) use self::rules::Mode;
pub(crate) use self::shared::SharedBreaker;
pub(crate) use self::waiter::BreakerWaiter;
