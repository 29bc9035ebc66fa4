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
mod gate;
pub(crate) mod handle;
mod health;
mod machine;
#[cfg(feature = "metrics")]
mod metrics;
mod option;
mod replicas;
mod report;
mod shared;
#[cfg(test)]
mod tests;
mod usual;
mod waiter;
mod window;

// Named through this module, so that the tests can put loom's in their place.
use crate::base::sync;

pub use self::config::BreakerConfig;
pub(crate) use self::machine::Ticket;
pub(crate) use self::option::BreakerOption;
pub(crate) use self::replicas::{Entry, Route};
pub use self::report::BreakerSnapshot;
pub(crate) use self::shared::Breaker;
pub(crate) use self::waiter::Waiter;
