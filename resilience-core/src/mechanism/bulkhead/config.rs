//! A bulkhead's settings, and their ranges.

use std::time::Duration;

use crate::base::check::{Check, count, positive};
use crate::base::given::{Given, Inherits, keys};
use crate::base::time::Nanos;

/// This stands for no limit.
pub(super) const MAX_CONCURRENT: u32 = 100_000_000;

/// A limit on attempts that run at the same time.
///
/// ```
/// use resilience_core::{BulkheadConfig, Config};
///
/// let reports = BulkheadConfig::new().max_concurrent(4).max_waiting(50);
/// Config::new().bulkhead("reports", reports).install()?;
/// # Ok::<(), resilience_core::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct BulkheadConfig {
    pub(crate) max_concurrent: u32,
    pub(crate) max_waiting: u32,
    pub(crate) max_latency: Option<Nanos>,
    pub(crate) given: Given,
}

keys!(BulkheadConfig { Concurrent: max_concurrent, Waiting: max_waiting, Latency: max_latency });

impl BulkheadConfig {
    /// The defaults: 100 at once, and no queue.
    pub const fn new() -> Self {
        Self { max_concurrent: 100, max_waiting: 0, max_latency: None, given: Given::NONE }
    }

    /// Attempts that may run at once. Default 100, or no limit with [`max_latency`](Self::max_latency).
    pub const fn max_concurrent(mut self, attempts: u32) -> Self {
        self.max_concurrent = attempts;
        self.setting(Key::Concurrent)
    }

    /// Attempts that may queue for a slot; the next is refused. Default 0.
    pub const fn max_waiting(mut self, attempts: u32) -> Self {
        self.max_waiting = attempts;
        self.setting(Key::Waiting)
    }

    /// Makes the limit adapt, so that attempts take less than this. There is then no limit until
    /// they slow down, except `max_concurrent` if that is set.
    ///
    /// ```
    /// use resilience_core::BulkheadConfig;
    ///
    /// let search = BulkheadConfig::new().max_latency(std::time::Duration::from_millis(200));
    /// ```
    pub const fn max_latency(mut self, latency: Duration) -> Self {
        self.max_latency = Some(Nanos::of(latency));
        self.setting(Key::Latency)
    }

    pub(crate) fn check(&self) -> Check {
        self.max_latency.map_or(Ok(()), |latency| positive("max_latency", latency))?;
        count("max_concurrent", self.max_concurrent, MAX_CONCURRENT)
    }
}

impl Inherits for BulkheadConfig {}

impl Default for BulkheadConfig {
    fn default() -> Self {
        Self::new()
    }
}
