//! Reads the registry into a snapshot.

use std::collections::HashMap;

use std::time::Duration;

use super::advice;
use super::fleet::FleetSnapshot;
use super::records::GiveUpSnapshot;
use super::records::{FunctionSnapshot, LatencySnapshot, Snapshot, TimeoutAdvice};
use super::settings::SettingsSnapshot;
use crate::base::time::{Nanos, Time};
use crate::registry::Registry;
use crate::registry::function::Function;
use crate::registry::plans::Preview;
use crate::report::counters::Counter;
use crate::report::event::GiveUpReason;
use crate::report::latency::Summary;
use crate::report::trouble::LatestGiveUp;

/// Below this, the 99th percentile is only the slowest attempt.
const ATTEMPTS_FOR_ADVICE: u64 = 100;

/// The figures now. Counts run from the start of the process.
///
/// Each count is exact, but they are read one after another while calls go on.
///
/// ```
/// use resilience_core::{resilient, snapshot};
///
/// #[resilient(name = "ping")]
/// async fn ping() -> std::io::Result<()> {
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// ping().await.unwrap();
/// assert_eq!(snapshot().function("ping").unwrap().successes, 1);
/// println!("{}", snapshot());
/// # }
/// ```
pub fn snapshot() -> Snapshot {
    of(&Registry::current())
}

pub(crate) fn of(registry: &Registry) -> Snapshot {
    // First, because this enters the names of functions that have not run.
    let named = |one: &Preview| (one.plan.function.name.clone(), SettingsSnapshot::of(one));
    let mut settings: HashMap<_, _> = registry.previews().iter().rev().map(named).collect();
    let (functions, now) = (registry.functions.values(), Time::now());
    let names = functions.iter().map(|one| (one.number, one.name.as_str())).collect();
    let mut snapshot = Snapshot {
        advice: Vec::new(),
        functions: functions
            .iter()
            .map(|one| function(one, settings.remove(&one.name), &names, now))
            .collect(),
        breakers: registry.breakers.values().iter().map(|one| one.snapshot(now)).collect(),
        budgets: registry.budgets.values().iter().map(|one| one.snapshot(now)).collect(),
        bulkheads: registry.bulkheads.values().iter().map(|one| one.snapshot(now)).collect(),
        rate_limits: registry.rate_limits.values().iter().map(|one| one.snapshot(now)).collect(),
        fleet: FleetSnapshot::of(&registry.fleet),
    };
    snapshot.advice = advice::about(&snapshot, &functions, now);
    snapshot
}

fn give_up(reason: GiveUpReason, latest: LatestGiveUp, now: Time) -> GiveUpSnapshot {
    let LatestGiveUp { at, label, attempts, in_doubt } = latest;
    let ago = Duration::from_secs((now - at).duration().as_secs());
    GiveUpSnapshot { reason, label, attempts, in_doubt, ago }
}

fn function(
    function: &Function,
    settings: Option<SettingsSnapshot>,
    names: &HashMap<u32, &str>,
    now: Time,
) -> FunctionSnapshot {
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
        failures: function.trouble.by_label(),
        latest_give_ups: function
            .trouble
            .give_ups()
            .into_iter()
            .map(|(reason, latest)| give_up(reason, latest, now))
            .collect(),
        callers: function
            .callers
            .numbers()
            .filter_map(|number| Some((*names.get(&number)?).to_owned()))
            .collect(),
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
