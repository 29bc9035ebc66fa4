//! Settings for named breakers, budgets, bulkheads and policies, applied all or nothing.

mod conflicts;
pub(crate) mod error;
#[cfg(feature = "serde")]
mod file;
mod typo;

use std::collections::HashSet;

use self::error::{ConfigError, Origin};
use super::policy::Policy;
use crate::mechanism::sync::lock;
use crate::registry::Registry;
use crate::registry::effective::Effective;
use crate::registry::report::report;
use crate::registry::table::Table;
use crate::value::event::Event;
use crate::value::limits::{BreakerConfig, BudgetConfig, BulkheadConfig, Check};
use crate::value::name::Name;
use crate::value::time::Time;

const MAX_NAME_BYTES: usize = 1_024;

/// The kinds of thing that a config names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Breaker,
    Budget,
    Bulkhead,
    Policy,
}

impl Kind {
    #[cfg(feature = "toml")]
    const ALL: [Self; 4] = [Self::Breaker, Self::Budget, Self::Bulkhead, Self::Policy];

    #[cfg(feature = "serde")]
    fn section(self) -> &'static str {
        match self {
            Self::Breaker => "breakers",
            Self::Budget => "budgets",
            Self::Bulkhead => "bulkheads",
            Self::Policy => "policies",
        }
    }

    /// How a message about one entry starts.
    fn heading(self, name: &str) -> String {
        format!("{} {:?}: ", self.noun(), name.chars().take(200).collect::<String>())
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Breaker => "breaker",
            Self::Budget => "budget",
            Self::Bulkhead => "bulkhead",
            Self::Policy => "policy",
        }
    }
}

/// Settings by name. Optional: a name that is never configured gets the defaults.
///
/// ```
/// use resilience_core::{BreakerConfig, BudgetConfig, Config};
/// use std::time::Duration;
///
/// Config::new()
///     .breaker("payments", BreakerConfig::new().open_for(Duration::from_secs(10)))
///     .budget("payments", BudgetConfig::new().ratio(0.1))
///     .install()?;
/// # Ok::<(), resilience_core::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a config does nothing until it is installed"]
pub struct Config {
    breakers: Vec<(Name, BreakerConfig)>,
    budgets: Vec<(Name, BudgetConfig)>,
    bulkheads: Vec<(Name, BulkheadConfig)>,
    policies: Vec<(Name, Policy)>,
    track_latency: Option<bool>,
    origin: Origin,
}

impl Config {
    /// A config that lists nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Configures the breaker of `breaker = "name"`.
    pub fn breaker(mut self, name: impl AsRef<str>, config: BreakerConfig) -> Self {
        self.breakers.push((Name::new(name.as_ref()), config));
        self
    }

    /// Configures the budget of `budget = "name"`. A named breaker's budget goes by the
    /// breaker's name, and a function's own budget by the function's.
    pub fn budget(mut self, name: impl AsRef<str>, config: BudgetConfig) -> Self {
        self.budgets.push((Name::new(name.as_ref()), config));
        self
    }

    /// Configures the bulkhead of `bulkhead = "name"`.
    pub fn bulkhead(mut self, name: impl AsRef<str>, config: BulkheadConfig) -> Self {
        self.bulkheads.push((Name::new(name.as_ref()), config));
        self
    }

    /// Configures the policy of `policy = "name"` and [`Policy::named`].
    pub fn policy(mut self, name: impl AsRef<str>, policy: Policy) -> Self {
        self.policies.push((Name::new(name.as_ref()), policy));
        self
    }

    /// Times every function's attempts, for the percentiles and the timeout advice in a
    /// [`snapshot`](crate::snapshot()). It needs the feature `latency`, and is off by default.
    ///
    /// It costs an attempt up to two clock reads and a lock, and a function 32 KiB.
    pub fn track_latency(mut self, enabled: bool) -> Self {
        self.track_latency = Some(enabled);
        self
    }

