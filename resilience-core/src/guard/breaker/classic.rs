//! The classic breaker's rule: it opens at a threshold, and closes after a round of probes.

use std::collections::BTreeMap;

use super::rules::Rules;
use super::ticket::Move;
use super::window::{Sample, Tally};
use crate::base::time::Time;
use crate::report::event::BreakerState::{Closed, Open};
use crate::report::event::TransitionCause;

/// What it has seen since the breaker last changed state.
#[derive(Debug, Default)]
pub(super) struct Classic {
    pub(super) failures_in_a_row: u32,
    /// The probes that hold a slot, and when each was admitted. The oldest is first.
    probes: BTreeMap<u32, Time>,
    admitted: u32,
    succeeded: u32,
}

impl Classic {
    /// Gives the probe its number.
    pub(super) fn admit_probe(&mut self, rules: &Rules, now: Time) -> Option<u32> {
        while self.probes.values().next().is_some_and(|since| *since + rules.open_for <= now) {
            self.probes.pop_first();
        }
        // A live change can leave more successes than are now asked for.
        let needed = rules.probes.saturating_sub(self.succeeded).max(1);
        if self.probes.len() >= needed as usize {
            return None;
        }
        self.admitted = self.admitted.checked_add(1).unwrap_or(1);
        self.probes.insert(self.admitted, now);
        Some(self.admitted)
    }

    pub(super) fn settle_probe(
        &mut self,
        rules: &Rules,
        number: u32,
        sample: Option<Sample>,
    ) -> Option<Move> {
        self.probes.remove(&number);
        if sample? != Sample::Good {
            return Some((Open, TransitionCause::ProbeFailed));
        }
        self.succeeded += 1;
        (self.succeeded >= rules.probes).then_some((Closed, TransitionCause::ProbesSucceeded))
    }

    /// `window` has the sample in it.
    pub(super) fn settle(&mut self, rules: &Rules, sample: Sample, window: Tally) -> Option<Move> {
        let streak = if sample.failed() { self.failures_in_a_row.saturating_add(1) } else { 0 };
        self.failures_in_a_row = streak;
        let enough = window.calls >= rules.min_calls.into();
        let cause = if enough && window.failure_rate() >= rules.failure_rate {
            TransitionCause::FailureRate
        } else if rules.consecutive_failures.is_some_and(|limit| streak >= limit) {
            TransitionCause::ConsecutiveFailures
        } else if enough && rules.slow_calls.is_some_and(|(_, share)| window.slow_rate() >= share) {
            TransitionCause::SlowCalls
        } else {
            return None;
        };
        Some((Open, cause))
    }
}
