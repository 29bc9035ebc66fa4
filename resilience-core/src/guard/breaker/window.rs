//! The sliding window of outcomes behind a breaker's rates.

use std::collections::VecDeque;

use super::rules::Extent;
use crate::base::time::{Nanos, Time};

/// The slices of a time window, which bound its memory.
const SLICES: u64 = 20;

/// One counted attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sample {
    Good,
    Slow,
    Failed,
    FailedSlowly,
}

impl Sample {
    pub(crate) fn new(failed: bool, slow: bool) -> Self {
        match (failed, slow) {
            (false, false) => Self::Good,
            (false, true) => Self::Slow,
            (true, false) => Self::Failed,
            (true, true) => Self::FailedSlowly,
        }
    }

    pub(crate) fn failed(self) -> bool {
        matches!(self, Self::Failed | Self::FailedSlowly)
    }

    fn slow(self) -> bool {
        matches!(self, Self::Slow | Self::FailedSlowly)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub(crate) calls: u64,
    pub(crate) failed: u64,
    pub(crate) slow: u64,
}

impl Tally {
    fn of(sample: Sample, count: u64) -> Self {
        Self {
            calls: count,
            failed: count * u64::from(sample.failed()),
            slow: count * u64::from(sample.slow()),
        }
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.failed += other.failed;
        self.slow += other.slow;
    }

    fn remove(&mut self, other: Self) {
        self.calls -= other.calls;
        self.failed -= other.failed;
        self.slow -= other.slow;
    }

    pub(crate) fn failure_rate(self) -> f64 {
        self.failed as f64 / self.calls.max(1) as f64
    }

    pub(crate) fn slow_rate(self) -> f64 {
        self.slow as f64 / self.calls.max(1) as f64
    }
}

#[derive(Debug)]
enum Contents {
    Attempts(u32, VecDeque<Sample>),
    Slices(Nanos, VecDeque<(Time, Tally)>),
}

#[derive(Debug)]
pub(crate) struct Window {
    contents: Contents,
    total: Tally,
}

impl Window {
    pub(crate) fn new(extent: Extent) -> Self {
        let contents = match extent {
            Extent::Attempts(size) => Contents::Attempts(size, VecDeque::new()),
            Extent::Time(length) => Contents::Slices(length, VecDeque::new()),
        };
        Self { contents, total: Tally::default() }
    }

    pub(crate) fn total(&self) -> Tally {
        self.total
    }

    pub(crate) fn push(&mut self, sample: Sample, now: Time) {
        let current = self.slice_end().is_some_and(|end| now < end);
        if let (Contents::Slices(_, slices), false) = (&mut self.contents, current) {
            slices.push_back((now, Tally::default()));
        }
        self.append(sample, 1);
        self.expire(now);
    }

    /// Adds outcomes to the newest end. In a time window they join the newest slice.
    pub(crate) fn append(&mut self, sample: Sample, count: u32) {
        let added = Tally::of(sample, count.into());
        match &mut self.contents {
            Contents::Attempts(_, samples) => {
                samples.extend(std::iter::repeat_n(sample, count as usize));
            }
            Contents::Slices(_, slices) => match slices.back_mut() {
                Some((_, newest)) => newest.add(added),
                None => return,
            },
        }
        self.total.add(added);
    }

    /// Forgets what has slid out.
    pub(crate) fn expire(&mut self, now: Time) {
        match &mut self.contents {
            Contents::Attempts(size, samples) => {
                let excess = samples.len().saturating_sub(*size as usize);
                for sample in samples.drain(..excess) {
                    self.total.remove(Tally::of(sample, 1));
                }
            }
            Contents::Slices(length, slices) => {
                let old = slices.partition_point(|(start, _)| *start + *length <= now);
                for (_, tally) in slices.drain(..old) {
                    self.total.remove(tally);
                }
            }
        }
    }

    /// When the newest slice of a time window stops taking outcomes.
    pub(crate) fn slice_end(&self) -> Option<Time> {
        let Contents::Slices(length, slices) = &self.contents else {
            return None;
        };
        let width = length.divided_by(SLICES).max(Nanos::new(1));
        slices.back().map(|(start, _)| *start + width)
    }

    /// Keeps the newest outcomes that fit, unless the kind of window changes.
    pub(crate) fn resize(&mut self, extent: Extent, now: Time) {
        match (&mut self.contents, extent) {
            (Contents::Attempts(size, _), Extent::Attempts(new)) => *size = new,
            (Contents::Slices(length, _), Extent::Time(new)) => *length = new,
            _ => *self = Self::new(extent),
        }
        self.expire(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_window_forgets_one_slice_at_a_time() {
        let at = |millis| Time(0) + Nanos::from_millis(millis);
        let mut window = Window::new(Extent::Time(Nanos::from_millis(2_000)));
        for millis in [0, 99, 100] {
            window.push(Sample::Failed, at(millis));
        }
        let left = [1_999, 2_000, 2_099, 2_100].map(|millis| {
            window.expire(at(millis));
            window.total().failed
        });
        assert_eq!(left, [3, 1, 1, 0]);
    }
}
