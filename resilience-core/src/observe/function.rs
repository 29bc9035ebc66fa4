//! What the calls under one name have in common.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::advice::{Advice, Advised};
use super::counters::{Counter, Counters};
use super::hedges::Hedges;
use super::latency::Latency;
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::mechanism::budget::Budget;
use crate::registry::{Named, Registry};

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: Name,
    pub(crate) counters: Counters,
    pub(crate) latency: Latency,
    pub(crate) hedges: Hedges,
    #[cfg(feature = "metrics")]
    pub(crate) metrics: super::metrics::CounterKeys,
    budget: OnceLock<Ref<Budget>>,
    pub(crate) advised: Advised,
}

impl Named for Function {
    fn named(name: Name, registry: &Registry) -> Self {
        let latency = Latency::default();
        latency.enable(registry.part::<LatencyTracking>().on.load(Relaxed));
        Self {
            #[cfg(feature = "metrics")]
            metrics: super::metrics::CounterKeys::new(&name),
            name,
            counters: Counters::new(),
            latency,
            hedges: Hedges::default(),
            budget: OnceLock::new(),
            advised: Advised::default(),
        }
    }
}

impl Function {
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

    /// The budget of calls that have no other. It goes by the function's name, so that an
    /// operator can raise it.
    #[inline]
    pub(crate) fn budget(&self) -> &Ref<Budget> {
        self.budget.get_or_init(|| Registry::current().get(&self.name))
    }
}

/// Whether a registry's functions time their attempts.
#[derive(Default)]
pub(crate) struct LatencyTracking {
    on: AtomicBool,
    pub(crate) ever_on: AtomicBool,
}

impl LatencyTracking {
    /// The table's lock orders this with the making of a function, so none is missed.
    pub(crate) fn set(registry: &Registry, on: bool) {
        let tracking = registry.part::<Self>();
        tracking.on.store(on, Relaxed);
        tracking.ever_on.fetch_or(on, Relaxed);
        for function in registry.table::<Function>().values() {
            function.latency.enable(on);
        }
    }
}
