//! One process's side of a quota that the fleet's ledger counts.
//!
//! It asks only for attempts that are waiting, with one question under way at a time. The answer
//! gives **permits** for the next few milliseconds, or else a **turn** at which to ask again. Each
//! process holds one turn at most, so those that are busy take the quota in rotation.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::config::Quota;
use super::pace::TICK;
use crate::base::time::{Nanos, Time};
use crate::guard::ledger::{Account, LedgerAnswer, Question, Stamp};
use crate::guard::membership::Membership;

/// An answer is waited for this long. After that the process lives on its share until it comes.
const OVERDUE: Nanos = Nanos::from_millis(25);
/// What a round trip may add to `max_wait`. A permit or a turn also lapses this long after its time.
pub(super) const GRACE: Nanos = Nanos::from_millis(50);
/// How long before its turn a process asks, so that the round trip costs no quota.
pub(crate) const EARLY: Nanos = Nanos::from_millis(15);
/// A turn that is not booked may come sooner, so it is believed only for this long.
const HEARSAY: Nanos = Nanos::from_millis(1_000);
/// The time's worth of permits that one answer gives, unless a round trip takes longer.
const SPAN: Nanos = Nanos::from_millis(10);
/// The most time's worth of its share that a process owes for one late answer. A ledger that stalled
/// granted nothing meanwhile, so more would stall the fleet again. One that stays slow is told all.
const MOST_OWED: Nanos = Nanos::from_millis(100);
const MOST_PERMITS: u64 = 1_000;

/// What the line needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    pub(super) attempts: u64,
    /// Those that wait at a bulkhead. The permits that they gave back are kept for them.
    pub(super) deferred: u64,
    /// The most patient of the line can start until then.
    pub(super) until: Time,
}

#[derive(Debug)]
pub(super) struct Permits {
    pub(super) membership: Arc<Membership>,
    account: Account,
    pub(super) quota: Quota,
    /// The size of the fleet that the share was worked out for.
    pub(super) size: u32,
    /// When each may start. No more than there are attempts that wait.
    held: VecDeque<Time>,
    /// The latest grant: what it is known by, its permits, and how many of them went unused.
    stamp: Stamp,
    granted: u64,
    unused: u64,
    asked: Option<Time>,
    /// When the question under way is no longer waited for.
    overdue: Time,
    heard: Time,
    /// How long the last answer took, up to `OVERDUE`.
    pub(super) round_trip: Nanos,
    /// The ledger had no room for this quota, and is not asked until then.
    alone_until: Time,
    turn: Time,
    is_booked: bool,
    /// The time between this process's permits, with other processes' in between.
    spacing: Nanos,
    /// The fleet's interval in the latest answer, with any slowdown.
    step: Nanos,
    /// The end of a pause that the ledger has yet to confirm.
    pause: Time,
    pause_asked: Time,
    owed: u64,
    /// Permits that the ledger has counted, and no attempt used. They pay for later costs here.
    credit: u64,
}

impl Permits {
    pub(super) fn new(account: Account, quota: &Quota, membership: Arc<Membership>) -> Self {
        Self {
            size: membership.size(),
            membership,
            account,
            quota: *quota,
            held: VecDeque::new(),
            stamp: Stamp::default(),
            granted: 0,
            unused: 0,
            asked: None,
            overdue: Time::LONG_AGO,
            heard: Time::LONG_AGO,
            round_trip: Nanos::ZERO,
            alone_until: Time::LONG_AGO,
            turn: Time::LONG_AGO,
            is_booked: false,
            spacing: quota.interval(),
            step: Nanos::ZERO,
            pause: Time::LONG_AGO,
            pause_asked: Time::LONG_AGO,
            owed: 0,
            credit: 0,
        }
    }

    pub(super) fn configure(&mut self, quota: &Quota) {
        if (quota.rate, quota.burst) != (self.quota.rate, self.quota.burst) {
            (self.turn, self.is_booked, self.spacing) = (Time::LONG_AGO, false, quota.interval());
            self.step = Nanos::ZERO;
        }
        self.quota = *quota;
    }

    /// Whether the ledger decides, rather than the process's share.
    pub(super) fn decide(&self, now: Time) -> bool {
        !self.held.is_empty() || self.is_sharing(now) && !(self.is_asking() && now >= self.overdue)
    }

    fn is_sharing(&self, now: Time) -> bool {
        self.membership.is_sharing(now) && now >= self.alone_until
    }

    /// An attempt that has this long in all leaves half of it for the share. Says whether that
    /// changes anything.
    pub(super) fn hurry(&mut self, patience: Nanos) -> bool {
        let Some(asked) = self.asked else { return false };
        let overdue = self.overdue.min(asked + patience.divided_by(2).max(TICK));
        std::mem::replace(&mut self.overdue, overdue) != overdue
    }

    pub(super) fn is_asking(&self) -> bool {
        self.asked.is_some()
    }

    /// Those that a stalled process still holds would all start at once. It keeps its share of a
    /// burst, or else an executor that is always late would never get an attempt out.
    pub(super) fn drop_stale(&mut self, now: Time) {
        let kept = (self.quota.burst / self.size).max(1) as usize;
        while self.held.get(kept).is_some_and(|start| now > *start + GRACE) {
            self.held.pop_front();
        }
    }

    pub(super) fn take(&mut self, now: Time) -> bool {
        self.held.front().is_some_and(|start| *start <= now) && self.held.pop_front().is_some()
    }

    pub(super) fn give_back(&mut self, now: Time) {
        self.held.push_front(now);
    }

