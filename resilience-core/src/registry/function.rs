//! What the calls under one name have in common.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::resolved::{NamedPolicy, Resolved};
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::time::Time;
use crate::guard::budget::Budget;
use crate::guard::hedges::Hedges;
use crate::report::advice::{Advice, Advised};
use crate::report::callers::Callers;
use crate::report::counters::{Counter, Counters};
use crate::report::latency::LatencyHistogram;
use crate::report::trouble::Trouble;

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: Name,
    /// Tells it from every other in the process. Never 0.
    pub(crate) number: u32,
    pub(crate) counters: Counters,
    pub(crate) latency: LatencyHistogram,
    pub(crate) hedges: Hedges,
    #[cfg(feature = "metrics")]
    pub(crate) metrics: crate::report::metrics::CounterKeys,
    /// The budget of calls that have no other.
    pub(super) budget: OnceLock<Ref<Budget>>,
    pub(crate) advised: Advised,
    pub(crate) trouble: Trouble,
    pub(crate) callers: Callers,
    /// What a config's `[functions]` sets for it, and whether that is anything.
    pub(super) overrides: NamedPolicy,
    pub(super) is_overridden: AtomicBool,
}

impl Function {
    pub(super) fn new(name: Name, tracks_latency: bool) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let latency = LatencyHistogram::default();
        latency.enable(tracks_latency);
        Self {
            #[cfg(feature = "metrics")]
            metrics: crate::report::metrics::CounterKeys::new(&name),
            overrides: NamedPolicy::new(name.clone()),
            is_overridden: AtomicBool::new(false),
            name,
            number: MADE.fetch_add(1, Relaxed).wrapping_add(1).max(1),
            trouble: Trouble::default(),
            callers: Callers::default(),
            counters: Counters::new(),
            latency,
            hedges: Hedges::default(),
            budget: OnceLock::new(),
            advised: Advised::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn count(&self, counter: Counter) {
        self.counters.add(counter);
        #[cfg(feature = "metrics")]
        self.metrics.add(counter, 1);
    }

    #[inline(always)]
    pub(crate) fn is_overridden(&self) -> bool {
        self.is_overridden.load(Relaxed)
    }

    pub(crate) fn note_failure(&self, label: &'static str, now: Time) {
        let _counted_as = self.trouble.note_failure(label, &self.counters, now);
        #[cfg(feature = "metrics")]
        crate::report::metrics::count_failure(&self.name, _counted_as, 1);
    }

    pub(crate) fn note_unrecognised(&self) {
        self.count(Counter::Unrecognised);
        self.advised.give(Advice::Unrecognised, &self.name, None);
    }

    /// A call whose first attempt is admitted at once.
    #[inline(always)]
    pub(crate) fn count_admitted_call(&self) {
        self.counters.add_admitted_call();
        #[cfg(feature = "metrics")]
        for counter in [Counter::Calls, Counter::FirstAttempts] {
            self.metrics.add(counter, 1);
        }
    }
}

/// What a call runs with.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) function: Ref<Function>,
    pub(crate) options: Resolved,
}
