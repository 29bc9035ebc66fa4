//! Finds how many attempts at once something can serve, from how long they take.
//!
//! Overload makes even the successes slow, and flakiness does not. There is no limit until
//! attempts miss their goal. The breaker, `max_latency` and `ShedLayer` all use this, and it is a
//! plain function of its inputs and the time.

mod baseline;
mod change;
mod limit;
mod numbers;
#[cfg(test)]
mod tests;
mod trial;

use self::baseline::Baseline;
pub(crate) use self::change::LimitChange;
use self::change::Reason;
use self::limit::Limit;
use self::numbers::*;
use self::trial::Finding;
use crate::base::time::{Nanos, Time};

/// An attempt that was answered, or that ran out of time. A quick failure says nothing of load.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LatencySample {
    pub(crate) latency: Nanos,
    /// The time within which it should have been answered.
    pub(crate) goal: Nanos,
    /// The others that are running.
    pub(crate) in_flight: u32,
    /// It ended with no answer.
    pub(crate) dropped: bool,
}

/// How far one kind of attempt outweighs the rest, and since when. Chance keeps it near zero.
#[derive(Debug, Default)]
struct Trend {
    lead: u32,
    since: Time,
}

impl Trend {
    fn note(&mut self, holds: bool, now: Time) {
        if self.lead == 0 {
            self.since = now;
        }
        self.lead =
            if holds { (self.lead + 1).min(MOST_LEAD) } else { self.lead.saturating_sub(AGAINST) };
    }
}

/// Whose load it limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Reach {
    /// All of it, as in a server, so a change of the limit shows at once.
    All,
    /// One process's, perhaps among many.
    #[default]
    Some,
}

#[derive(Debug, Default)]
pub(crate) struct Limiter {
    reach: Reach,
    baseline: Baseline,
    /// The baseline before a small limit was found futile. Other processes may have been keeping a
    /// queue full, so it comes back with the next limit.
    doubted: Option<Nanos>,
    /// A moving mean of the latest successes.
    typical: Nanos,
    /// Slow successes.
    slow: Trend,
    /// Attempts that were dropped, or slow and past the goal.
    late: Trend,
    first_late: Nanos,
    /// Until when slow successes explain a timeout.
    queued_until: Option<Time>,
    /// Of the success that began last: when that was, and whether it was slow.
    newest: Option<(Time, bool)>,
    /// The successes of the last half of a latency. By Little's law, that many at once would take
    /// half as long in a queue.
    half_in_service: f64,
    last_success: Time,
    goal: Nanos,
    limit: Option<Limit>,
    change: Option<LimitChange>,
}

impl Limiter {
    pub(crate) fn new(reach: Reach) -> Self {
        Self { reach, ..Self::default() }
    }

    /// A fraction is a place that rests between attempts.
    pub(crate) fn size(&self) -> Option<f64> {
        self.limit.as_ref().map(|limit| limit.size)
    }

    pub(crate) fn baseline(&self) -> Option<Nanos> {
        self.baseline.get()
    }

    /// The goal, or what the latest successes took if that is longer.
    pub(crate) fn round_trip(&self) -> Nanos {
        self.goal.max(self.typical)
    }

    pub(crate) fn slow_after(&self, goal: Nanos) -> Nanos {
        let baseline = self.baseline().unwrap_or(Nanos::ZERO);
        baseline.towards(goal, SLOW_SHARE).max(baseline.scaled(SLOW_BASELINES))
    }

    /// Whether it needs to hear of every success, and not only of a sample.
    pub(crate) fn is_watchful(&self) -> bool {
        self.slow.lead >= SLOW_LEAD
    }

    /// Whether most attempts miss their goal.
    pub(crate) fn is_late(&self, now: Time) -> bool {
        self.late.lead >= LATE_LEAD && now - self.late.since >= self.typical.scaled(LATE_FOR)
    }

    /// Whether successes have just climbed towards the goal, as they do in a growing queue.
    pub(crate) fn has_seen_a_queue(&self, now: Time) -> bool {
        self.queued_until >= Some(now)
    }

    /// All that a process with few calls may see of one. Slow work is overtaken, and a queue is not.
    pub(crate) fn has_glimpsed_a_queue(&self) -> bool {
        self.newest.is_some_and(|(_, was_slow)| was_slow)
    }

    /// Whether this is slower still than the first that was late. A step is no queue.
    pub(crate) fn is_worsening(&self, latency: Nanos) -> bool {
        latency.scaled(HELPED) >= self.first_late
    }

    /// Whether a new limit would hold anything back. The last of a burst are late, but few.
    pub(crate) fn would_bind(&self, in_flight: u32) -> bool {
        f64::from(in_flight) >= self.half_in_service.max(SMALL)
    }

