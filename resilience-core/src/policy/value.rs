//! A policy, and its setters.

use crate::context::Priority;
use std::fmt;
use std::time::Duration;

use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::time::Nanos;
use crate::guard::budget::Budget;
use crate::guard::entry::Kind;
use crate::options::backoff::Backoff;
use crate::options::hedge::Hedge;
use crate::options::settings::NO_LIMIT;
use crate::options::written::{BreakerOption, BudgetOption, Options, Payer};
use crate::registry::Registry;
use crate::registry::function::Function;
use crate::registry::function::Plan;
use crate::registry::lookup::Lookup;
use crate::registry::resolved::{NamedPolicy, Resolved};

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
    pub(crate) options: Options,
    /// What its runs share if it has no name, where they would otherwise use their function's.
    budget: Ref<Budget>,
    resolved: Lookup<(Resolved, Option<Ref<NamedPolicy>>)>,
    function: Lookup<Ref<Function>>,
}

impl Policy {
    /// A policy that sets nothing, and so leaves every default in place.
    pub fn new() -> Self {
        Self {
            name: None,
            options: Options::default(),
            budget: Ref::counted(Budget::new(Name::fixed(UNNAMED))),
            resolved: Lookup::new(),
            function: Lookup::new(),
        }
    }

    /// The policy that `policy = "name"` uses. It follows every later install, and what a
    /// config sets overrides what is set here. Its runs go by `name` in logs and metrics.
    pub fn named(name: impl AsRef<str>) -> Self {
        Self { name: Some(Name::new(name.as_ref())), ..Self::new() }
    }

    /// Attempts after the first. `u32::MAX` means unlimited.
    pub fn retries(self, retries: u32) -> Self {
        self.edit(|options| options.settings.retries = Some(retries))
    }

    /// How waits grow.
    pub fn backoff(self, backoff: Backoff) -> Self {
        self.edit(|options| options.settings.backoff = Some(backoff))
    }

    /// The ceiling of the first wait.
    pub fn base_delay(self, base_delay: Duration) -> Self {
        self.edit(|options| options.settings.base_delay = Some(Nanos::of(base_delay)))
    }

    /// The ceiling of every backoff wait.
    pub fn max_delay(self, max_delay: Duration) -> Self {
        self.edit(|options| options.settings.max_delay = Some(Nanos::of(max_delay)))
    }

