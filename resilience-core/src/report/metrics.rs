//! Reports a function's counts to the `metrics` facade as they happen.

use metrics::{Key, Label, Level, Metadata, describe_histogram, histogram, with_recorder};

use super::counters::Counter;
use super::gauges::{Metric, label_value};
use crate::base::time::Nanos;

static METADATA: Metadata<'static> = Metadata::new("resilience", Level::INFO, Some(module_path!()));

/// The keys of one function's counters. Handles are not kept, because a recorder may be
/// installed later, or drop one that is idle.
#[derive(Debug)]
pub(crate) struct CounterKeys(Box<[Key]>);

impl CounterKeys {
    pub(crate) fn new(function: &str) -> Self {
        let key = |counter| {
            let (Metric(name, _), label) = metric(counter);
            let mut labels = vec![Label::new("function", label_value(function))];
            labels.extend(label.map(|(name, value)| Label::from_static_parts(name, value)));
            Key::from_parts(name, labels)
        };
        Self(Counter::all().map(key).collect())
    }

    #[inline]
    pub(crate) fn add(&self, counter: Counter, amount: u64) {
        with_recorder(|recorder| recorder.register_counter(&self.0[counter.index()], &METADATA))
            .increment(amount);
    }

    /// Starts each at zero, so that its first increase shows in a rate.
    pub(crate) fn register_all(&self, function: &str) {
        count_failure(function, "timeout", 0);
        Counter::all().for_each(|counter| self.add(counter, 0));
    }
}

/// A counter's metric, and the label that tells it from others of that name.
fn metric(counter: Counter) -> (Metric, Option<(&'static str, &'static str)>) {
    const ATTEMPTS: Metric =
        Metric("resilience_attempts_total", "Attempts admitted, first ones apart from retries.");
    let plain = |name, help| (Metric(name, help), None);
    match counter {
        Counter::Calls => plain("resilience_calls_total", "Calls started."),
        Counter::FirstAttempts => (ATTEMPTS, Some(("kind", "first"))),
        Counter::Retries => (ATTEMPTS, Some(("kind", "retry"))),
        Counter::Hedges => (ATTEMPTS, Some(("kind", "hedge"))),
        Counter::Successes => plain("resilience_successes_total", "Calls that succeeded."),
        Counter::SavedByRetry => {
            plain("resilience_saved_by_retry_total", "Calls that succeeded on a retry.")
        }
        Counter::Timeouts => {
            plain("resilience_timeouts_total", "Times that a call's own time limit passed.")
        }
        Counter::Cancelled => {
            plain("resilience_cancelled_total", "Calls that were dropped, or panicked.")
        }
        Counter::Unrecognised => plain(
            "resilience_unrecognised_errors_total",
            "Errors of no known type, which were not retried.",
        ),
        Counter::Withheld => plain(
            "resilience_withheld_retries_total",
            "Failures that were not retried because the function does not say that it is idempotent.",
        ),
        Counter::GaveUp(reason) => (
            Metric("resilience_give_ups_total", "Calls that gave up, by reason."),
            Some(("reason", reason.as_str())),
        ),
    }
}

const FAILURES: Metric =
    Metric("resilience_failures_total", "Attempts that failed, by the error's label.");

pub(crate) fn count_failure(function: &str, label: &str, amount: u64) {
    metrics::counter!(FAILURES.0, "function" => label_value(function), "label" => label_value(label)).increment(amount);
}

const CALL_DURATION: Metric =
    Metric("resilience_call_duration_seconds", "Time of whole calls, waits included.");

pub(crate) fn time_call(function: &str, outcome: &'static str, took: Nanos) {
    histogram!(CALL_DURATION.0, "function" => label_value(function), "outcome" => outcome)
        .record(took.duration());
}

pub(crate) fn describe() {
    FAILURES.describe_counter();
    describe_histogram!(CALL_DURATION.0, CALL_DURATION.1);
    Counter::all().for_each(|counter| metric(counter).0.describe_counter());
}