    /// Starts a limit, or takes it up again after a time in which nothing was let through.
    pub(crate) fn start(&mut self, in_flight: u32, now: Time) {
        if let Some(baseline) = self.doubted.take() {
            self.baseline.reset(baseline, now);
        }
        // Few have ended yet if the work has slowed in one step.
        let least = (f64::from(in_flight) * LEAST_GROWTH).max(if self.reach == Reach::All {
            2.0
        } else {
            1.0
        });
        let size = self.limit.as_ref().map_or(self.half_in_service.max(least), Limit::proper_size);
        let mut limit = Limit::new(size, self.typical, now);
        limit.expect_an_end(self.round_trip(), now);
        if self.reach == Reach::All {
            (limit.doubles, limit.lasts) = (true, self.round_trip().times(RECENT_GOALS));
        }
        self.limit = Some(limit);
        self.note(Reason::Late);
    }

    pub(crate) fn observe(&mut self, sample: LatencySample, now: Time) {
        let LatencySample { latency, goal, dropped, .. } = sample;
        let slow_after = self.slow_after(goal);
        self.goal = goal;
        if self.late.lead == 0 {
            self.first_late = latency;
        }
        self.late.note(dropped || latency > slow_after && latency >= goal, now);
        if !dropped {
            self.count_success(latency, latency > slow_after, now);
        }
        if let Some(reason) = self.steer(sample, slow_after, now) {
            self.note(reason);
        }
    }

    fn count_success(&mut self, latency: Nanos, is_slow: bool, now: Time) {
        let earlier = if self.baseline().is_some() { self.typical } else { latency };
        self.typical = (earlier.times(TYPICAL_OF - 1) + latency).divided_by(TYPICAL_OF);
        self.baseline.learn(latency, self.goal, self.limit.is_none(), now);
        self.slow.note(is_slow, now);
        if self.is_watchful() && self.typical >= self.goal.scaled(NEAR_GOAL) {
            self.queued_until = Some(now + self.goal.times(RECENT_GOALS));
        }
        self.newest = self.newest.max(Some((now.before(latency), is_slow)));
        let elapsed = now - std::mem::replace(&mut self.last_success, now);
        self.half_in_service =
            self.half_in_service * (-2.0 * elapsed.over(self.goal.max(latency))).exp() + 1.0;
    }

    /// Changes the limit, if there is one, and says why.
    fn steer(&mut self, sample: LatencySample, slow_after: Nanos, now: Time) -> Option<Reason> {
        let (LatencySample { latency, goal, in_flight, dropped }, limit) =
            (sample, self.limit.as_mut()?);
        limit.expect_an_end(goal.max(latency), now);
        let needed = if self.reach == Reach::All { ANSWERS_ALONE } else { ANSWERS_AMONG_OTHERS };
        match limit
            .trial
            .as_mut()
            .filter(|_| !dropped)
            .and_then(|trial| trial.judge(latency, needed, now))
        {
            Some(Finding::Helped) => (limit.trial, limit.has_helped) = (None, true),
            Some(Finding::Futile(usual)) => {
                if self.reach == Reach::Some && limit.size < 2.0 * SMALL {
                    self.doubted = self.doubted.or(self.baseline.get());
                }
                self.baseline.reset(usual, now);
                // If the queue was real, it would come straight back.
                if limit.has_helped && self.reach == Reach::All {
                    limit.undo_trial();
                    self.slow.lead = 0;
                } else {
                    self.lift();
                }
                return Some(Reason::Futile);
            }
            None => {}
        }
        if !limit.is_current(latency, now) {
            None
        } else if dropped {
            // Among successes, a timeout is flakiness, which fewer attempts would not cure.
            (now - self.last_success >= latency)
                .then(|| limit.back_off(now))
                .map(|()| Reason::Silent)
        } else if latency <= slow_after {
            limit.grow(slow_after.over(latency) - 1.0, in_flight).then_some(Reason::Quick)
        } else {
            // A large limit sees more successes in a round trip, and so more runs by chance.
            let needed = (limit.size as u32).clamp(SLOW_LEAD, MOST_LEAD);
            (self.slow.lead >= needed && limit.cut(self.typical, now)).then_some(Reason::Slow)
        }
    }

    /// An attempt has been held back.
    pub(crate) fn note_need(&mut self, now: Time) {
        if let Some(limit) = &mut self.limit {
            limit.note_need(now);
        }
    }

    /// The overload has outlasted a burst, so the limit outlasts a lull.
    pub(crate) fn confirm(&mut self) {
        if let Some(limit) = &mut self.limit {
            limit.lasts = limit.lasts.max(UNNEEDED);
        }
    }

    /// When the limit ends, if nothing happens before.
    pub(crate) fn lifts_at(&self) -> Time {
        self.limit.as_ref().map_or(Time::NEVER, |limit| limit.lifts_at().0)
    }

    /// Catches up with the time.
    pub(crate) fn advance(&mut self, now: Time) {
        if let Some((_, reason)) =
            self.limit.as_ref().map(Limit::lifts_at).filter(|(due, _)| *due <= now)
        {
            self.lift();
            self.note(reason);
        }
    }

    /// Ends any limit, and forgets the trouble that led to it.
    pub(crate) fn lift(&mut self) {
        (self.slow.lead, self.late.lead) = (0, 0);
        (self.limit, self.queued_until, self.newest) = (None, None, None);
    }

    fn note(&mut self, reason: Reason) {
        self.change = Some(LimitChange(reason, self.size()));
    }

    pub(crate) fn take_change(&mut self) -> Option<LimitChange> {
        self.change.take()
    }
}
