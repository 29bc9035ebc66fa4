//! Where a line gets its quota: from a pace of its own, or from the fleet.

use std::sync::Arc;

use super::config::Quota;
use super::pace::{Pace, Payment};
use super::permits::{Demand, GRACE, Permits};
use crate::base::time::{Nanos, Time};
use crate::guard::ledger::{Account, LedgerAnswer, Question};
use crate::guard::membership::Membership;

/// How often the first in line looks whether the ledger has been lost, or found.
const LOOK_AT_THE_FLEET: Nanos = Nanos::from_millis(500);

/// Everything that a new line is made from.
#[derive(Clone, Debug)]
pub(super) struct Terms {
    pub(super) quota: Quota,
    pub(super) membership: Arc<Membership>,
}

/// What it takes to undo the payment for an attempt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Receipt {
    payment: Payment,
    is_permit: bool,
    cost: u32,
}

impl Receipt {
    pub(super) fn cost(self) -> u32 {
        self.cost
    }
}

#[derive(Debug)]
pub(super) struct Supply {
    /// In a fleet, the pace of this process's share. It holds the pause either way.
    pub(super) pace: Pace,
    fleet: Option<Box<Permits>>,
}

impl Supply {
    pub(super) fn new(account: &Account, terms: &Terms) -> Self {
        let fleet = Self::permits(account, terms);
        let size = fleet.as_ref().map_or(1, |fleet| fleet.size);
        Self { pace: Pace::new(&terms.quota.share_of(size)), fleet }
    }

    fn permits(account: &Account, Terms { quota, membership }: &Terms) -> Option<Box<Permits>> {
        quota.fleet.then(|| Box::new(Permits::new(account.clone(), quota, membership.clone())))
    }

    pub(super) fn configure(&mut self, account: &Account, terms: &Terms, now: Time) {
        match &mut self.fleet {
            Some(fleet) if terms.quota.fleet => fleet.configure(&terms.quota),
            fleet => *fleet = Self::permits(account, terms),
        }
        let size = self.fleet.as_ref().map_or(1, |fleet| fleet.size);
        self.pace.configure(&terms.quota.share_of(size), now);
    }

    #[inline]
    pub(super) fn catch_up(&mut self, now: Time) {
        let Some(fleet) = &mut self.fleet else { return };
        fleet.drop_stale(now);
        let size = fleet.membership.size();
        if std::mem::replace(&mut fleet.size, size) != size {
            self.pace.configure(&fleet.quota.share_of(size), now);
        }
    }

    fn deciding(&self, now: Time) -> Option<&Permits> {
        self.fleet.as_deref().filter(|fleet| fleet.decide(now))
    }

    /// Pays for one attempt, if it is due.
    #[inline]
    pub(super) fn pay(&mut self, waited: bool, now: Time) -> Option<Receipt> {
        let cost = self.pace.next_cost();
        let Some(fleet) = &mut self.fleet else {
            let payment = self.pace.pay(waited, now)?;
            return Some(Receipt { payment, is_permit: false, cost });
        };
        let is_permit = fleet.decide(now);
        let payment = if is_permit {
            // Or else every process would have a whole share saved up when the ledger is lost.
            fleet.take(now).then(|| self.pace.charge(now))?
        } else {
            self.pace.pay(waited, now).inspect(|_| fleet.owe(now))?
        };
        if cost > 1 {
            fleet.correct(1, cost, now);
        }
        Some(Receipt { payment, is_permit, cost })
    }

    pub(super) fn correct(&mut self, paid: u32, used: u32, now: Time) {
        if self.deciding(now).is_none() {
            self.pace.correct(paid, used, now);
        }
        if let Some(fleet) = &mut self.fleet {
            fleet.correct(paid, used, now);
        }
    }

    pub(super) fn refund(&mut self, receipt: Receipt, now: Time) {
        self.pace.refund(receipt.payment);
        if let Some(fleet) = self.fleet.as_mut().filter(|_| receipt.cost > 1) {
            fleet.correct(receipt.cost, 1, now);
        }
        if let Some(fleet) = self.fleet.as_mut().filter(|_| receipt.is_permit) {
            if self.pace.paused_for(now) == Nanos::ZERO {
                fleet.give_back(now);
            }
        }
    }

