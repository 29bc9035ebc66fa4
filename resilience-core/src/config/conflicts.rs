//! Settings that are each valid, but defeat one another.

use std::collections::HashSet;

use super::section::{Section, Warning};
use crate::guard::config_error::heading;
use crate::guard::entry::Kind;
use crate::guard::rate_limit::RateLimitConfig;
use crate::options::backoff::Progress;
use crate::options::written::Options;
use crate::registry::Registry;
use crate::registry::plans::Preview;
use crate::registry::resolved::Resolved;
use crate::registry::uses::Uses;
/// A warning for each conflict among the settings now in force.
pub(super) fn among_options(
    policies: &[(&str, &Options)],
    functions: &[Preview],
    registry: &Registry,
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut note = |heading: String, options: &Resolved| {
        warnings.extend(among(options).map(|conflict| (heading.clone(), conflict)));
    };
    // With an expression among the options, the values are not known yet.
    let picks_a_key = |option: &&str| ["per", "endpoints"].contains(option);
    for one in functions.iter().filter(|one| one.per_call.iter().all(picks_a_key)) {
        note(format!("`{}`: ", one.plan.function.name), &one.plan.options);
    }
    let checked: HashSet<_> = functions.iter().filter_map(|one| one.policy.as_deref()).collect();
    for (name, policy) in policies.iter().filter(|(name, _)| !checked.contains(name)) {
        let mut options = Resolved::default();
        options.apply(&registry.resolve(policy));
        note(heading(Kind::Policy, name), &options);
    }
    warnings.extend(functions.iter().filter(|one| one.ignores_hedge).map(|one| {
        let problem = "its policy's `hedge_after` does nothing here, since a policy cannot turn hedging on; \
                       give the function the option";
        (format!("`{}`: ", one.plan.function.name), problem.to_owned())
    }));
    warnings
}

/// The rate limits that are listed or used, and would let any number of attempts through.
pub(super) fn without_a_rate(
    listed: &Section<RateLimitConfig>,
    uses: &Uses,
    registry: &Registry,
) -> Vec<Warning> {
    const PROBLEM: &str = "it has no `rate`, so it only pauses after a refusal for quota; to pace \
         attempts, set one, such as `rate = \"50/s\"`";
    let mut limits = registry.rate_limits.values();
    limits.retain(|limit| !limit.has_rate());
    let kind = Kind::RateLimit;
    let used = uses.of(kind).map(|used| used.name.as_str());
    let known: HashSet<_> = used.chain(listed.entries.iter().map(|entry| &*entry.name)).collect();
    let names = limits.iter().map(|limit| limit.name().as_str());
    let names = names.filter(|name| known.contains(name) || registry.claims.has(kind, name));
    let problem = |name: &str| match name.starts_with(|c: char| c.is_ascii_digit()) {
        true => format!(
            "this was taken as a name, and limits nothing; write `rate_limit = \"api\"`, and `rate = {name:?}` under [rate_limits.api]"
        ),
        false => PROBLEM.to_owned(),
    };
    names.map(|name| (heading(kind, name), problem(name))).collect()
}

fn among(options: &Resolved) -> impl Iterator<Item = String> {
    let settings = &options.settings;
    let (base, cap) = (settings.base_delay(), settings.max_delay());
    let shortest_wait = settings.backoff().wait(base, cap, Progress::default(), 0.0);
    let total = settings.total_timeout.filter(|_| settings.retries() > 0);
    let no_room = match (total, settings.timeout) {
        (Some(total), _) if total <= shortest_wait => Some(format!(
            "the `total_timeout` of {total:?} leaves no room for a retry, since the first wait is at least \
             {shortest_wait:?}; raise it, or lower `base_delay`"
        )),
        (Some(total), Some(timeout)) if total <= timeout + shortest_wait => Some(format!(
            "the `total_timeout` of {total:?} leaves no room for a retry after a `timeout` of {timeout:?}; \
             raise it, or lower `timeout`"
        )),
        _ => None,
    };
    let capped = settings.base_delay.filter(|base| cap < *base).map(|base| {
        format!("the `max_delay` of {cap:?} is below the `base_delay` of {base:?}, so waits never grow; raise it")
    });
    let hedges = settings.hedge().is_some();
    let quota = options.rate_limit.as_ref().filter(|limit| hedges && limit.is_for_the_fleet());
    let no_hedge = quota.map(|_| {
        "`hedge_after` does nothing with a rate limit that has `fleet = true`, since a hedge cannot \
         wait for Redis; remove one of them"
            .to_owned()
    });
    let limit = settings.timeout.or(settings.total_timeout);
    let never_slow = options.breaker.as_ref().and_then(|breaker| breaker.conflict_with(limit?));
    [no_room, capped, no_hedge, never_slow].into_iter().flatten()
}
