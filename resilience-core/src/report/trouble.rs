//! What has gone wrong for one function lately. Only failures write here, but for one flag.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::counters::{Counter, Counters};
use super::event::GiveUpReason;
use crate::base::name::Name;
use crate::base::sync::{Mutex, lock};
use crate::base::text::escaped;
use crate::base::time::{Nanos, Time};

/// A hand-written `Transient` can leak any number of labels. The rest are counted as one.
const MAX_LABELS: usize = 64;
const OTHER_LABELS: &str = "other";
/// "Lately" is between one and two of these.
const PERIOD: Nanos = Nanos::from_millis(30_000);
/// This many calls in a row that fail permanently are no longer the fault of their arguments.
const SUSPICIOUS_RUN: u32 = 25;
/// The same for refused credentials, or where no call has ever succeeded.
const SHORT_RUN: u32 = 5;
const WARNING_GAP: Nanos = Nanos::from_millis(600_000);

/// The latest call to give up for one reason.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LatestGiveUp {
    pub(crate) at: Time,
    pub(crate) label: &'static str,
    pub(crate) attempts: u32,
    pub(crate) in_doubt: bool,
}

/// Counts, as they were at one time or as they have grown since.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) attempts: u64,
    pub(crate) successes: u64,
    pub(crate) timeouts: u64,
}

impl Reading {
    fn of(counters: &Counters) -> Self {
        let attempts = [Counter::FirstAttempts, Counter::Retries, Counter::Hedges];
        Self {
            successes: counters.get(Counter::Successes),
            timeouts: counters.get(Counter::Timeouts),
            attempts: attempts.into_iter().map(|counter| counters.get(counter)).sum(),
        }
    }
}

#[derive(Debug, Default)]
struct Failures {
    by_label: BTreeMap<&'static str, u64>,
    give_ups: BTreeMap<GiveUpReason, LatestGiveUp>,
    /// The two latest, and when the second was taken.
    readings: Option<([Reading; 2], Time)>,
    warned: Option<Time>,
}

#[derive(Debug, Default)]
pub(crate) struct Trouble {
    failures: Mutex<Failures>,
    /// Calls that have failed permanently since the last success.
    run: AtomicU32,
}

// What calls tell it.
impl Trouble {
    #[inline]
    pub(crate) fn note_success(&self) {
        if self.run.load(Relaxed) != 0 {
            self.run.store(0, Relaxed);
        }
    }

    /// Gives the label that it is counted under.
    pub(crate) fn note_failure(
        &self,
        label: &'static str,
        counters: &Counters,
        now: Time,
    ) -> &'static str {
        let mut failures = lock(&self.failures);
        match failures.readings {
            Some((_, taken)) if now - taken < PERIOD => {}
            Some(([_, last], taken)) if now - taken < PERIOD.times(2) => {
                failures.readings = Some(([last, Reading::of(counters)], now));
            }
            _ => failures.readings = Some(([Reading::of(counters); 2], now)),
        }
        let has_room =
            failures.by_label.len() < MAX_LABELS || failures.by_label.contains_key(label);
        let label = if has_room { label } else { OTHER_LABELS };
        *failures.by_label.entry(label).or_default() += 1;
        label
    }

    /// For a call that made an attempt. Refusals can come too fast for a lock.
    pub(crate) fn note_give_up(
        &self,
        function: &Name,
        counters: &Counters,
        reason: GiveUpReason,
        latest: LatestGiveUp,
    ) {
        let mut failures = lock(&self.failures);
        failures.give_ups.insert(reason, latest);
        let is_suspicious = reason == GiveUpReason::Permanent
            && is_suspicious(
                self.run.fetch_add(1, Relaxed).saturating_add(1),
                latest.label,
                counters,
            );
        if is_suspicious && failures.warned.is_none_or(|at| latest.at - at >= WARNING_GAP) {
            failures.warned = Some(latest.at);
            drop(failures);
            let advice = about_a_run(self.run.load(Relaxed), latest.label);
            tracing::warn!(target: "resilience", %function, "{advice}");
        }
    }

    /// Its time limits have changed, so its timeouts so far say nothing about them.
    pub(crate) fn forget_timeouts(&self) {
        lock(&self.failures).readings = None;
    }
}

// What a snapshot asks.
impl Trouble {
    pub(crate) fn by_label(&self) -> BTreeMap<String, u64> {
        let failures = lock(&self.failures);
        failures.by_label.iter().map(|(label, count)| ((*label).to_owned(), *count)).collect()
    }

    pub(crate) fn give_ups(&self) -> BTreeMap<GiveUpReason, LatestGiveUp> {
        lock(&self.failures).give_ups.clone()
    }

    /// The counts since failures began, or for the last minute or so. `None` if there has been none.
    pub(crate) fn lately(&self, counters: &Counters, now: Time) -> Option<Reading> {
        let ([then, _], _) =
            lock(&self.failures).readings.filter(|it| now - it.1 < PERIOD.times(2))?;
        let all = Reading::of(counters);
        Some(Reading {
            attempts: all.attempts - then.attempts,
            successes: all.successes - then.successes,
            timeouts: all.timeouts - then.timeouts,
        })
    }

    /// If every call fails permanently.
    pub(crate) fn about_its_run(&self, counters: &Counters) -> Option<String> {
        let (run, label) = (
            self.run.load(Relaxed),
            lock(&self.failures).give_ups.get(&GiveUpReason::Permanent)?.label,
        );
        is_suspicious(run, label, counters).then(|| about_a_run(run, label))
    }
}

fn is_about_credentials(label: &str) -> bool {
    matches!(
        label,
        "http_401" | "http_403" | "http_407" | "grpc_unauthenticated" | "grpc_permission_denied"
    )
}

fn is_suspicious(run: u32, label: &str, counters: &Counters) -> bool {
    run >= SUSPICIOUS_RUN
        || run >= SHORT_RUN
            && (is_about_credentials(label) || counters.get(Counter::Successes) == 0)
}

fn about_a_run(calls: u32, label: &str) -> String {
    let fix = match is_about_credentials(label) {
        true => "its API key or token has likely expired or been revoked, so renew it",
        false => "check its credentials, its address and what it sends",
    };
    format!(
        "every call fails permanently ({calls} since the last success, the latest with {}), and no retry can help; {fix}",
        escaped(label)
    )
}
