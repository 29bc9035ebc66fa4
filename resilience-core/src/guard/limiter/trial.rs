//! Tells a queue from work that is slow by nature: only a queue shortens when the limit is halved.

use super::numbers::{HELPED, LEAST_SIZE, LEVEL_FOR};
use crate::base::time::{Nanos, Time};

#[derive(Clone, Copy, Debug)]
struct Answers {
    first: Time,
    count: u32,
    total: Nanos,
    /// Since when they have stayed close to this latency.
    level: (Time, Nanos),
}

pub(super) enum Finding {
    Helped,
    /// With what the work takes.
    Futile(Nanos),
}

#[derive(Debug)]
pub(super) struct Trial {
    /// The size and the latency before it.
    pub(super) size: f64,
    latency: Nanos,
    halved_at: Option<Time>,
    /// Of the successes that were under way then: their number, and their total time.
    earlier: (u32, Nanos),
    /// The successes that began since.
    answers: Option<Answers>,
}

impl Trial {
    pub(super) fn new(size: f64, latency: Nanos) -> Self {
        Self { size, latency, halved_at: None, earlier: Default::default(), answers: None }
    }

    pub(super) fn is_halved(&self) -> bool {
        self.halved_at.is_some()
    }

    pub(super) fn note_size(&mut self, size: f64, now: Time) {
        if size <= (self.size / 2.0).max(LEAST_SIZE) {
            self.halved_at.get_or_insert(now);
        }
    }

    /// Nothing has been answered for a while, so what was says nothing of the time to come.
    pub(super) fn note_silence(&mut self) {
        self.answers = None;
    }

    /// Notes a success. A finding takes `needed` of them.
    pub(super) fn judge(&mut self, latency: Nanos, needed: u32, now: Time) -> Option<Finding> {
        if now - self.halved_at? < latency {
            // A growing queue was longer at the halving than the answers had yet shown.
            self.earlier = (self.earlier.0.saturating_add(1), self.earlier.1 + latency);
            return None;
        }
        let before = self.latency.max(self.earlier.1.divided_by(self.earlier.0.max(1).into()));
        let none = Answers { first: now, count: 0, total: Nanos::ZERO, level: (now, latency) };
        let Answers { first, count, total, level } = self.answers.get_or_insert(none);
        (*count, *total) = (count.saturating_add(1), *total + latency);
        if latency.min(level.1) < latency.max(level.1).scaled(HELPED) {
            *level = (now, latency);
        }
        let mean = total.divided_by((*count).into());
        // The first to end are the quickest, or were still behind work that had been given up on.
        let has_enough = (*count >= needed || now - level.0 >= LEVEL_FOR) && now - *first >= mean;
        has_enough.then(|| {
            if mean < before.scaled(HELPED) { Finding::Helped } else { Finding::Futile(mean) }
        })
    }
}
