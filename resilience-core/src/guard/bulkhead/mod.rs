//! The bulkhead, which limits the attempts that run at once.

mod config;
mod permit;
mod report;
#[cfg(feature = "tower")]
mod serving;
mod shared;
mod sizing;
mod slots;
mod stall;
#[cfg(test)]
mod tests;

// Named through this module, so that the tests can put loom's in their place.
use crate::base::sync;

pub use self::config::BulkheadConfig;
pub(crate) use self::permit::BulkheadPermit;
pub use self::report::BulkheadSnapshot;
#[cfg(feature = "tower")]
pub(crate) use self::serving::Serving;
pub(crate) use self::shared::Bulkhead;
