//! Everything that a process knows by name, or that one test does.

use crate::base::sync::Mutex;
use std::collections::BTreeMap;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::claims::Claims;
use super::function::Function;
use super::function::Plan;
use super::resolved::NamedPolicy;
use super::table::Table;
use crate::base::shared::Ref;
use crate::guard::breaker::{BreakerConfig, EndpointLists, SharedBreaker};
use crate::guard::budget::{Budget, BudgetConfig};
use crate::guard::bulkhead::{Bulkhead, BulkheadConfig};
use crate::guard::membership::Membership;
use crate::guard::rate_limit::{RateLimit, RateLimitConfig};
use crate::options::attribute::Attribute;
use crate::options::written::{Options, Overrides};

static GLOBAL: LazyLock<Registry> = LazyLock::new(|| Registry::new(true));

pub(crate) struct Registry {
    pub(crate) functions: Table<Function, Overrides>,
    pub(crate) breakers: Table<SharedBreaker, BreakerConfig>,
    pub(crate) budgets: Table<Budget, BudgetConfig>,
    pub(crate) bulkheads: Table<Bulkhead, BulkheadConfig>,
    pub(crate) rate_limits: Table<RateLimit, RateLimitConfig>,
    pub(crate) policies: Table<NamedPolicy, Options>,
    /// The attributes that have a plan here, by address.
    pub(super) attributes: Mutex<HashMap<usize, (&'static Attribute, Plan)>>,
    /// The policies that `Policy::named` has run, at most as many as are shared, each with what the
    /// first to run set by itself.
    pub(super) runs: Mutex<BTreeMap<String, Plan>>,
    pub(crate) claims: Claims,
    pub(crate) endpoints: EndpointLists,
    pub(crate) fleet: Arc<Membership>,
    pub(super) tracks_latency: AtomicBool,
    /// Held for the whole of an install, so that two cannot interleave.
    pub(crate) installing: Mutex<()>,
}

impl Registry {
    /// What a `permanent` one keeps is never freed, and so is shared without a count.
    pub(crate) fn new(permanent: bool) -> Self {
        Self {
            functions: Table::new(permanent),
            breakers: Table::new(permanent),
            budgets: Table::new(permanent),
            bulkheads: Table::new(permanent),
            rate_limits: Table::new(permanent),
            policies: Table::new(permanent),
            attributes: Mutex::default(),
            runs: Mutex::default(),
            claims: Claims::default(),
            endpoints: EndpointLists::default(),
            fleet: Arc::default(),
            tracks_latency: AtomicBool::new(false),
            installing: Mutex::default(),
        }
    }

    /// This thread's private registry, if a test gave it one.
    #[inline]
    pub(crate) fn isolated() -> Option<Ref<Self>> {
        #[cfg(feature = "test-util")]
        return crate::base::isolation::private();
        #[cfg(not(feature = "test-util"))]
        None
    }

    #[inline]
    pub(crate) fn current() -> Ref<Self> {
        Self::isolated().unwrap_or_else(|| Ref::Static(&GLOBAL))
    }

    pub(crate) fn function(&self, name: &str) -> Ref<Function> {
        self.functions.get(name, |name| Function::new(name, self.tracks_latency.load(Relaxed)))
    }

    /// The table's lock orders this with the making of a function, so none is missed.
    pub(crate) fn track_latency(&self, on: bool) {
        self.tracks_latency.store(on, Relaxed);
        self.functions.values().iter().for_each(|function| function.latency.enable(on));
    }

    /// Tells the named guards that the fleet's size or its forces have changed.
    #[cfg(feature = "fleet")]
    pub(crate) fn follow_fleet(&self) {
        let (installing, now) =
            (crate::base::sync::lock(&self.installing), crate::base::time::Time::now());
        self.budgets.named().iter().for_each(|one| one.follow_fleet(self.fleet.size(), now));
        let follow = |one: &Ref<SharedBreaker>| one.follow_fleet(self.fleet.force(&one.name), now);
        let reports: Vec<_> = self.breakers.named().iter().filter_map(follow).collect();
        drop(installing);
        reports.into_iter().for_each(|report| report());
    }
}
