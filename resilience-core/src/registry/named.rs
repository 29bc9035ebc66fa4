//! How each kind of thing that a config can list is made, and takes its settings.

use std::sync::Arc;

use super::function::Function;
use super::resolved::{NamedPolicy, Resolved};
use super::state::Registry;
use super::table::Table;
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::sync::lock;
use crate::base::time::Time;
use crate::guard::breaker::{BreakerConfig, SharedBreaker};
use crate::guard::budget::{Budget, BudgetConfig};
use crate::guard::bulkhead::{Bulkhead, BulkheadConfig};
use crate::guard::entry::{Deferred, EntryConfig};
use crate::guard::rate_limit::{RateLimit, RateLimitConfig};
use crate::options::written::Overrides;
use crate::options::written::{BreakerOption, Options};
use std::sync::atomic::Ordering::Relaxed;

pub(crate) trait Named: Sized + 'static {
    type Config: EntryConfig;

    fn table(registry: &Registry) -> &Table<Self, Self::Config>;

    /// With the built-in defaults.
    fn make(name: Name, registry: &Registry) -> Self;

    /// Keeps the state. An install holds a lock, so it runs what is left to report afterwards.
    fn apply(&self, config: &Self::Config, registry: &Registry, now: Time) -> Option<Deferred>;

    /// Enters what else goes by a name that a config lists.
    fn reserve_others(_name: &str, _registry: &Registry) {}
}

impl Registry {
    pub(crate) fn get<T: Named>(&self, name: &str) -> Ref<T> {
        T::table(self).get(name, |name| self.make(name))
    }

    /// For a name that a config lists.
    pub(crate) fn reserve<T: Named>(&self, name: &str) -> Ref<T> {
        T::reserve_others(name, self);
        T::table(self).reserve(name, |name| self.make(name))
    }

    fn make<T: Named>(&self, name: Name) -> T {
        let (new, defaults) =
            (T::make(name, self), lock(&T::table(self).installed).defaults.clone());
        // Nothing has happened to it yet, so it has nothing to report.
        defaults.map(|defaults| new.apply(&defaults, self, Time::now()));
        new
    }

    /// This enters the names in the registry.
    pub(crate) fn resolve(&self, options: &Options) -> Resolved {
        let breaker =
            |it: &BreakerOption| it.instance.clone().unwrap_or_else(|| self.get(&it.name));
        Resolved {
            settings: options.settings,
            breaker: options.breaker.as_ref().map(breaker),
            budget: options.budget.as_ref().map(|payer| payer.map(|name| self.get(name))),
            bulkhead: options.bulkhead.as_ref().map(|name| self.get(name)),
            rate_limit: options.rate_limit.as_ref().map(|name| self.get(name)),
        }
    }
}

impl Named for SharedBreaker {
    type Config = BreakerConfig;

    fn table(registry: &Registry) -> &Table<Self, BreakerConfig> {
        &registry.breakers
    }

    /// A breaker's budget is the budget of the same name.
    fn make(name: Name, registry: &Registry) -> Self {
        let (budget, force) = (registry.get(&name), registry.fleet.force(&name));
        Self::new(name, &BreakerConfig::new(), budget, force)
    }

    fn apply(&self, config: &BreakerConfig, _: &Registry, now: Time) -> Option<Deferred> {
        Some(self.configure(config, now))
    }

    fn reserve_others(name: &str, registry: &Registry) {
        registry.reserve::<Budget>(name);
    }
}

impl Named for Budget {
    type Config = BudgetConfig;

    fn table(registry: &Registry) -> &Table<Self, BudgetConfig> {
        &registry.budgets
    }

    fn make(name: Name, _: &Registry) -> Self {
        Self::new(name)
    }

    fn apply(&self, config: &BudgetConfig, registry: &Registry, now: Time) -> Option<Deferred> {
        self.configure(config, registry.fleet.size(), now);
        None
    }
}

impl Named for Bulkhead {
    type Config = BulkheadConfig;

    fn table(registry: &Registry) -> &Table<Self, BulkheadConfig> {
        &registry.bulkheads
    }

    fn make(name: Name, _: &Registry) -> Self {
        Self::new(name)
    }

    fn apply(&self, config: &BulkheadConfig, _: &Registry, now: Time) -> Option<Deferred> {
        self.configure(config, now);
        None
    }
}

impl Named for RateLimit {
    type Config = RateLimitConfig;

    fn table(registry: &Registry) -> &Table<Self, RateLimitConfig> {
        &registry.rate_limits
    }

    fn make(name: Name, registry: &Registry) -> Self {
        Self::new(name, Arc::clone(&registry.fleet))
    }

    fn apply(&self, config: &RateLimitConfig, _: &Registry, now: Time) -> Option<Deferred> {
        Some(self.configure(config, now))
    }
}

impl Named for NamedPolicy {
    type Config = Options;

    fn table(registry: &Registry) -> &Table<Self, Options> {
        &registry.policies
    }

    fn make(name: Name, _: &Registry) -> Self {
        Self::new(name)
    }

    fn apply(&self, options: &Options, registry: &Registry, _: Time) -> Option<Deferred> {
        let earlier = self.replace(options.clone(), registry.resolve(options));
        registry.claims.replace_policy(&earlier, options);
        None
    }
}

impl Named for Function {
    type Config = Overrides;

    fn table(registry: &Registry) -> &Table<Self, Overrides> {
        &registry.functions
    }

    fn make(name: Name, registry: &Registry) -> Self {
        Self::new(name, registry.tracks_latency.load(Relaxed))
    }

    fn apply(
        &self,
        Overrides(options): &Overrides,
        registry: &Registry,
        now: Time,
    ) -> Option<Deferred> {
        Named::apply(&self.overrides, options, registry, now);
        self.is_overridden
            .store(lock(&registry.functions.installed).entries.contains_key(&self.name), Relaxed);
        None
    }
}