    /// Validates everything, then applies it.
    ///
    /// It may be called again at any time. It replaces the settings of the names it lists,
    /// keeps their state, reaches functions that already ran, and leaves other names alone.
    /// Settings that defeat each other are logged as warnings.
    ///
    /// # Errors
    ///
    /// If a value is outside its range, a name is listed twice, or a name that nothing uses
    /// is one typo away from one that is used but not configured. Nothing has changed then.
    pub fn install(&self) -> Result<(), ConfigError> {
        let registry = Registry::current();
        let installing = lock(&registry.installing);
        self.check()
            .and_then(|()| self.check_against(&registry))
            .map_err(|error| self.origin.locate(error))?;
        let (events, functions) = self.apply(&registry);
        let conflicts = conflicts::find(self, &functions, &registry);
        drop(installing);
        events.into_iter().for_each(report);
        for conflict in conflicts {
            tracing::warn!(target: "resilience", "{conflict}");
        }
        Ok(())
    }

    fn check_against(&self, registry: &Registry) -> Result<(), ConfigError> {
        if self.track_latency == Some(true) && !cfg!(feature = "latency") {
            let problem = "`track_latency` needs the feature `latency` of resilience-core; enable it and rebuild, or remove this";
            return Err(ConfigError::new(problem.to_owned()));
        }
        check_room(Kind::Breaker, &self.breakers, &registry.breakers)?;
        check_room(Kind::Budget, &self.budgets, &registry.budgets)?;
        check_room(Kind::Bulkhead, &self.bulkheads, &registry.bulkheads)?;
        check_room(Kind::Policy, &self.policies, &registry.policies)?;
        typo::check(self, registry)
    }

    /// What can be checked without the registry.
    fn check(&self) -> Result<(), ConfigError> {
        check_entries(Kind::Breaker, &self.breakers, BreakerConfig::check)?;
        check_entries(Kind::Budget, &self.budgets, BudgetConfig::check)?;
        check_entries(Kind::Bulkhead, &self.bulkheads, BulkheadConfig::check)?;
        check_entries(Kind::Policy, &self.policies, Policy::check)
    }

    /// Gives the events to report, and what each function now runs with.
    fn apply(&self, registry: &Registry) -> (Vec<Event>, Vec<Effective>) {
        let (now, mut events) = (Time::now(), Vec::new());
        for (name, config) in &self.breakers {
            registry.breakers.mark_configured(name);
            events.extend(registry.breaker(name).configure(config, now));
        }
        for (name, config) in &self.budgets {
            registry.budgets.mark_configured(name);
            registry.budget(name).configure(config, now);
        }
        for (name, config) in &self.bulkheads {
            registry.bulkheads.mark_configured(name);
            registry.bulkhead(name).configure(config);
        }
        let mut new_limits = HashSet::new();
        for (name, policy) in &self.policies {
            registry.policies.mark_configured(name);
            if registry.policy(name).replace(policy.spec.resolve(registry)) {
                new_limits.insert(name.as_str());
            }
        }
        let functions = Effective::all(registry);
        // Timeouts under the old limit say nothing about the new one.
        for one in &functions {
            if one.policy.as_deref().is_some_and(|policy| new_limits.contains(policy)) {
                one.function.latency.clear();
            }
        }
        if let Some(enabled) = self.track_latency {
            registry.track_latency(enabled);
        }
        (events, functions)
    }
}

fn names<T>(entries: &[(Name, T)]) -> impl Iterator<Item = &str> {
    entries.iter().map(|(name, _)| name.as_str())
}

fn check_entries<T>(
    kind: Kind,
    entries: &[(Name, T)],
    check: fn(&T) -> Check,
) -> Result<(), ConfigError> {
    let mut seen = HashSet::new();
    for (name, entry) in entries {
        let fail = |problem: String| Err(ConfigError::about(kind, name, None, problem));
        if name.trim().is_empty() || name.len() > MAX_NAME_BYTES {
            return fail(format!(
                "a name needs from 1 to {MAX_NAME_BYTES} bytes, not all of them spaces"
            ));
        }
        if !seen.insert(name) {
            return fail("it is listed twice; keep one, with all of its settings".to_owned());
        }
        check(entry).map_err(|invalid| {
            ConfigError::about(kind, name, Some(invalid.field), invalid.problem)
        })?;
    }
    Ok(())
}

fn check_room<T, U>(
    kind: Kind,
    entries: &[(Name, T)],
    table: &Table<U>,
) -> Result<(), ConfigError> {
    if table.has_room_for(names(entries)) { Ok(()) } else { Err(ConfigError::too_many(kind)) }
}
