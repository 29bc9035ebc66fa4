//! Reports counts to the `metrics` facade as they happen. Labels are names from code or
//! config and fixed words, never a `per` value.

use std::collections::HashSet;

use metrics::{Key, Label, Level, Metadata, counter, gauge, with_recorder};

use super::Registry;
use super::table::MAX_NAMES;
use crate::mechanism::counters::Counter;
use crate::mechanism::sync::{Mutex, lock};
use crate::value::error::ErrorKind;
use crate::value::event::{BreakerState, Event};

const CALLS: &str = "resilience_calls_total";
const ATTEMPTS: &str = "resilience_attempts_total";
const SUCCESSES: &str = "resilience_successes_total";
const SAVED_BY_RETRY: &str = "resilience_saved_by_retry_total";
const TIMEOUTS: &str = "resilience_timeouts_total";
const CANCELLED: &str = "resilience_cancelled_total";
const GIVE_UPS: &str = "resilience_give_ups_total";
pub(crate) const BREAKER_OPENED: &str = "resilience_breaker_opened_total";
const BREAKER_TRANSITIONS: &str = "resilience_breaker_transitions_total";
pub(crate) const BUDGET_REFUSED: &str = "resilience_budget_refused_total";
pub(crate) const BULKHEAD_REFUSED: &str = "resilience_bulkhead_refused_total";
pub(crate) const BREAKER_STATE: &str = "resilience_breaker_state";

pub(crate) const COUNTERS: [(&str, &str); 11] = [
    (CALLS, "Calls started."),
    (ATTEMPTS, "Attempts admitted, first ones apart from retries."),
    (SUCCESSES, "Calls that succeeded."),
    (SAVED_BY_RETRY, "Calls that succeeded on a retry."),
    (TIMEOUTS, "Times that a call's own time limit passed."),
    (CANCELLED, "Calls that were dropped, or panicked."),
    (GIVE_UPS, "Calls that gave up, by reason."),
    (BREAKER_OPENED, "Times that the breaker opened."),
    (BREAKER_TRANSITIONS, "Changes of state, by the new state and the cause."),
    (BUDGET_REFUSED, "Retries that found the budget empty."),
    (BULKHEAD_REFUSED, "Attempts that the bulkhead refused."),
];

static METADATA: Metadata<'static> = Metadata::new("resilience", Level::INFO, Some(module_path!()));

/// The keys of one function's counters. Handles are not kept, because a recorder may be
/// installed later, or drop one that is idle.
#[derive(Debug)]
pub(crate) struct Keys(Box<[Key]>);

impl Keys {
    pub(crate) fn new(function: &str) -> Self {
        let key = |counter| {
            let (name, label) = match counter {
                Counter::Calls => (CALLS, None),
                Counter::FirstAttempts => (ATTEMPTS, Some(("kind", "first"))),
                Counter::Retries => (ATTEMPTS, Some(("kind", "retry"))),
                Counter::Successes => (SUCCESSES, None),
                Counter::SavedByRetry => (SAVED_BY_RETRY, None),
                Counter::Timeouts => (TIMEOUTS, None),
                Counter::Cancelled => (CANCELLED, None),
                Counter::GaveUp(reason) => (GIVE_UPS, Some(("reason", reason.as_str()))),
            };
            let mut labels = vec![Label::new("function", function.to_owned())];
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

    pub(crate) fn register_all(&self) {
        Counter::all().for_each(|counter| self.add(counter, 0));
    }
}

pub(super) fn record(event: &Event) {
    match event {
        Event::BreakerTransition { breaker, key, to, cause, .. } => {
            let name = || breaker.to_string();
            counter!(BREAKER_TRANSITIONS, "breaker" => name(), "to" => to.as_str(), "cause" => cause.as_str()).increment(1);
            counter!(BREAKER_OPENED, "breaker" => name())
                .increment((*to == BreakerState::Open).into());
            if key.is_none() {
                Registry::current().gauged_breakers.note(breaker);
                set_breaker_state(breaker, *to);
            }
        }
        Event::Refusal { kind: ErrorKind::BulkheadFull, by, .. } => {
            counter!(BULKHEAD_REFUSED, "bulkhead" => by.to_string()).increment(1);
        }
        _ => {}
    }
}

pub(crate) fn budget_refused(budget: &str) {
    counter!(BUDGET_REFUSED, "budget" => budget.to_owned()).increment(1);
}

/// The names that have gauges. An instance can be dropped, and its gauges must not go on
/// saying that it is in trouble.
#[derive(Debug, Default)]
pub(crate) struct Gauged(Mutex<HashSet<String>>);

impl Gauged {
    pub(crate) fn note(&self, name: &str) {
        let mut names = lock(&self.0);
        if names.len() < MAX_NAMES {
            names.insert(name.to_owned());
        }
    }

    pub(crate) fn take(&self) -> HashSet<String> {
        std::mem::take(&mut lock(&self.0))
    }
}

pub(crate) fn set_breaker_state(breaker: &str, current: BreakerState) {
    for &state in BreakerState::ALL {
        gauge!(BREAKER_STATE, "breaker" => breaker.to_owned(), "state" => state.as_str())
            .set(u8::from(state == current));
    }
}
