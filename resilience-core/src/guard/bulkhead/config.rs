//! A bulkhead's settings, and their ranges.

use std::time::Duration;

use crate::base::check::{Check, count, positive};
#[cfg(feature = "serde")]
use crate::base::scalar;
use crate::base::time::Nanos;
use crate::guard::entry::{EntryConfig, Kind};

/// This stands for no limit.
pub(super) const MAX_CONCURRENT: u32 = 100_000_000;
pub(super) const DEFAULT_CONCURRENT: u32 = 100;

/// A limit on attempts that run at the same time.
///
/// ```
/// use resilience_core::{BulkheadConfig, Config};
///
/// let reports = BulkheadConfig::new().max_concurrent(4).max_waiting(50);
/// Config::new().bulkhead("reports", reports).install()?;
/// # Ok::<(), resilience_core::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
#[must_use]
pub struct BulkheadConfig {
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::count"))]
    pub(super) max_concurrent: Option<u32>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::count"))]
    pub(super) max_waiting: Option<u32>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::duration"))]
    pub(super) max_latency: Option<Nanos>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::flag"))]
    pub(super) observe: Option<bool>,
}

impl BulkheadConfig {
    /// The defaults: 100 at once, and no queue.
    pub const fn new() -> Self {
        Self { max_concurrent: None, max_waiting: None, max_latency: None, observe: None }
    }

    /// Attempts that may run at once. Default 100, or no limit with [`max_latency`](Self::max_latency).
    pub const fn max_concurrent(mut self, attempts: u32) -> Self {
        self.max_concurrent = Some(attempts);
        self
    }

    /// Attempts that may queue for a slot; the next is refused. Default 0.
    pub const fn max_waiting(mut self, attempts: u32) -> Self {
        self.max_waiting = Some(attempts);
        self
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
        self
    }

    /// Runs its rules and counts what it would have refused, but holds nothing back. Default false.
    pub const fn observe(mut self, only_observe: bool) -> Self {
        self.observe = Some(only_observe);
        self
    }

    pub(super) fn queue_length(&self) -> u32 {
        self.max_waiting.unwrap_or(0)
    }
}

impl EntryConfig for BulkheadConfig {
    const KIND: Kind = Kind::Bulkhead;

    fn over(&self, base: &Self) -> Self {
        Self {
            max_concurrent: self.max_concurrent.or(base.max_concurrent),
            max_waiting: self.max_waiting.or(base.max_waiting),
            max_latency: self.max_latency.or(base.max_latency),
            observe: self.observe.or(base.observe),
        }
    }

    fn check(&self) -> Check {
        self.max_latency.map_or(Ok(()), |latency| positive("max_latency", latency))?;
        self.max_concurrent.map_or(Ok(()), |most| count("max_concurrent", most, MAX_CONCURRENT))
    }
}
