//! What the calls under one name have in common.

use std::sync::OnceLock;

use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::guard::budget::Budget;
use crate::guard::hedges::Hedges;
use crate::report::advice::{Advice, Advised};
use crate::report::counters::{Counter, Counters};
use crate::report::latency::LatencyHistogram;

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: Name,
    pub(crate) counters: Counters,
    pub(crate) latency: LatencyHistogram,
    pub(crate) hedges: Hedges,
    #[cfg(feature = "metrics")]
    pub(crate) metrics: crate::report::metrics::CounterKeys,
    /// The budget of calls that have no other.
    pub(super) budget: OnceLock<Ref<Budget>>,
    pub(crate) advised: Advised,
}

impl Function {
    pub(super) fn new(name: Name, tracks_latency: bool) -> Self {
        let latency = LatencyHistogram::default();
        latency.enable(tracks_latency);
        Self {
            #[cfg(feature = "metrics")]
            metrics: crate::report::metrics::CounterKeys::new(&name),
            name,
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