    /// When an attempt may start, if `ahead` others go first.
    pub(super) fn due(&self, ahead: u64, now: Time) -> Time {
        match self.deciding(now) {
            Some(fleet) => fleet.due(ahead, now).max(self.pace.paused_until()),
            None => self.pace.due(ahead, now),
        }
    }

    /// No attempt can start before this, which may be long past.
    pub(super) fn earliest(&self, now: Time) -> Time {
        // An answer that is overdue may still come.
        let fleet = self.fleet.as_ref().filter(|fleet| fleet.decide(now) || fleet.is_asking());
        let paused = self.pace.paused_until();
        fleet.map_or(self.pace.free_since(), |fleet| fleet.earliest(now).max(paused))
    }

    /// When the first in line next has something to do, or first had.
    pub(super) fn next_step(&self, now: Time) -> Time {
        self.deciding(now).map_or(self.pace.free_since(), |fleet| fleet.next_step(now))
    }

    /// When the first in line should look again.
    pub(super) fn next_look(&self, now: Time) -> Time {
        match self.fleet {
            Some(_) => self.next_step(now).min(now + LOOK_AT_THE_FLEET),
            None => self.pace.due(0, now),
        }
    }

    /// When the attempt after the one that has just paid could start.
    pub(super) fn after_this(&self, now: Time) -> Time {
        self.deciding(now).map_or(self.pace.free_since(), |fleet| now + fleet.quota.interval())
    }

    /// Attempts that came apart are asked for together, so they may wait this much over `max_wait`.
    pub(super) fn round_trip(&self) -> Nanos {
        self.fleet.as_ref().map_or(Nanos::ZERO, |fleet| fleet.round_trip)
    }

    /// What finding out may add to that.
    pub(super) fn grace(&self) -> Nanos {
        self.fleet.as_ref().map_or(Nanos::ZERO, |fleet| GRACE.less(fleet.round_trip))
    }

    /// An attempt has this long in all. Says whether the first in line must now look sooner.
    pub(super) fn hurry(&mut self, patience: Nanos) -> bool {
        self.fleet.as_mut().is_some_and(|fleet| fleet.hurry(patience))
    }

    /// Says whether this starts a pause, rather than lengthening one.
    pub(super) fn pause(&mut self, until: Time, waiting: u64, now: Time) -> bool {
        if let Some(fleet) = &mut self.fleet {
            fleet.pause(until);
        }
        self.pace.pause(until, waiting, now)
    }

    pub(super) fn paused_for(&self, now: Time) -> Nanos {
        self.pace.paused_for(now)
    }

    /// The interval in force, if pauses have stretched it. In a fleet, that of all its members together.
    pub(super) fn slowed_interval(&self, now: Time) -> Option<Nanos> {
        if let Some(fleet) = self.deciding(now) {
            return fleet.slowed_interval(now);
        }
        let size = self.fleet.as_ref().map_or(1, |fleet| fleet.size);
        self.pace.is_slowed(now).then(|| self.pace.interval_now(now).divided_by(size.into()))
    }

    #[inline]
    pub(super) fn is_shared(&self) -> bool {
        self.fleet.is_some()
    }

    pub(super) fn question(&mut self, demand: Demand, now: Time) -> Option<Asking> {
        let fleet = self.fleet.as_mut()?;
        Some((fleet.question(demand, now)?, Arc::clone(&fleet.membership)))
    }

    pub(super) fn hear(&mut self, answer: Option<&LedgerAnswer>, now: Time) {
        let Some(fleet) = &mut self.fleet else { return };
        fleet.hear(answer, now);
        if let Some(answer) = answer.filter(|answer| answer.paused_for > Nanos::ZERO) {
            self.pace.hold(now + answer.paused_for);
        }
    }
}

/// A question, and whom it is for.
pub(super) type Asking = (Question, Arc<Membership>);
