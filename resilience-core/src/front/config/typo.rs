//! Catches a configured name that misses the one in the code by a typo, which would
//! otherwise leave the function on the defaults without a word.

use std::collections::{HashMap, HashSet};

use super::error::ConfigError;
use super::{Config, Kind, names};
use crate::registry::Registry;
use crate::registry::plan::{BudgetChoice, Spec};
use crate::registry::site::Site;

/// Keeps a generated config of many thousands of names from taking quadratic time. The names in
/// code are compared first.
const MAX_COMPARISONS: usize = 2_000_000;

/// A name, and the function or policy that asks for it.
struct Use {
    kind: Kind,
    name: String,
    user: String,
}

pub(super) fn check(config: &Config, registry: &Registry) -> Result<(), ConfigError> {
    let uses = uses(config, registry);
    check_kind(Kind::Breaker, names(&config.breakers), &uses, |name| {
        registry.breakers.is_configured(name)
    })?;
    check_kind(Kind::Budget, names(&config.budgets), &uses, |name| {
        registry.budgets.is_configured(name)
    })?;
    check_kind(Kind::Bulkhead, names(&config.bulkheads), &uses, |name| {
        registry.bulkheads.is_configured(name)
    })?;
    check_kind(Kind::Policy, names(&config.policies), &uses, |name| {
        registry.policies.is_configured(name)
    })
}

fn uses(config: &Config, registry: &Registry) -> Vec<Use> {
    let mut uses = Vec::new();
    let mut add = |spec: &Spec, policy: Option<&str>, own_budget: Option<&str>, user: String| {
        let breaker =
            spec.breaker.as_ref().and_then(|choice| choice.name()).map(|name| name.as_str());
        let budget = match &spec.budget {
            Some(BudgetChoice::This(name)) => Some(name.as_str()),
            Some(BudgetChoice::Off) => None,
            _ => breaker.or(own_budget),
        };
        let named = [
            (Kind::Breaker, breaker),
            (Kind::Budget, budget),
            (Kind::Bulkhead, spec.bulkhead.as_deref()),
            (Kind::Policy, policy),
        ];
        for (kind, name) in named {
            uses.extend(name.map(|name| Use { kind, name: name.to_owned(), user: user.clone() }));
        }
    };
    let policies: HashMap<_, _> =
        config.policies.iter().map(|(name, policy)| (name.as_str(), policy)).collect();
    for site in Site::all(registry) {
        let (label, mut spec) = (site.label(), site.spec());
        // A name that the function's policy replaces is no longer in use.
        if let Some(over) =
            site.policy.and_then(|name| policies.get(name)).map(|policy| policy.spec.clone())
        {
            spec.breaker = over.breaker.or(spec.breaker);
            spec.budget = over.budget.or(spec.budget);
            spec.bulkhead = over.bulkhead.or(spec.bulkhead);
        }
        add(&spec, site.policy, Some(&label), format!("`{label}`"));
    }
    for function in
        registry.functions.values().iter().filter(|function| function.policy.get().is_some())
    {
        add(
            &Spec::default(),
            Some(&function.name),
            Some(&function.name),
            "`Policy::named`".to_owned(),
        );
    }
    for (name, policy) in &config.policies {
        add(&policy.spec, None, None, format!("policy {name:?}"));
    }
    uses
}

fn check_kind<'a>(
    kind: Kind,
    listed: impl Iterator<Item = &'a str>,
    uses: &[Use],
    configured_earlier: impl Fn(&str) -> bool,
) -> Result<(), ConfigError> {
    let listed: Vec<_> = listed.collect();
    let of_kind = || uses.iter().filter(|used| used.kind == kind);
    let used: HashSet<_> = of_kind().map(|used| used.name.as_str()).collect();
    let mut seen: HashSet<_> = listed.iter().copied().collect();
    let unconfigured: Vec<_> = of_kind()
        .filter(|used| seen.insert(&used.name) && !configured_earlier(&used.name))
        .take(MAX_COMPARISONS / listed.len().max(1))
        .map(|used| (letters(&used.name), used))
        .collect();

    for name in listed.into_iter().filter(|name| !used.contains(name)) {
        let spelling = letters(name);
        if let Some((_, near)) =
            unconfigured.iter().find(|(other, _)| one_typo_apart(&spelling, other))
        {
            let Use { name: meant, user, .. } = near;
            let problem = format!(
                "nothing uses this name, but {user} uses {meant:?}, which is not configured; \
                 correct the spelling, or configure both if they really differ"
            );
            return Err(ConfigError::about(kind, name, None, problem));
        }
    }
    Ok(())
}

/// A name without its letter case and separators.
pub(super) fn letters(name: &str) -> Vec<char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Equal but for one letter added, dropped, changed or swapped with its neighbour.
/// Digits tell siblings apart (`shard1`, `shard2`), so a difference in them is no typo.
pub(super) fn one_typo_apart(a: &[char], b: &[char]) -> bool {
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[start..], &b[start..]);
    let end = a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[..a.len() - end], &b[..b.len() - end]);
    let small = match (a, b) {
        ([a1, a2], [b1, b2]) => a1 == b2 && a2 == b1,
        _ => a.len() <= 1 && b.len() <= 1,
    };
    small && !a.iter().chain(b).any(|c| c.is_numeric())
}