    /// The limit on one attempt.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.edit(|options| options.settings.timeout = Some(Nanos::of(timeout)))
    }

    /// The limit on the whole call, waits included.
    pub fn total_timeout(self, total_timeout: Duration) -> Self {
        self.edit(|options| options.settings.total_timeout = Some(Nanos::of(total_timeout)))
    }

    /// Limits the time since an attempt's start, or its last [progress](crate::attempt::progress) or checkpoint.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        self.edit(|options| options.settings.idle_timeout = Some(Nanos::of(idle_timeout)))
    }

    /// Background calls go last in every line, and so does whatever they call.
    pub fn priority(self, priority: Priority) -> Self {
        self.edit(|options| options.settings.priority = Some(priority))
    }

    /// The longest server hint worth waiting for.
    pub fn max_retry_after(self, max_retry_after: Duration) -> Self {
        self.edit(|options| options.settings.max_retry_after = Some(Nanos::of(max_retry_after)))
    }

    /// Starts no wait that would end after this long. A running attempt is spared.
    pub fn retry_for(self, retry_for: Duration) -> Self {
        self.edit(|options| options.settings.retry_for = Some(Nanos::of(retry_for)))
    }

    /// Changes the delay of a function that has `hedge_after`. It gives no other
    /// function a hedge, nor a [`run`](Self::run).
    pub fn hedge_after(self, hedge_after: Duration) -> Self {
        self.edit(|options| {
            options.settings.hedge_after = Some(Hedge::After(Nanos::of(hedge_after)))
        })
    }

    /// A breaker's name, or a [`Breaker`](crate::Breaker).
    pub fn breaker(self, breaker: impl Into<BreakerOption>) -> Self {
        self.edit(|options| options.breaker = Some(breaker.into()))
    }

    /// A budget's name, or `false` for none.
    pub fn budget(self, budget: impl Into<BudgetOption>) -> Self {
        self.edit(|options| options.budget = Some(budget.into().0))
    }

    /// A bulkhead's name.
    pub fn bulkhead(self, bulkhead: impl AsRef<str>) -> Self {
        self.edit(|options| options.bulkhead = Some(Name::new(bulkhead.as_ref())))
    }

    /// A rate limit's name.
    pub fn rate_limit(self, rate_limit: impl AsRef<str>) -> Self {
        self.edit(|options| options.rate_limit = Some(Name::new(rate_limit.as_ref())))
    }

    /// Lifts the `timeout` of the function that this policy overrides, as `timeout = "none"` does
    /// in a file.
    ///
    /// ```
    /// use resilience_core::{Config, Policy};
    ///
    /// Config::new().policy("export", Policy::new().no_timeout().no_total_timeout()).install()?;
    /// # Ok::<(), resilience_core::ConfigError>(())
    /// ```
    pub fn no_timeout(self) -> Self {
        self.edit(|options| options.settings.timeout = Some(NO_LIMIT))
    }

    /// Lifts the `total_timeout` of the function that this policy overrides, as
    /// `total_timeout = "none"` does in a file. A caller's deadline still applies.
    pub fn no_total_timeout(self) -> Self {
        self.edit(|options| options.settings.total_timeout = Some(NO_LIMIT))
    }

    /// Lifts the `retry_for` of the function that this policy overrides, as `retry_for = "none"`
    /// does in a file.
    pub fn no_retry_for(self) -> Self {
        self.edit(|options| options.settings.retry_for = Some(NO_LIMIT))
    }

    /// Turns off the hedging of the function that this policy overrides, as `hedge_after = "none"`
    /// does in a file.
    pub fn no_hedge_after(self) -> Self {
        self.edit(|options| options.settings.hedge_after = Some(Hedge::Off))
    }

    fn edit(mut self, edit: impl FnOnce(&mut Options)) -> Self {
        edit(&mut self.options);
        self.resolved = Lookup::new();
        self
    }

    /// Overrides whatever this policy sets.
    pub(crate) fn apply_to(&self, options: &mut Resolved) {
        let resolved = self.resolved.get(|registry| {
            let own_name = self.name.as_deref().map(|name| (Kind::Policy, name));
            for (kind, name) in self.options.names(None).chain(own_name) {
                registry.claims.add(kind, name);
            }
            (registry.resolve(&self.options), self.name.as_ref().map(|name| registry.get(name)))
        });
        let (own, named) = &*resolved;
        options.apply(own);
        if let Some(named) = named {
            named.read(|policy| options.apply(policy));
        }
    }

    /// The plan of a call under this policy alone.
    pub(super) fn plan(&self) -> Plan {
        let function = self.function.get(|registry| self.enrol(registry)).into_owned();
        let mut options = Resolved::default();
        self.apply_to(&mut options);
        if self.uses_its_own_budget() {
            options.budget = Some(Payer::Budget(self.budget.clone()));
        }
        Plan { function, options }
    }

    fn uses_its_own_budget(&self) -> bool {
        self.name.is_none() && self.options.implies_the_functions_budget()
    }

    /// Finds the counters of this policy's runs, and shows a snapshot what they run with.
    fn enrol(&self, registry: &Registry) -> Ref<Function> {
        if self.uses_its_own_budget() {
            registry.budgets.list_private(&self.budget.name, &self.budget);
        }
        self.name.as_ref().inspect(|name| registry.note_run(name, &self.options));
        registry.function(self.name.as_deref().unwrap_or(UNNAMED))
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy").field("name", &self.name).field("options", &self.options).finish()
    }
}
