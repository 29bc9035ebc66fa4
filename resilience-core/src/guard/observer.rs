//! The setting `observe`: a guard runs its rules, but only counts what they would refuse.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::entry::Kind;

/// One for a name and all of its keys.
#[derive(Debug, Default)]
pub(crate) struct Observer {
    is_on: AtomicBool,
    would_refuse: AtomicU64,
}

impl Observer {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(super) fn set(&self, observe: Option<bool>) {
        self.is_on.store(observe == Some(true), Relaxed);
    }

    pub(crate) fn count(&self, kind: Kind, name: &str) {
        self.would_refuse.fetch_add(1, Relaxed);
        publish(kind, name, 1);
    }

    pub(super) fn would_refuse(&self) -> u64 {
        self.would_refuse.load(Relaxed)
    }
}

/// For a table's cell.
pub(super) fn remark(observe: bool, would_refuse: u64) -> String {
    if observe { format!(" (observing: would refuse {would_refuse})") } else { String::new() }
}

#[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
pub(super) fn publish(kind: Kind, name: &str, amount: u64) {
    #[cfg(feature = "metrics")]
    {
        const METRIC: &str = "resilience_would_refuse_total";
        metrics::describe_counter!(
            METRIC,
            "Attempts that were let through only because of `observe`."
        );
        let name = crate::report::gauges::label_value(name);
        metrics::counter!(METRIC, "kind" => kind.noun(), "name" => name).increment(amount);
    }
}
