//! Settings for named breakers, budgets, bulkheads and policies, applied all or nothing.

pub(crate) mod error;
mod typo;

use std::collections::HashSet;

use self::error::ConfigError;
use super::policy::Policy;
use crate::mechanism::sync::lock;
use crate::registry::Registry;
use crate::registry::report::report;
use crate::registry::table::{MAX_NAMES, Table};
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

    /// Validates everything, then applies it.
    ///
    /// It may be called again at any time. It replaces the settings of the names it lists,
    /// keeps their state, reaches functions that already ran, and leaves other names alone.
    ///
    /// # Errors
    ///
    /// If a value is outside its range, a name is listed twice, or a name that nothing uses
    /// is one typo away from one that is used but not configured. Nothing has changed then.
    pub fn install(&self) -> Result<(), ConfigError> {
        let registry = Registry::current();
        let installing = lock(&registry.installing);
        self.check()?;
        check_room(Kind::Breaker, &self.breakers, &registry.breakers)?;
        check_room(Kind::Budget, &self.budgets, &registry.budgets)?;
        check_room(Kind::Bulkhead, &self.bulkheads, &registry.bulkheads)?;
        check_room(Kind::Policy, &self.policies, &registry.policies)?;
        typo::check(self, &registry)?;
        let events = self.apply(&registry);
        drop(installing);
        events.into_iter().for_each(report);
        Ok(())
    }

    /// What can be checked without the registry.
    fn check(&self) -> Result<(), ConfigError> {
        check_entries(Kind::Breaker, &self.breakers, BreakerConfig::check)?;
        check_entries(Kind::Budget, &self.budgets, BudgetConfig::check)?;
        check_entries(Kind::Bulkhead, &self.bulkheads, BulkheadConfig::check)?;
        check_entries(Kind::Policy, &self.policies, Policy::check)
    }

    fn apply(&self, registry: &Registry) -> Vec<Event> {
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
        for (name, policy) in &self.policies {
            registry.policies.mark_configured(name);
            registry.policy(name).replace(policy.spec.resolve(registry));
        }
        events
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
    if table.has_room_for(names(entries)) {
        return Ok(());
    }
    Err(ConfigError::new(format!(
        "this would make more than {MAX_NAMES} {} names; for one of each host or tenant, use `per`",
        kind.noun()
    )))
}