    /// An attempt went on the process's share.
    pub(super) fn owe(&mut self, now: Time) {
        let each = self.quota.interval().times(self.size.into());
        let is_slow = self.round_trip >= OVERDUE;
        let is_too_much = !is_slow && self.owed > 0 && each.times(self.owed + 1) > MOST_OWED;
        self.owed += u64::from(self.is_sharing(now) && !is_too_much);
    }

    /// A permit lets an attempt start. The ledger hears of the rest of its cost with the next question.
    pub(super) fn correct(&mut self, paid: u32, used: u32, now: Time) {
        if self.is_sharing(now) {
            let (owed, credit) = (self.owed + u64::from(used), self.credit + u64::from(paid));
            (self.owed, self.credit) = (
                owed.saturating_sub(credit),
                credit.saturating_sub(owed).min(self.quota.burst.max(paid).into()),
            );
        }
    }

    pub(super) fn pause(&mut self, until: Time) {
        self.held.clear();
        self.pause = self.pause.max(until);
    }

    fn turn(&self, now: Time) -> Time {
        let lapses = if self.is_booked { self.turn + GRACE } else { self.heard + HEARSAY };
        if now <= lapses { self.turn } else { Time::LONG_AGO }
    }

    /// When an attempt may start, if `ahead` others go first. A burst that may be there is counted on.
    pub(super) fn due(&self, ahead: u64, now: Time) -> Time {
        let held = usize::try_from(ahead).ok().and_then(|ahead| self.held.get(ahead));
        held.copied().unwrap_or_else(|| {
            let (turn, unspent) = (self.turn(now), now.before(self.quota.lead()));
            let ahead = ahead - self.held.len() as u64;
            if turn > self.heard {
                turn.max(unspent) + self.spacing.times(ahead)
            } else {
                unspent + self.quota.interval().times(ahead)
            }
        })
    }

    /// No attempt can start before this, round trips aside.
    pub(super) fn earliest(&self, now: Time) -> Time {
        match self.held.front() {
            Some(start) => start.before(GRACE),
            None if self.is_asking() => Time::LONG_AGO,
            None => self.turn(now),
        }
    }

    /// When the first in line next has something to do.
    pub(super) fn next_step(&self, now: Time) -> Time {
        match (self.held.front(), self.asked) {
            (Some(start), _) => *start,
            (None, Some(_)) => self.overdue,
            (None, None) if self.is_booked => self.turn(now).before(EARLY),
            (None, None) => self.turn(now),
        }
    }

    /// What to ask now, if anything.
    pub(super) fn question(&mut self, demand: Demand, now: Time) -> Option<Question> {
        while self.held.len() as u64 > demand.attempts + demand.deferred {
            self.held.pop_back();
            self.unused += 1;
        }
        if self.is_asking() || !self.is_sharing(now) {
            return None;
        }
        let turn = self.turn(now);
        let has_turn = self.is_booked && turn != Time::LONG_AGO;
        let is_time = turn <= if has_turn { now + EARLY } else { demand.until.max(now) };
        let wanted =
            if is_time { demand.attempts.saturating_sub(self.held.len() as u64) } else { 0 };
        let unused = std::mem::take(&mut self.unused).min(self.granted);
        if wanted + unused + self.owed == 0 && self.pause <= now {
            return None;
        }
        (self.asked, self.overdue, self.pause_asked) = (Some(now), now + OVERDUE, self.pause);
        self.is_booked = has_turn && wanted == 0;
        Some(Question {
            account: self.account.clone(),
            interval: self.quota.interval(),
            lead: self.quota.lead(),
            wanted: wanted.min(MOST_PERMITS),
            patience: demand.until - now,
            span: self.round_trip.max(SPAN),
            has_turn,
            pause: self.pause - now,
            owed: std::mem::take(&mut self.owed),
            unused: (self.stamp, unused),
        })
    }

    /// The fleet's interval, if the ledger has lately said that it is stretched.
    pub(super) fn slowed_interval(&self, now: Time) -> Option<Nanos> {
        (self.step > self.quota.interval() && now < self.heard + HEARSAY).then_some(self.step)
    }

    pub(super) fn hear(&mut self, answer: Option<&LedgerAnswer>, now: Time) {
        let Some(asked) = self.asked.take() else { return };
        if answer.is_some_and(|answer| answer.has_no_room) {
            self.alone_until = now + HEARSAY;
        }
        let Some(answer) = answer.filter(|answer| !answer.has_no_room) else {
            (self.turn, self.is_booked, self.owed) = (Time::LONG_AGO, false, 0);
            return;
        };
        (self.round_trip, self.step) = ((now - asked).min(OVERDUE), answer.interval);
        self.membership.late.fetch_add(u64::from(now >= self.overdue), Relaxed);
        if self.pause == self.pause_asked {
            self.pause = Time::LONG_AGO;
        }
        if answer.paused_for > Nanos::ZERO {
            self.held.clear();
        }
        // It may have crossed with a pause that began here.
        let granted = if self.pause > now { 0 } else { answer.granted.min(MOST_PERMITS) };
        let first = now + answer.first;
        let start = |n| (first + answer.interval.times(n)).before(answer.slack).max(first);
        self.held.extend((0..granted).map(start));
        (self.stamp, self.granted, self.unused, self.heard) = (answer.stamp, granted, 0, now);
        if !self.is_booked {
            (self.turn, self.is_booked) = (now + answer.turn, answer.is_booked);
        }
        if granted > 0 {
            self.spacing = (self.turn - first).divided_by(granted).max(answer.interval);
        }
    }
}
