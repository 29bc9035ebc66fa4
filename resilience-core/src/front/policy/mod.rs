//! The attribute's settings as a value.

pub(crate) mod choice;
pub(crate) mod run;

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use self::choice::{BreakerOption, BudgetOption};
use crate::engine::call::Call;
use crate::mechanism::budget::Budget;
use crate::registry::Registry;
use crate::registry::function::Function;
use crate::registry::plan::{Binding, BudgetChoice, Plan, Spec};
use crate::value::backoff::Backoff;
use crate::value::limits::{Check, positive, require};
use crate::value::name::{Name, Ref};
use crate::value::settings::Safety;
use crate::value::time::Span;

/// The label of calls under a policy that has no name.
const UNNAMED: &str = "policy";

/// Retry settings as a value: for the `policy` option, for a [`Config`](crate::Config), or to
/// [`run`](Self::run) part of a function.
///
/// The setters mean what the [attribute's options](macro@crate::resilient) mean. There is none
/// for `idempotent` or `retry_nested`, since a config file must not switch off a safety rule.
///
/// The runs of a policy and its clones share a retry budget, so keep one rather than make one
/// for each run.
///
/// ```
/// use resilience_core::Policy;
/// use std::time::Duration;
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
/// let policy = Policy::new().retries(5).timeout(Duration::from_secs(1));
/// let answer = policy.run(|| async { std::io::Result::Ok(42) }).await?;
/// assert_eq!(answer, 42);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Policy {
    name: Option<Name>,
    pub(crate) spec: Spec,
    budget: Ref<Budget>,
    /// What the global registry answered, so that calls look no name up.
    binding: OnceLock<Binding>,
    function: OnceLock<Ref<Function>>,
}

impl Policy {
    /// A policy that sets nothing, and so leaves every default in place.
    pub fn new() -> Self {
        Self {
            name: None,
            spec: Spec::default(),
            budget: Ref::counted(Budget::new(Name::fixed(UNNAMED))),
            binding: OnceLock::new(),
            function: OnceLock::new(),
        }
    }

    /// The policy that `policy = "name"` uses. It follows every later install, and what a
    /// config sets overrides what is set here. Its runs go by `name` in logs and metrics.
    pub fn named(name: impl AsRef<str>) -> Self {
        Self { name: Some(Name::new(name.as_ref())), ..Self::new() }
    }

    fn edit(mut self, edit: impl FnOnce(&mut Spec)) -> Self {
        edit(&mut self.spec);
        self.binding = OnceLock::new();
        self
    }

    /// Attempts after the first. `u32::MAX` means unlimited.
    pub fn retries(self, retries: u32) -> Self {
        self.edit(|spec| spec.settings.retries = Some(retries))
    }

    /// How waits grow.
    pub fn backoff(self, backoff: Backoff) -> Self {
        self.edit(|spec| spec.settings.backoff = Some(backoff))
    }

    /// The ceiling of the first wait.
    pub fn base_delay(self, delay: Duration) -> Self {
        self.edit(|spec| spec.settings.base_delay = Some(Span::of(delay)))
    }

    /// The ceiling of every backoff wait.
    pub fn max_delay(self, delay: Duration) -> Self {
        self.edit(|spec| spec.settings.max_delay = Some(Span::of(delay)))
    }

    /// The limit on one attempt.
    pub fn timeout(self, limit: Duration) -> Self {
        self.edit(|spec| spec.settings.timeout = Some(Span::of(limit)))
    }

    /// The limit on the whole call, waits included.
    pub fn total_timeout(self, limit: Duration) -> Self {
        self.edit(|spec| spec.settings.total_timeout = Some(Span::of(limit)))
    }

    /// The longest server hint worth waiting for.
    pub fn max_retry_after(self, limit: Duration) -> Self {
        self.edit(|spec| spec.settings.max_retry_after = Some(Span::of(limit)))
    }

    /// A breaker's name, or a [`Breaker`](crate::Breaker).
    pub fn breaker(self, breaker: impl Into<BreakerOption>) -> Self {
        self.edit(|spec| spec.breaker = Some(breaker.into().0))
    }

    /// A budget's name, or `false` for none.
    pub fn budget(self, budget: impl Into<BudgetOption>) -> Self {
        self.edit(|spec| spec.budget = Some(budget.into().0))
    }

    /// A bulkhead's name.
    pub fn bulkhead(self, name: impl AsRef<str>) -> Self {
        self.edit(|spec| spec.bulkhead = Some(Name::new(name.as_ref())))
    }

    /// Overrides whatever this policy sets.
    pub(crate) fn apply_to(&self, plan: &mut Plan) {
        let bind = |registry: &Registry| Binding::new(&self.spec, self.name.as_deref(), registry);
        let isolated = Registry::isolated().map(|registry| bind(&registry));
        let binding = match &isolated {
            Some(binding) => binding,
            None => self.binding.get_or_init(|| bind(&Registry::current())),
        };
        plan.apply(&binding.plan);
        binding.apply_named_policy(plan);
    }

    /// A call under this policy alone.
    pub(crate) fn call(&self) -> Call {
        let function = match Registry::isolated() {
            Some(registry) => self.enrol(&registry),
            None => self.function.get_or_init(|| self.enrol(&Registry::current())).clone(),
        };
        let mut plan = Plan::default();
        self.apply_to(&mut plan);
        if self.name.is_none() && plan.leaves_budget_open() {
            plan.budget = Some(BudgetChoice::This(self.budget.clone()));
        }
        Call::with(function, plan, Safety::default())
    }

    /// Finds the counters of this policy's runs, and shows a snapshot what they run with.
    fn enrol(&self, registry: &Registry) -> Ref<Function> {
        let Some(name) = &self.name else {
            if self.spec.resolve(registry).leaves_budget_open() {
                registry.budgets.list_private(&self.budget.name, &self.budget);
            }
            return registry.function(UNNAMED);
        };
        let function = registry.function(name);
        function.policy.get_or_init(|| Binding::new(&self.spec, Some(name), registry));
        function
    }

    /// What the attribute would refuse as a literal.
    pub(crate) fn check(&self) -> Check {
        let settings = &self.spec.settings;
        settings.timeout.map_or(Ok(()), |limit| positive("timeout", limit))?;
        settings.total_timeout.map_or(Ok(()), |limit| positive("total_timeout", limit))?;
        let (Some(base), Some(max)) = (settings.base_delay, settings.max_delay) else {
            return Ok(());
        };
        require(base <= max, "max_delay", || {
            format!(
                "{max:?} is below the `base_delay` of {base:?}; raise it, or lower `base_delay`"
            )
        })
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("name", &self.name)
            .field("settings", &self.spec.settings)
            .field("breaker", &self.spec.breaker.as_ref().map(|choice| choice.name()))
            .field("budget", &self.spec.budget)
            .field("bulkhead", &self.spec.bulkhead)
            .finish()
    }
}
