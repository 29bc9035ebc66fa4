//! What a bulkhead shows of itself: its snapshot and its metrics.

use std::time::Duration;

use super::Bulkhead;
use super::config::MAX_CONCURRENT;
use crate::base::columns::{Row, row};
#[cfg(feature = "metrics")]
use crate::base::gauges::{Gauged, Metric};
use crate::base::name::Name;
use crate::base::record::record;
use crate::base::time::Time;
use crate::mechanism::Observable;

#[cfg(feature = "metrics")]
pub(super) const REFUSED: Metric =
    Metric("resilience_bulkhead_refused_total", "Attempts that the bulkhead refused.");

record! {
    /// One bulkhead.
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
        #[cfg_attr(feature = "serde", serde(
            skip_serializing_if = "crate::base::record::is_default",
            serialize_with = "crate::base::record::seconds"
        ))]
        pub max_latency: Option<Duration>,
        /// While it holds back to keep that latency, the attempts that it admits at once.
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::base::record::is_default"))]
        pub limit: Option<u32>,
    }
}

impl Observable for Bulkhead {
    type Snapshot = BulkheadSnapshot;
    const COLUMNS: &'static str = "BULKHEAD|FREE|WAITING|REFUSED";

    fn name(&self) -> &Name {
        &self.name
    }

    fn snapshot(&self, now: Time) -> BulkheadSnapshot {
        self.status(now)
    }

    fn row(one: &BulkheadSnapshot) -> Row {
        let free = match one.limit.unwrap_or(one.max_concurrent) {
            MAX_CONCURRENT if one.max_latency.is_some() => "no limit".to_owned(),
            slots => format!("{} of {slots}", one.available),
        };
        row![one.name, free, format!("{} of {}", one.waiting, one.max_waiting), one.refused]
    }

    #[cfg(feature = "metrics")]
    fn publish(all: &[BulkheadSnapshot], registry: &crate::registry::Registry) {
        const AVAILABLE: Metric = Metric("resilience_bulkhead_available", "Free slots.");
        const WAITING: Metric = Metric("resilience_bulkhead_waiting", "Attempts in the queue.");
        REFUSED.describe_counter();
        for one in all {
            let label = ("bulkhead", &*one.name);
            REFUSED.add(label, 0);
            AVAILABLE.set(label, one.available.into());
            WAITING.set(label, one.waiting.into());
        }
        let adaptive: Vec<_> =
            all.iter().filter(|one| one.max_latency.is_some()).cloned().collect();
        registry.part::<Gauged<BulkheadSnapshot>>().publish(
            &adaptive,
            |one| &one.name,
            |name, found| {
                const LIMIT: Metric = Metric(
                    "resilience_bulkhead_limit",
                    "The limit that keeps max_latency, or NaN for none.",
                );
                let limit = found.first().and_then(|one| one.limit);
                LIMIT.set(("bulkhead", name), limit.map_or(f64::NAN, f64::from));
            },
        );
    }
}
