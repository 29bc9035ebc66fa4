//! What a call runs with, and the rules for what its options leave open.

use super::set::{AsWritten, Options, Resolved, Stage};
use super::settings::Settings;
use crate::base::name::Name;
use crate::base::per_key::DEFAULT_MAX_KEYS;
use crate::base::shared::Ref;
use crate::mechanism::breaker::Breaker;
pub(crate) use crate::mechanism::breaker::{Entry, Route};
use crate::mechanism::budget::Budget;
use crate::mechanism::choice::Choice;
use crate::mechanism::{Configurable, Kind};
use crate::observe::function::Function;
use crate::registry::Registry;

/// Where a call's retries are paid from.
enum Payer<'a, S: Stage> {
    Nobody,
    Given(&'a S::Of<Budget>),
    BudgetOf(&'a S::Of<Breaker>),
    Function,
}

impl<S: Stage> Options<S> {
    #[inline]
    fn payer(&self) -> Payer<'_, S> {
        match (&self.budget, self.breaker.get()) {
            (Choice::Off, _) => Payer::Nobody,
            (Choice::This(budget), _) => Payer::Given(budget),
            (Choice::Unset | Choice::Default, Some(breaker)) => Payer::BudgetOf(breaker),
            (Choice::Unset | Choice::Default, None) => Payer::Function,
        }
    }
}

impl Options<AsWritten> {
    /// The names that a call would use, without entering them in the registry.
    pub(crate) fn names<'a>(
        &'a self,
        function: Option<&'a str>,
    ) -> impl Iterator<Item = (Kind, &'a str)> {
        let implied = match self.payer() {
            Payer::Nobody | Payer::Given(_) => None,
            Payer::BudgetOf(breaker) => breaker.name(),
            Payer::Function => function,
        };
        self.given_names().chain(implied.map(|name| (Budget::KIND, name)))
    }
}

/// What a call runs with.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) function: Ref<Function>,
    pub(crate) options: Options<Resolved>,
}

impl Plan {
    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        &self.options.settings
    }

    /// Whether it has a time limit, a gate or a rate limit.
    pub(crate) fn has_limits(&self) -> bool {
        let mechanisms =
            self.options.mechanisms() - usize::from(self.options.budget.get().is_some());
        mechanisms > 0 || self.settings().time_limits() != [None; 2]
    }

    #[inline]
    pub(crate) fn budget(&self) -> Option<&Ref<Budget>> {
        match self.options.payer() {
            Payer::Nobody => None,
            Payer::Given(budget) => Some(budget),
            Payer::BudgetOf(breaker) => Some(&breaker.budget),
            Payer::Function => Some(self.function.budget()),
        }
    }

    #[inline]
    pub(crate) fn credit_success(&self) {
        if let Some(budget) = self.budget() {
            budget.earn();
        }
    }

    /// Swaps the rate limit, the breaker and the budget for those of one `per` value.
    pub(crate) fn narrow_to(&mut self, key: &str) {
        if let Some(limit) = self.options.rate_limit.get().and_then(|all| all.for_key(key)) {
            self.options.rate_limit = Choice::This(limit);
        }
        let mut max_keys = DEFAULT_MAX_KEYS;
        if let Some((breaker, limit)) = self.options.breaker.get().and_then(|all| all.for_key(key))
        {
            self.options.breaker = Choice::This(breaker);
            max_keys = limit;
        }
        if let Some(budget) = self.budget().and_then(|all| all.for_key(key, max_keys)) {
            self.options.budget = Choice::This(budget);
        }
    }

    /// A route through `endpoints`. The budget is settled first, since the breaker will vary.
    pub(crate) fn route(&mut self, endpoints: &[&str]) -> Route {
        if let Some(budget) = self.budget().cloned() {
            self.options.budget = Choice::This(budget);
        }
        Route::new(&self.function.name, endpoints, self.options.breaker.get().cloned())
    }

    pub(crate) fn entry(&self) -> Entry {
        self.options.breaker.get().cloned()
    }

    /// Swaps the breaker for that of one endpoint, or for none.
    pub(crate) fn enter_by(&mut self, entry: Entry) {
        self.options.breaker = entry.map_or(Choice::Off, Choice::This);
    }

    /// The options with what they imply written out, unless one of `per_call` decides that.
    pub(crate) fn spelt_out(&self, per_call: &[&str]) -> Options<Resolved> {
        let mut options = self.options.clone();
        options.settings = options.settings.with_defaults();
        if let Some(budget) = (!per_call.contains(&"breaker")).then(|| self.budget()).flatten() {
            options.budget = Choice::This(budget.clone());
        }
        options
    }
}

/// What the runs of one unnamed policy share, where they would otherwise use their function's.
#[derive(Clone)]
pub(crate) struct Private(Ref<Budget>);

impl Private {
    pub(crate) fn new(label: Name) -> Self {
        Self(Ref::counted(Budget::new(label)))
    }

    pub(crate) fn apply_to(&self, options: &mut Options<Resolved>) {
        if let Payer::Function = options.payer() {
            options.budget = Choice::This(self.0.clone());
        }
    }

    /// Shows it in snapshots, if these options use it.
    pub(crate) fn list(&self, options: &Options<AsWritten>, registry: &Registry) {
        if let Payer::Function = options.payer() {
            registry.table().list_private(&self.0.name, &self.0);
        }
    }
}
