//! What the calls under one name have in common.

use std::sync::OnceLock;

use super::Registry;
use super::plan::Binding;
use crate::mechanism::budget::Budget;
use crate::mechanism::counters::{Counter, Counters};
use crate::mechanism::latency::Latency;
use crate::value::name::{Name, Ref};

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: Name,
    pub(crate) counters: Counters,
    pub(crate) latency: Latency,
    #[cfg(feature = "metrics")]
    pub(crate) metrics: super::metrics::Keys,
    /// The first named policy that ran under this name.
    pub(crate) policy: OnceLock<Binding>,
    budget: OnceLock<Ref<Budget>>,
}

impl Function {
    pub(crate) fn new(name: Name, track_latency: bool) -> Self {
        let latency = Latency::default();
        latency.enable(track_latency);
        Self {
            #[cfg(feature = "metrics")]
            metrics: super::metrics::Keys::new(&name),
            name,
            counters: Counters::new(),
            latency,
            policy: OnceLock::new(),
            budget: OnceLock::new(),
        }
    }

    #[inline]
    pub(crate) fn count(&self, counter: Counter) {
        self.counters.add(counter);
        #[cfg(feature = "metrics")]
        self.metrics.add(counter, 1);
    }

    /// The budget of calls that have no other. It goes by the function's name, so that an
    /// operator can raise it.
    #[inline]
    pub(crate) fn budget(&self) -> &Ref<Budget> {
        self.budget.get_or_init(|| Registry::current().budget(&self.name))
    }
}
