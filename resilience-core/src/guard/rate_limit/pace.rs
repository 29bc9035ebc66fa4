//! When the next attempt may start: a plain function of the settings, the payments and the time.
//!
//! This is the generic cell rate algorithm. Each payment moves one instant on by an interval.

use super::config::Quota;
use super::slowdown::Slowdown;
use crate::base::time::{Nanos, Time};

/// How late a timer may fire: tokio rounds up to a millisecond, and so may the system's wait.
/// Lateness up to this is made up for, which keeps a rate that is faster than the timer.
pub(super) const TICK: Nanos = Nanos::from_millis(2);

/// What it takes to undo a payment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Payment {
    before: Time,
    after: Time,
}

#[derive(Debug)]
pub(super) struct Pace {
    interval: Nanos,
    slowdown: Slowdown,
    lead: Nanos,
    /// The time up to which the quota is spent.
    spent_until: Time,
    paused_until: Time,
    /// Of the next attempt, at least 1.
    cost: u32,
}

impl Pace {
    pub(super) fn new(quota: &Quota) -> Self {
        let (interval, lead) = (quota.interval(), quota.lead());
        let (spent_until, paused_until) = (Time::LONG_AGO, Time::LONG_AGO);
        Self { interval, slowdown: Slowdown::default(), lead, spent_until, paused_until, cost: 1 }
    }

    /// When an attempt may start, if `ahead` others go first.
    #[inline]
    pub(super) fn due(&self, ahead: u64, now: Time) -> Time {
        self.spent_until.max(now).before(self.lead_for_next()).max(self.paused_until)
            + self.interval_now(now).times(ahead)
    }

    #[inline]
    pub(super) fn expect(&mut self, cost: u32) {
        self.cost = cost;
    }

    pub(super) fn next_cost(&self) -> u32 {
        self.cost
    }

    /// The next attempt waits until all of its cost is saved up, or else a whole burst.
    #[inline]
    fn lead_for_next(&self) -> Nanos {
        if self.cost == 1 {
            self.lead
        } else {
            self.lead.less(self.interval.times(u64::from(self.cost) - 1))
        }
    }

    /// An attempt that paid for one number of permits has used another.
    pub(super) fn correct(&mut self, paid: u32, used: u32, now: Time) {
        let difference = self.interval_now(now).times(paid.abs_diff(used).into());
        self.spent_until = if used > paid {
            self.spent_until.max(now) + difference
        } else {
            self.spent_until.before(difference)
        };
        self.hold(self.paused_until);
    }

    /// With any slowdown.
    #[inline]
    pub(super) fn interval_now(&self, now: Time) -> Nanos {
        self.slowdown.interval(self.interval, now - self.paused_until)
    }

    pub(super) fn is_slowed(&self, now: Time) -> bool {
        self.interval_now(now) > self.interval
    }

    /// When the next attempt could first have started, which may be long past.
    pub(super) fn free_since(&self) -> Time {
        self.spent_until.before(self.lead_for_next()).max(self.paused_until)
    }

    /// Pays for one attempt, if it is due.
    #[inline]
    pub(super) fn pay(&mut self, waited: bool, now: Time) -> Option<Payment> {
        if self.free_since() > now {
            return None;
        }
        let (before, recently) = (self.spent_until, now.before(TICK));
        let from = if waited || before >= recently { before.max(recently) } else { now };
        self.spent_until = from
            + self
                .slowdown
                .pay(self.interval, self.cost, now - self.paused_until)
                .times(self.cost.into());
        Some(Payment { before, after: self.spent_until })
    }

    /// Counts an attempt that was paid for elsewhere. What that leaves owing is at most one interval.
    pub(super) fn charge(&mut self, now: Time) -> Payment {
        let before = self.spent_until;
        self.spent_until = before.max(before.max(now).min(now + self.lead) + self.interval);
        Payment { before, after: self.spent_until }
    }

    /// Only the latest payment can be undone: an earlier one's place in time has gone by.
    pub(super) fn refund(&mut self, payment: Payment) {
        if self.spent_until == payment.after {
            self.spent_until = payment.before;
            self.hold(self.paused_until);
        }
    }

    /// Says whether this starts a pause, rather than lengthening one.
    pub(super) fn pause(&mut self, until: Time, waiting: u64, now: Time) -> bool {
        let starts = self.paused_until <= now;
        if starts {
            self.slowdown.start_pause(self.interval, now - self.paused_until, waiting, now);
        }
        self.hold(until);
        starts
    }

    /// No burst is saved up meanwhile, so attempts leave the pause one interval apart.
    pub(super) fn hold(&mut self, until: Time) {
        self.paused_until = self.paused_until.max(until);
        self.spent_until = self.spent_until.max(self.paused_until + self.lead);
    }

    pub(super) fn spent_until(&self) -> Time {
        self.spent_until
    }

    /// Takes over what an earlier pace for the same quota had spent.
    pub(super) fn resume(&mut self, spent_until: Time) {
        self.spent_until = spent_until;
    }

    pub(super) fn paused_until(&self) -> Time {
        self.paused_until
    }

    pub(super) fn paused_for(&self, now: Time) -> Nanos {
        self.paused_until - now
    }

    /// Keeps the pause, and the number of attempts that are yet to be earned back.
    pub(super) fn configure(&mut self, quota: &Quota, now: Time) {
        let old = std::mem::replace(self, Self::new(quota));
        let owed = u128::from((old.spent_until - now).nanos()) * u128::from(self.interval.nanos());
        let owed = owed.checked_div(old.interval.nanos().into()).unwrap_or(0);
        let owed = Nanos::new(owed.try_into().unwrap_or(u64::MAX));
        if (old.interval, old.lead) == (self.interval, self.lead) {
            *self = old;
            return;
        }
        self.spent_until = now + owed.min(self.lead + self.interval);
        if old.paused_until > now {
            self.hold(old.paused_until);
        }
    }
}
