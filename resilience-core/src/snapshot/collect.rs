//! Reads the registry into a snapshot.

use std::collections::HashMap;

use super::{FunctionSnapshot, LatencySnapshot, SettingsSnapshot, TimeoutAdvice};
use crate::base::time::{Nanos, Time};
use crate::mechanism::Observable;
use crate::observe::counters::Counter;
use crate::observe::function::Function;
use crate::observe::latency::Summary;
use crate::options::preview::Preview;
use crate::outcome::event::GiveUpReason;
use crate::registry::Registry;

/// Below this, the 99th percentile is only the slowest attempt.
const ATTEMPTS_FOR_ADVICE: u64 = 100;

pub(super) fn all<M: Observable>(registry: &Registry, now: Time) -> Vec<M::Snapshot> {
    registry.table::<M>().values().iter().map(|one| one.snapshot(now)).collect()
}

pub(super) fn functions(registry: &Registry) -> Vec<FunctionSnapshot> {
    let named = |one: &Preview| (one.plan.function.name.clone(), SettingsSnapshot::of(one));
    let mut settings: HashMap<_, _> = Preview::all(registry).iter().rev().map(named).collect();
    let functions = registry.table::<Function>().values();
    functions.iter().map(|one| function(one, settings.remove(&one.name))).collect()
}

fn function(function: &Function, settings: Option<SettingsSnapshot>) -> FunctionSnapshot {
    // Ends are read before starts, so that no call is seen to end without having started.
    let count = |counter| function.counters.get(counter);
    let give_ups = GiveUpReason::ALL.iter().map(|&reason| (reason, count(Counter::GaveUp(reason))));
    let give_ups = give_ups.filter(|(_, count)| *count > 0).collect();
    let hedges = count(Counter::Hedges);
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
        name: function.name.as_str().to_owned(),
        settings,
        calls,
        attempts: first + retries + hedges,
        retries,
        hedges,
        retry_share: retries as f64 / (first + retries + hedges).max(1) as f64,
        successes,
        saved_by_retry,
        timeouts,
        give_ups,
        cancelled,
        unrecognised_errors: count(Counter::Unrecognised),
        withheld_retries: count(Counter::Withheld),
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
            TimeoutAdvice::Suggested(Nanos::from_millis(millis.max(1)).duration())
        }
        _ => TimeoutAdvice::TooFewAttempts,
    };
    LatencySnapshot {
        answered,
        timed_out,
        p50: p50.map(Nanos::duration),
        p99: p99.map(Nanos::duration),
        advice,
    }
}
