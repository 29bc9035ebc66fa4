//! Settings as they are written, and the same with their names looked up.

use std::sync::{PoisonError, RwLock};

use super::Registry;
use super::function::Function;
use crate::mechanism::breaker::Breaker;
use crate::mechanism::budget::Budget;
use crate::mechanism::bulkhead::Bulkhead;
use crate::value::limits::BreakerConfig;
use crate::value::name::{Name, Ref};
use crate::value::settings::Settings;

#[derive(Clone, Debug)]
pub(crate) enum BreakerChoice {
    Named(Name),
    Instance(Ref<Breaker>),
}

impl BreakerChoice {
    pub(crate) fn name(&self) -> Option<&Name> {
        match self {
            Self::Named(name) => Some(name),
            Self::Instance(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BudgetChoice<B> {
    /// The breaker's, or without one the function's own.
    Default,
    Off,
    This(B),
}

impl<B> BudgetChoice<B> {
    pub(crate) const fn enabled(enabled: bool) -> Self {
        if enabled { Self::Default } else { Self::Off }
    }

    pub(crate) fn map<T>(&self, convert: impl FnOnce(&B) -> T) -> BudgetChoice<T> {
        match self {
            Self::Default => BudgetChoice::Default,
            Self::Off => BudgetChoice::Off,
            Self::This(budget) => BudgetChoice::This(convert(budget)),
        }
    }
}

/// What an attribute or a policy asks for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spec {
    pub(crate) settings: Settings,
    pub(crate) breaker: Option<BreakerChoice>,
    pub(crate) budget: Option<BudgetChoice<Name>>,
    pub(crate) bulkhead: Option<Name>,
}

impl Spec {
    pub(crate) fn resolve(&self, registry: &Registry) -> Plan {
        Plan {
            settings: self.settings,
            breaker: self.breaker.as_ref().map(|choice| match choice {
                BreakerChoice::Named(name) => registry.breaker(name),
                BreakerChoice::Instance(breaker) => breaker.clone(),
            }),
            budget: self.budget.as_ref().map(|choice| choice.map(|name| registry.budget(name))),
            bulkhead: self.bulkhead.as_ref().map(|name| registry.bulkhead(name)),
        }
    }
}

/// What a call runs with.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub(crate) settings: Settings,
    pub(crate) breaker: Option<Ref<Breaker>>,
    pub(crate) budget: Option<BudgetChoice<Ref<Budget>>>,
    pub(crate) bulkhead: Option<Ref<Bulkhead>>,
}

impl Plan {
    /// Takes everything that `over` sets.
    pub(crate) fn apply(&mut self, over: &Self) {
        self.settings.apply(&over.settings);
        self.breaker = over.breaker.clone().or(self.breaker.take());
        self.budget = over.budget.clone().or(self.budget.take());
        self.bulkhead = over.bulkhead.clone().or(self.bulkhead.take());
    }

    /// Whether it sets the attribute's option of this name.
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
            "breaker" => self.breaker.is_some(),
            "budget" => self.budget.is_some(),
            _ => false,
        }
    }

    /// Whether neither a breaker nor a `budget` option decides the budget.
    pub(crate) fn leaves_budget_open(&self) -> bool {
        self.breaker.is_none() && matches!(self.budget, None | Some(BudgetChoice::Default))
    }

    #[inline]
    pub(crate) fn budget<'a>(&'a self, function: &'a Function) -> Option<&'a Ref<Budget>> {
        match (&self.budget, &self.breaker) {
            (Some(BudgetChoice::Off), _) => None,
            (Some(BudgetChoice::This(budget)), _) => Some(budget),
            (_, Some(breaker)) => Some(&breaker.budget),
            (_, None) => Some(function.budget()),
        }
    }

    /// Swaps the breaker and the budget for those of one `per` value.
    pub(crate) fn narrow_to(&mut self, key: &str, function: &Function) {
        let mut max_keys = BreakerConfig::new().max_keys;
        if let Some((breaker, limit)) = self.breaker.as_ref().and_then(|all| all.for_key(key)) {
            self.breaker = Some(breaker);
            max_keys = limit;
        }
        if let Some(budget) = self.budget(function).and_then(|all| all.for_key(key, max_keys)) {
            self.budget = Some(BudgetChoice::This(budget));
        }
    }
}

/// A policy in the registry. It sets nothing until a config lists it.
#[derive(Debug, Default)]
pub(crate) struct NamedPolicy(RwLock<Plan>);

impl NamedPolicy {
    pub(crate) fn apply_to(&self, plan: &mut Plan) {
        plan.apply(&self.0.read().unwrap_or_else(PoisonError::into_inner));
    }

    /// Says whether that changed a time limit.
    pub(crate) fn replace(&self, plan: Plan) -> bool {
        let limits = |plan: &Plan| (plan.settings.timeout, plan.settings.total_timeout);
        let mut current = self.0.write().unwrap_or_else(PoisonError::into_inner);
        limits(&std::mem::replace(&mut current, plan)) != limits(&current)
    }
}

/// A spec and a policy name, looked up once so that calls need not.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub(crate) plan: Plan,
    pub(crate) policy: Option<Ref<NamedPolicy>>,
}

impl Binding {
    pub(crate) fn new(spec: &Spec, policy: Option<&str>, registry: &Registry) -> Self {
        Self { plan: spec.resolve(registry), policy: policy.map(|name| registry.policy(name)) }
    }

    pub(crate) fn apply_named_policy(&self, plan: &mut Plan) {
        if let Some(policy) = &self.policy {
            policy.apply_to(plan);
        }
    }
}
