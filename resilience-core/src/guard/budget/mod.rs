//! The retry budget, which caps retries across calls.

mod bucket;
mod config;
#[cfg(feature = "serde")]
mod file;
mod report;
mod shared;
#[cfg(test)]
mod tests;
mod waiter;

// Named through this module, so that the tests can put loom's in their place.
use crate::base::sync;

pub(crate) use self::bucket::Bucket;
pub use self::config::BudgetConfig;
pub(crate) use self::config::Income;
pub use self::report::BudgetSnapshot;
pub(crate) use self::shared::Budget;
pub(crate) use self::waiter::TokenWait;
