//! Reads the registry into a snapshot.

use std::collections::HashMap;

use super::{
    BreakerSnapshot, BudgetSnapshot, BulkheadSnapshot, FunctionSnapshot, LatencySnapshot,
    SettingsSnapshot, Snapshot, TimeoutAdvice,
};
use crate::mechanism::breaker::Breaker;
use crate::mechanism::budget::Budget;
use crate::mechanism::bulkhead::Bulkhead;
use crate::mechanism::counters::Counter;
use crate::mechanism::latency::Summary;
use crate::registry::Registry;
use crate::registry::effective::Effective;
use crate::registry::function::Function;
use crate::registry::plan::BudgetChoice;
use crate::registry::report::report;
use crate::value::event::GiveUpReason;
use crate::value::time::{Span, Time};

/// Below this, the 99th percentile is only the slowest attempt.
const ATTEMPTS_FOR_ADVICE: u64 = 100;

pub(super) fn collect(registry: &Registry) -> Snapshot {
    // First, because this enters the names of functions that have not run.
    let effective = Effective::all(registry);
    let mut by_name: HashMap<_, _> =
        effective.iter().rev().map(|one| (one.function.name.clone(), settings(one))).collect();
    let now = Time::now();
    let functions = registry.functions.values().into_iter();
    Snapshot {
        functions: functions.map(|one| function(&one, by_name.remove(&one.name))).collect(),
        breakers: registry.breakers.values().iter().map(|one| breaker(one, now)).collect(),
        budgets: registry.budgets.values().iter().map(|one| budget(one, now)).collect(),
        bulkheads: registry.bulkheads.values().iter().map(|one| bulkhead(one)).collect(),
    }
}

fn settings(one: &Effective) -> SettingsSnapshot {
    let (plan, settings) = (&one.plan, &one.plan.settings);
    let named_budget = matches!(plan.budget, Some(BudgetChoice::This(_)));
    let budget_known = named_budget || !one.per_call.contains(&"breaker");
    let budget = budget_known.then(|| plan.budget(&one.function)).flatten();
    SettingsSnapshot {
        retries: (!settings.unlimited()).then(|| settings.retries()),
        backoff: settings.backoff(),
        base_delay: settings.base_delay().duration(),
        max_delay: settings.max_delay().duration(),
        timeout: settings.timeout.map(Span::duration),
        total_timeout: settings.total_timeout.map(Span::duration),
        max_retry_after: settings.max_retry_after().duration(),
        breaker: plan.breaker.as_ref().map(|breaker| breaker.name.to_string()),
        budget: budget.map(|budget| budget.name.to_string()),
        bulkhead: plan.bulkhead.as_ref().map(|bulkhead| bulkhead.name.to_string()),
        policy: one.policy.clone(),
        idempotent: one.safety.idempotent,
        retry_nested: one.safety.retry_nested,
        per_call: one.per_call.clone(),
    }
}

fn function(function: &Function, settings: Option<SettingsSnapshot>) -> FunctionSnapshot {
    // Ends are read before starts, so that no call is seen to end without having started.
    let count = |counter| function.counters.get(counter);
    let give_ups = GiveUpReason::ALL.iter().map(|&reason| (reason, count(Counter::GaveUp(reason))));
    let give_ups = give_ups.filter(|(_, count)| *count > 0).collect();
    let [cancelled, saved_by_retry, successes, timeouts, retries, first, calls] = [
        Counter::Cancelled,
        Counter::SavedByRetry,
        Counter::Successes,
        Counter::Timeouts,
        Counter::Retries,
        Counter::FirstAttempts,
        Counter::Calls,
    ]
    .map(count);
    FunctionSnapshot {
        name: function.name.to_string(),
        settings,
        calls,
        attempts: first + retries,
        retries,
        retry_share: retries as f64 / (first + retries).max(1) as f64,
        successes,
        saved_by_retry,
        timeouts,
        give_ups,
        cancelled,
        latency: function.latency.summary().map(latency),
    }
}

fn latency(Summary { answered, timed_out, p50, p99 }: Summary) -> LatencySnapshot {
    let advice = match p99 {
        _ if timed_out * 100 > (answered + timed_out).max(ATTEMPTS_FOR_ADVICE) => {
            TimeoutAdvice::TimeoutTooShort
        }
        Some(p99) if answered + timed_out >= ATTEMPTS_FOR_ADVICE => {
            let millis = (p99 + p99.divided_by(2)).nanos().div_ceil(1_000_000);
            TimeoutAdvice::Suggested(Span::from_millis(millis.max(1)).duration())
        }
        _ => TimeoutAdvice::TooFewAttempts,
    };
    LatencySnapshot {
        answered,
        timed_out,
        p50: p50.map(Span::duration),
        p99: p99.map(Span::duration),
        advice,
    }
}

fn breaker(breaker: &Breaker, now: Time) -> BreakerSnapshot {
    let (status, events) = breaker.status(now);
    events.into_iter().for_each(report);
    BreakerSnapshot {
        name: breaker.name.to_string(),
        state: status.state,
        forced: status.forced,
        window_attempts: status.window.calls,
        failure_rate: status.window.failure_rate(),
        slow_rate: status.window.slow_rate(),
        times_opened: status.history.times_opened,
        time_open: status.history.time_open,
        last_cause: status.history.last_opened_by,
        rounds_closed: status.history.rounds_closed,
        rounds_reopened: status.history.rounds_reopened,
        keys: status.keys,
        open_keys: status.open_keys,
    }
}

fn budget(budget: &Budget, now: Time) -> BudgetSnapshot {
    BudgetSnapshot {
        name: budget.name.to_string(),
        tokens: budget.bucket.balance(now).0,
        burst: budget.config().burst,
        refused: budget.refused(),
    }
}

fn bulkhead(bulkhead: &Bulkhead) -> BulkheadSnapshot {
    let status = bulkhead.status();
    BulkheadSnapshot {
        name: bulkhead.name.to_string(),
        available: status.available,
        max_concurrent: status.config.max_concurrent,
        waiting: status.waiting,
        max_waiting: status.config.max_waiting,
        refused: status.refused,
    }
}
