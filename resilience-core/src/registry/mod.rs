//! Everything that is found by name: breakers, budgets, bulkheads, policies and functions.

pub(crate) mod effective;
pub(crate) mod function;
#[cfg(feature = "metrics")]
pub(crate) mod metrics;
pub(crate) mod plan;
pub(crate) mod report;
pub(crate) mod site;
pub(crate) mod table;
#[cfg(feature = "test-util")]
pub(crate) mod testing;

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use self::function::Function;
use self::plan::NamedPolicy;
use self::report::Listeners;
use self::site::Bindings;
use self::table::Table;
use crate::mechanism::breaker::Breaker;
use crate::mechanism::budget::Budget;
use crate::mechanism::bulkhead::Bulkhead;
use crate::mechanism::sync::Mutex;
use crate::value::limits::BreakerConfig;
use crate::value::name::Ref;
use crate::value::time::Time;

static GLOBAL: LazyLock<Registry> = LazyLock::new(|| Registry::new(true));

#[derive(Debug)]
pub(crate) struct Registry {
    pub(crate) breakers: Table<Breaker>,
    pub(crate) budgets: Table<Budget>,
    pub(crate) bulkheads: Table<Bulkhead>,
    pub(crate) policies: Table<NamedPolicy>,
    pub(crate) functions: Table<Function>,
    pub(crate) bindings: Bindings,
    pub(crate) listeners: Listeners,
    /// Held for the whole of an install, so that two cannot interleave.
    pub(crate) installing: Mutex<()>,
    tracks_latency: AtomicBool,
    #[cfg(feature = "metrics")]
    pub(crate) ever_tracked_latency: AtomicBool,
    #[cfg(feature = "metrics")]
    pub(crate) gauged_breakers: metrics::Gauged,
    #[cfg(feature = "metrics")]
    pub(crate) gauged_budgets: metrics::Gauged,
    #[cfg(feature = "test-util")]
    pub(crate) controls: testing::Controls,
}

impl Registry {
    /// A `permanent` registry lives as long as the process, and so do its entries.
    fn new(permanent: bool) -> Self {
        Self {
            breakers: Table::new(permanent),
            budgets: Table::new(permanent),
            bulkheads: Table::new(permanent),
            policies: Table::new(permanent),
            functions: Table::new(permanent),
            bindings: Bindings::default(),
            listeners: Listeners::default(),
            installing: Mutex::new(()),
            tracks_latency: AtomicBool::new(false),
            #[cfg(feature = "metrics")]
            ever_tracked_latency: AtomicBool::new(false),
            #[cfg(feature = "metrics")]
            gauged_breakers: metrics::Gauged::default(),
            #[cfg(feature = "metrics")]
            gauged_budgets: metrics::Gauged::default(),

            #[cfg(feature = "test-util")]
            controls: testing::Controls::default(),
        }
    }

    /// This thread's private registry, if a test gave it one.
    #[inline]
    pub(crate) fn isolated() -> Option<Ref<Self>> {
        #[cfg(feature = "test-util")]
        return testing::isolated();
        #[cfg(not(feature = "test-util"))]
        None
    }

    #[inline]
    pub(crate) fn current() -> Ref<Self> {
        Self::isolated().unwrap_or_else(|| Ref::Static(&GLOBAL))
    }

    /// A breaker's budget is the budget of the same name.
    pub(crate) fn breaker(&self, name: &str) -> Ref<Breaker> {
        self.breakers.get(name, |name| {
            let budget = self.budget(&name);
            Breaker::new(name, BreakerConfig::new(), budget, Time::now())
        })
    }

    pub(crate) fn budget(&self, name: &str) -> Ref<Budget> {
        self.budgets.get(name, Budget::new)
    }

    pub(crate) fn bulkhead(&self, name: &str) -> Ref<Bulkhead> {
        self.bulkheads.get(name, Bulkhead::new)
    }

    pub(crate) fn policy(&self, name: &str) -> Ref<NamedPolicy> {
        self.policies.get(name, |_| NamedPolicy::default())
    }

    pub(crate) fn function(&self, name: &str) -> Ref<Function> {
        self.functions.get(name, |name| Function::new(name, self.tracks_latency.load(Relaxed)))
    }

    /// The table's lock orders this with the making of a function, so none is missed.
    pub(crate) fn track_latency(&self, enabled: bool) {
        self.tracks_latency.store(enabled, Relaxed);
        #[cfg(feature = "metrics")]
        self.ever_tracked_latency.fetch_or(enabled, Relaxed);
        for function in self.functions.values() {
            function.latency.enable(enabled);
        }
    }

    /// Uniform between 0 and 1, for jitter.
    pub(crate) fn random(&self) -> f64 {
        #[cfg(feature = "test-util")]
        if let Some(seeded) = self.controls.random() {
            return seeded;
        }
        rand::random()
    }

    pub(crate) fn skips_delays(&self) -> bool {
        #[cfg(feature = "test-util")]
        return self.controls.skips_delays();
        #[cfg(not(feature = "test-util"))]
        false
    }
}
