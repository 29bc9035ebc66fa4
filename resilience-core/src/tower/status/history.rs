//! Each function's last minutes.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use crate::base::name::Name;
use crate::registry::Registry;
use crate::registry::function::Function;
use crate::report::counters::Counter;
use crate::report::event::GiveUpReason;

pub(super) const STEP: Duration = Duration::from_secs(5);
/// With the step that is under way.
pub(super) const STEPS: usize = 60;

/// The calls that ended in one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub(super) struct Ended {
    /// At their first attempt.
    pub(super) succeeded: u32,
    pub(super) saved_by_retry: u32,
    /// They gave up, or were dropped.
    pub(super) failed: u32,
}

impl Ended {
    /// The counts wrap, which differences do not mind.
    fn so_far(function: &Function) -> Self {
        let count = |counter| function.counters.get(counter) as u32;
        let give_ups = GiveUpReason::ALL.iter().map(|reason| count(Counter::GaveUp(*reason)));
        // A call is counted as a success before it is counted as saved.
        let saved_by_retry = count(Counter::SavedByRetry);
        Self {
            saved_by_retry,
            succeeded: count(Counter::Successes).wrapping_sub(saved_by_retry),
            failed: give_ups.fold(count(Counter::Cancelled), u32::wrapping_add),
        }
    }

    fn since(self, then: Self) -> Self {
        // Counts are read one after another, so one can seem to have gone back.
        let grown = |now: u32, then| (now.wrapping_sub(then) as i32).max(0) as u32;
        Self {
            succeeded: grown(self.succeeded, then.succeeded),
            saved_by_retry: grown(self.saved_by_retry, then.saved_by_retry),
            failed: grown(self.failed, then.failed),
        }
    }

    pub(super) fn total(self) -> u64 {
        [self.succeeded, self.saved_by_retry, self.failed].into_iter().map(u64::from).sum()
    }
}

/// Under a kilobyte for each function.
#[derive(Debug, Default)]
pub(super) struct Timeline(HashMap<Name, VecDeque<Ended>>);

impl Timeline {
    /// What has happened so far belongs to no step.
    pub(super) fn starting_now(registry: &Registry) -> Self {
        let start = |function: &Function| {
            (function.name.clone(), VecDeque::from([Ended::so_far(function)]))
        };
        Self(registry.functions.values().iter().map(|function| start(function)).collect())
    }

    pub(super) fn end_step(&mut self, registry: &Registry) {
        for function in registry.functions.values() {
            let totals = self
                .0
                .entry(function.name.clone())
                .or_insert_with(|| VecDeque::from([Ended::default()]));
            if totals.len() == STEPS {
                totals.pop_front();
            }
            totals.push_back(Ended::so_far(&function));
        }
    }

    /// The oldest first.
    pub(super) fn steps(&self, registry: &Registry) -> HashMap<String, Vec<Ended>> {
        let of = |function: &Function| {
            let mut totals = self
                .0
                .get(&function.name)
                .map_or(vec![Ended::default()], |it| it.iter().copied().collect());
            totals.push(Ended::so_far(function));
            (
                function.name.as_str().to_owned(),
                totals.windows(2).map(|pair| pair[1].since(pair[0])).collect(),
            )
        };
        registry.functions.values().iter().map(|function| of(function)).collect()
    }
}
