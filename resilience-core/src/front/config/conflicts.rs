//! Settings that are each valid, but defeat one another.

use super::Config;
use crate::registry::Registry;
use crate::registry::effective::Effective;
use crate::registry::plan::Plan;
use crate::value::backoff::Progress;

/// A warning for each conflict among the settings now in force.
pub(super) fn find(config: &Config, functions: &[Effective], registry: &Registry) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut note = |subject: String, plan: &Plan| {
        warnings.extend(of_plan(plan).map(|conflict| format!("{subject}: {conflict}")));
    };
    // With an expression among the options, the values are not known yet.
    for one in functions.iter().filter(|one| one.per_call.iter().all(|option| *option == "per")) {
        note(format!("`{}`", one.function.name), &one.plan);
    }
    for (name, policy) in &config.policies {
        if !functions.iter().any(|one| one.policy.as_deref() == Some(name)) {
            note(format!("policy {name:?}"), &policy.spec.resolve(registry));
        }
    }
    for (name, budget) in &config.budgets {
        if budget.ratio == 0.0 && budget.per_second == 0.0 {
            warnings.push(format!(
                "budget {name:?}: with `ratio` and `per_second` both zero it never refills; raise one of them"
            ));
        }
    }
    warnings
}

fn of_plan(plan: &Plan) -> impl Iterator<Item = String> {
    let settings = &plan.settings;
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
    let never_slow = plan.breaker.as_ref().and_then(|breaker| {
        let (slower_than, _) = breaker.config()?.slow_calls?;
        let limit = settings.timeout.or(settings.total_timeout).filter(|limit| *limit <= slower_than)?;
        Some(format!(
            "attempts time out after {limit:?}, before breaker {:?} counts them as slow at {slower_than:?}; \
             lower `slow_calls`",
            breaker.name
        ))
    });
    [no_room, capped, never_slow].into_iter().flatten()
}
