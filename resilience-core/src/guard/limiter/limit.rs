//! A limit in force: quick successes raise it, and slow ones cut it.

use super::change::Reason;
use super::numbers::*;
use super::trial::Trial;
use crate::base::time::{Nanos, Time};

#[derive(Debug)]
pub(super) struct Limit {
    pub(super) size: f64,
    /// What began before this says nothing about the present size.
    cut_at: Time,
    /// Until its first cut, it doubles in each round trip.
    pub(super) doubles: bool,
    /// Its size before a run of timeouts, which may be an outage and no fault of the size.
    before_silence: Option<f64>,
    pub(super) trial: Option<Trial>,
    /// An earlier trial found a queue.
    pub(super) has_helped: bool,
    needed_at: Time,
    /// How long it outlasts that.
    pub(super) lasts: Nanos,
    /// Unless an attempt ends by this time, those that hold the places have hung, or are streams.
    stuck_at: Time,
}

impl Limit {
    /// `size` is half of what is in service at this latency.
    pub(super) fn new(size: f64, latency: Nanos, now: Time) -> Self {
        let mut trial = Trial::new(2.0 * size, latency);
        trial.note_size(size, now);
        Self {
            size,
            cut_at: now,
            doubles: false,
            before_silence: None,
            trial: Some(trial),
            has_helped: false,
            needed_at: now,
            lasts: UNNEEDED,
            stuck_at: Time::NEVER,
        }
    }

    /// The size that it had while attempts were still answered.
    pub(super) fn proper_size(&self) -> f64 {
        self.before_silence.unwrap_or(self.size)
    }

    pub(super) fn note_need(&mut self, now: Time) {
        self.needed_at = now;
    }

    pub(super) fn expect_an_end(&mut self, goal: Nanos, now: Time) {
        self.stuck_at = now + (goal + goal.times(RECENT_GOALS)).max(UNNEEDED);
    }

    pub(super) fn lifts_at(&self) -> (Time, Reason) {
        let (unneeded, stuck) =
            ((self.needed_at + self.lasts, Reason::Unneeded), (self.stuck_at, Reason::Stuck));
        std::cmp::min_by_key(unneeded, stuck, |(time, _)| *time)
    }

    pub(super) fn is_current(&self, latency: Nanos, now: Time) -> bool {
        now - self.cut_at >= latency
    }

    /// `headroom` is how much longer this success could have taken without being slow, as a share.
    /// Says whether there is now another place.
    pub(super) fn grow(&mut self, headroom: f64, in_flight: u32) -> bool {
        let step = if self.doubles { 1.0 } else { (GAIN * headroom).clamp(LEAST_GROWTH, 1.0) };
        // A limit that is not being used has not been shown to be safe.
        let (before, proven) = (self.size, 2.0 * (f64::from(in_flight) + 1.0));
        self.size = before.max((before + step.min(MOST_STEP * before)).min(proven));
        self.before_silence = None;
        // Among others, one quick success shows that the queue can empty.
        self.trial.take_if(|_| !self.doubles);
        self.size.floor() > before.floor()
    }

    /// For slow successes. Says whether it did: a trial needs the size to hold still.
    pub(super) fn cut(&mut self, latency: Nanos, now: Time) -> bool {
        let trial = self.trial.get_or_insert(Trial::new(self.size, latency));
        self.before_silence = None;
        if trial.is_halved() && (self.doubles || self.size > SMALL) {
            return false;
        }
        (self.size, self.cut_at, self.doubles) = ((self.size * CUT).max(LEAST_SIZE), now, false);
        trial.note_size(self.size, now);
        true
    }

    pub(super) fn undo_trial(&mut self) {
        self.size = self.trial.take().map_or(self.size, |trial| trial.size);
        self.has_helped = false;
    }

    /// For a timeout during which nothing was answered.
    pub(super) fn back_off(&mut self, now: Time) {
        self.before_silence.get_or_insert(self.size);
        (self.size, self.cut_at) = ((self.size * CUT).max(LEAST_SIZE), now);
        if let Some(trial) = &mut self.trial {
            trial.note_silence();
        }
    }
}
