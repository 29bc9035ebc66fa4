//! What a bulkhead shows of itself: its snapshot and its metrics.

use crate::base::mask::masked;
use crate::guard::observer;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Bulkhead;
use super::config::MAX_CONCURRENT;
use super::slots::SlotState;
use crate::base::columns::{Row, row};
use crate::base::record::record;
use crate::base::time::{Nanos, Time};
#[cfg(feature = "metrics")]
use crate::report::gauges::Metric;

#[cfg(feature = "metrics")]
const REFUSED: Metric =
    Metric("resilience_bulkhead_refused_total", "Attempts that the bulkhead refused.");

record! {
    /// One bulkhead. Its slots are those of calls without `per`, and its counts take in all of its keys.
    pub struct BulkheadSnapshot {
        /// Its name.
        pub name: String,
        /// Free slots.
        pub available: u32,
        /// All slots. With `max_latency` it is the ceiling, which is 100,000,000 unless set.
        pub max_concurrent: u32,
        /// Attempts in the queue.
        pub waiting: u32,
        /// The length of the queue.
        pub max_waiting: u32,
        /// Attempts that it refused.
        pub refused: u64,
        /// The latency that its limit [adapts](crate::BulkheadConfig::max_latency) to keep.
        #[cfg_attr(feature = "serde", serde(serialize_with = "crate::base::record::seconds"))]
        pub max_latency: Option<Duration>,
        /// While it holds back to keep that latency, the attempts that it admits at once.
        pub limit: Option<u32>,
        /// The `per` values that it keeps slots for.
        pub keys: u64,
        /// Up to 100 of those that have no free slot, as logs show them.
        pub full_keys: Vec<String>,
        /// Whether it only observes.
        pub observe: bool,
        /// Attempts that it let through only because of that.
        pub would_refuse: u64,
    }
}

impl Bulkhead {
    pub(crate) fn count_refusal(&self) {
        self.counts.refused.fetch_add(1, Relaxed);
        #[cfg(feature = "metrics")]
        REFUSED.add(("bulkhead", &self.name), 1);
    }

    pub(crate) fn snapshot(&self, now: Time) -> BulkheadSnapshot {
        let keys = self.keys.members(|_| {});
        let full = || keys.iter().filter(|one| !one.slots.has_room());
        let waiting: usize =
            full().map(|one| one.slots.update(now, |state| state.line.len())).sum();
        let full_keys = full()
            .filter_map(|one| Some(masked(one.key.as_ref()?).into_owned()))
            .take(100)
            .collect();
        self.slots.update(now, |SlotState { sizing, line }| BulkheadSnapshot {
            name: self.name.as_str().to_owned(),
            available: sizing.slots().saturating_sub(self.slots.taken()),
            max_concurrent: sizing.ceiling(),
            max_latency: sizing.max_latency().map(Nanos::duration),
            limit: sizing.limit(),
            waiting: (line.len() + waiting) as u32,
            keys: keys.len() as u64,
            full_keys,
            max_waiting: sizing.config.queue_length(),
            refused: self.counts.refused.load(Relaxed),
            observe: self.counts.observer.is_on(),
            would_refuse: self.counts.observer.would_refuse(),
        })
    }
}

impl BulkheadSnapshot {
    pub(crate) const COLUMNS: &str = "BULKHEAD|FREE|WAITING|REFUSED";

    pub(crate) fn row(&self) -> Row {
        let free = match self.limit.unwrap_or(self.max_concurrent) {
            MAX_CONCURRENT if self.max_latency.is_some() => "no limit".to_owned(),
            slots => format!("{} of {slots}", self.available),
        };
        row![
            self.name,
            free,
            format!("{} of {}", self.waiting, self.max_waiting),
            format!("{}{}", self.refused, observer::remark(self.observe, self.would_refuse))
        ]
    }

    #[cfg(feature = "metrics")]
    pub(crate) fn publish(&self) {
        const AVAILABLE: Metric = Metric("resilience_bulkhead_available", "Free slots.");
        const WAITING: Metric = Metric("resilience_bulkhead_waiting", "Attempts in the queue.");
        const LIMIT: Metric = Metric(
            "resilience_bulkhead_limit",
            "The limit that keeps max_latency, or NaN for none.",
        );
        let label = ("bulkhead", &*self.name);
        REFUSED.describe_counter();
        REFUSED.add(label, 0);
        observer::publish(crate::guard::entry::Kind::Bulkhead, &self.name, 0);
        AVAILABLE.set(label, self.available.into());
        WAITING.set(label, self.waiting.into());
        LIMIT.set(label, self.limit.map_or(f64::NAN, f64::from));
    }
}
