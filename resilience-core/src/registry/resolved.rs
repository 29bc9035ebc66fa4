//! Options whose names have been looked up.

use std::mem;
use std::sync::PoisonError;
use std::sync::RwLock;

use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::guard::breaker::SharedBreaker;
use crate::guard::budget::Budget;
use crate::guard::bulkhead::Bulkhead;
use crate::guard::rate_limit::RateLimit;
use crate::options::settings::Settings;
use crate::options::written::{Options, Payer};

#[derive(Clone, Debug, Default)]
pub(crate) struct Resolved {
    pub(crate) settings: Settings,
    pub(crate) breaker: Option<Ref<SharedBreaker>>,
    pub(crate) budget: Option<Payer<Ref<Budget>>>,
    pub(crate) bulkhead: Option<Ref<Bulkhead>>,
    pub(crate) rate_limit: Option<Ref<RateLimit>>,
}

impl Resolved {
    /// Takes everything that a policy sets.
    pub(crate) fn apply(&mut self, policy: &Self) {
        self.settings.apply(&policy.settings);
        self.breaker = policy.breaker.clone().or(self.breaker.take());
        self.budget = policy.budget.clone().or(self.budget.take());
        self.bulkhead = policy.bulkhead.clone().or(self.bulkhead.take());
        self.rate_limit = policy.rate_limit.clone().or(self.rate_limit.take());
    }

    /// The rate limit, unless it only observes.
    pub(crate) fn pacer(&self) -> Option<&Ref<RateLimit>> {
        self.rate_limit.as_ref().filter(|limit| !limit.only_observes())
    }

    #[inline]
    pub(crate) fn has_a_guard(&self) -> bool {
        self.breaker.is_some() || self.bulkhead.is_some() || self.rate_limit.is_some()
    }

    /// Whether anything can hold up a first attempt, or needs to know when it began.
    #[inline]
    pub(crate) fn has_limits(&self) -> bool {
        let Settings { timeout, total_timeout, idle_timeout, retry_for, .. } = self.settings;
        timeout.or(total_timeout).or(idle_timeout).or(retry_for).is_some() || self.has_a_guard()
    }

    /// Whether a policy of these options overrides the one of this name.
    pub(crate) fn sets(&self, option: &str) -> bool {
        let settings = &self.settings;
        match option {
            "retries" => settings.retries.is_some(),
            "backoff" => settings.backoff.is_some(),
            "base_delay" => settings.base_delay.is_some(),
            "max_delay" => settings.max_delay.is_some(),
            "timeout" => settings.timeout.is_some(),
            "total_timeout" => settings.total_timeout.is_some(),
            "max_retry_after" => settings.max_retry_after.is_some(),
            "idle_timeout" => settings.idle_timeout.is_some(),
            "priority" => settings.priority.is_some(),
            "retry_for" => settings.retry_for.is_some(),
            "hedge_after" => settings.hedge_after.is_some(),
            "breaker" => self.breaker.is_some(),
            "budget" => self.budget.is_some(),
            _ => false,
        }
    }
}

/// A policy that installs replace. It sets nothing until a config lists it.
#[derive(Debug)]
pub(crate) struct NamedPolicy {
    pub(crate) name: Name,
    options: RwLock<(Options, Resolved)>,
}

impl NamedPolicy {
    pub(super) fn new(name: Name) -> Self {
        Self { name, options: RwLock::default() }
    }

    pub(crate) fn read<R>(&self, read: impl FnOnce(&Resolved) -> R) -> R {
        read(&self.options.read().unwrap_or_else(PoisonError::into_inner).1)
    }

    /// Gives the earlier options.
    pub(super) fn replace(&self, written: Options, resolved: Resolved) -> Options {
        let mut options = self.options.write().unwrap_or_else(PoisonError::into_inner);
        mem::replace(&mut *options, (written, resolved)).0
    }
}
