//! What every function and mechanism is doing: the records of [`snapshot()`].
//!
//! With the feature `serde` they serialize, with durations as seconds.

mod advice;
mod collect;
mod fleet;
#[cfg(feature = "metrics")]
pub(crate) mod publish;
mod records;
mod settings;
mod table;

#[cfg(feature = "tower")]
pub(crate) use self::collect::of;
pub use self::collect::snapshot;
pub use self::fleet::FleetSnapshot;
pub use self::records::{
    FunctionSnapshot, GiveUpSnapshot, LatencySnapshot, Snapshot, TimeoutAdvice,
};
pub use self::settings::SettingsSnapshot;
pub use crate::guard::breaker::{BreakerSnapshot, KeySnapshot};
pub use crate::guard::budget::BudgetSnapshot;
pub use crate::guard::bulkhead::BulkheadSnapshot;
pub use crate::guard::rate_limit::RateLimitSnapshot;
pub use crate::options::hedge::HedgeAfter;
