//! The attempts that wait for quota, in order.
//!
//! Nothing is reserved: the first in line pays when it is due, and wakes the next. So one that
//! leaves wastes nothing, and a pause or a new rate has no bookings to move.

use crate::context::Priority;
use std::collections::BTreeMap;
use std::task::Waker;

use super::experience::Experience;
use super::pace::TICK;
use super::permits::Demand;
use super::supply::{Asking, Receipt, Supply, Terms};
use crate::base::time::{Nanos, Time};
use crate::guard::ledger::{Account, LedgerAnswer};

/// A future that nobody polls must not hold up the rest. It is passed after this long.
const STALLED: Nanos = Nanos::from_millis(20);
/// How many are passed the first time. It grows until one pays, since each may be a false alarm.
const FIRST_PASSED: usize = 16;
/// The last in line watches for a stall. In case it is not polled either, the others look this late.
const LOOK_AGAIN: Nanos = Nanos::from_millis(1_000);
/// The longest that the line rests while a guard refuses.
const LONGEST_REST: Nanos = Nanos::from_millis(1_000);

const FIRST_NUMBER: u64 = 1 << 62;
const FIRST_IN_BACKGROUND: u64 = 1 << 63;

/// How long an attempt can wait.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    pub(crate) start_by: Time,
    /// The attempt is cut off then, so it must start with time to spare.
    pub(crate) end_by: Time,
    pub(crate) ignores_max_wait: bool,
    /// It has had its turn once, and then waited at a bulkhead.
    pub(crate) is_back: bool,
    pub(crate) priority: Priority,
    /// The permits that it takes, at least 1.
    pub(crate) cost: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct QuotaPlace {
    number: u64,
    pub(super) joined: Time,
    /// The end of `max_wait`, which a timer that fires late may excuse passing.
    latest: Time,
    patience: Patience,
}

#[derive(Debug)]
pub(crate) enum QuotaTurn {
    Paid(Receipt),
    /// Ask again when woken, or at this time.
    Wait(Time),
    TooLate,
}

#[derive(Debug)]
pub(super) struct QuotaLine {
    pub(super) supply: Supply,
    max_wait: Nanos,
    /// One entry for each call that waits, with its cost.
    waiting: BTreeMap<u64, (Waker, u32)>,
    /// For each priority: the next number, the places that are out, and their costs beyond one each.
    issued: [u64; 2],
    places: [u64; 2],
    surcharges: [u64; 2],
    /// The numbers for those that come from a bulkhead's queue. They have had their turn, so go first.
    reissued: u64,
    /// What `spent_until` would be, had the attempts in a bulkhead's queue started when they paid. For each
    /// priority, since background attempts there do not hold up a normal one.
    promised_until: [Time; 2],
    /// The same for the attempts that `observe` lets by.
    pretended_until: Time,
    /// How many are in that queue.
    deferred: u64,
    interval: Nanos,
    lead: Nanos,
    /// The last to pay, which may have yet to leave.
    paid: Option<u64>,
    /// The latest start that any of those in line would accept.
    patient_until: Time,
    /// The latest time that any caller has brought. One that was slow to get the lock brings an older.
    now: Time,
    /// When the first in line was last given a reason to look.
    prompted: Time,
    refunded: Time,
    rests_until: Time,
    to_pass: usize,
    pub(super) experience: Experience,
    /// Wakers may run or own anything, so these wait until the lock is released.
    pub(super) to_wake: Vec<Waker>,
    pub(super) to_drop: Option<Waker>,
    pub(super) to_ask: Option<Box<Asking>>,
}

impl QuotaLine {
    pub(super) fn new(account: &Account, terms: &Terms) -> Self {
        Self {
            supply: Supply::new(account, terms),
            max_wait: terms.quota.max_wait,
            waiting: BTreeMap::new(),
            issued: [FIRST_NUMBER, FIRST_IN_BACKGROUND],
            places: [0; 2],
            surcharges: [0; 2],
            reissued: 0,
            promised_until: [Time::LONG_AGO; 2],
            pretended_until: Time::LONG_AGO,
            deferred: 0,
            interval: terms.quota.interval(),
            lead: terms.quota.lead(),
            paid: None,
            patient_until: Time::LONG_AGO,
            now: Time::LONG_AGO,
            prompted: Time::LONG_AGO,
            refunded: Time::LONG_AGO,
            rests_until: Time::LONG_AGO,
            to_pass: FIRST_PASSED,
            experience: Experience::default(),
            to_wake: Vec::new(),
            to_drop: None,
            to_ask: None,
        }
    }

    pub(super) fn len(&self) -> u64 {
        self.waiting.len() as u64
    }

    #[inline]
    fn catch_up(&mut self, now: Time) -> Time {
        self.now = self.now.max(now);
        self.supply.catch_up(self.now);
        self.now
    }

    #[inline]
    pub(super) fn pay_at_once(&mut self, cost: u32, now: Time) -> Option<Receipt> {
        let now = self.catch_up(now);
        let is_next =
            self.waiting.is_empty() && self.promised_until[1] <= now + self.lead + self.max_wait;
        if !is_next {
            return None;
        }
        self.supply.pace.expect(cost);
        self.supply.pay(false, now)
    }

    /// Has the pace go by the cost of whoever is first.
    fn expect_first(&mut self) {
        self.supply.pace.expect(self.waiting.values().next().map_or(1, |(_, cost)| *cost));
    }

    /// How many permits go to others before a newcomer's turn.
    fn ahead_of_newcomer(&self, priority: Priority) -> u64 {
        match priority {
            Priority::Normal => self.len().min(self.places[0]) + self.surcharges[0],
            Priority::Background => self.len() + self.surcharges[0] + self.surcharges[1],
        }
    }

    /// An attempt that paid for one number of permits has used another.
    pub(super) fn correct(&mut self, paid: u32, used: u32, now: Time) {
        let now = self.catch_up(now);
        self.supply.correct(paid, used, now);
        self.prompt_first(now);
    }

    /// Says whether an attempt's turn would have come within `max_wait`, by this process's count alone.
    pub(super) fn pretend_to_pay(&mut self, cost: u32, now: Time) -> bool {
        let spent_until = self.pretended_until.max(now + self.supply.paused_for(now));
        let is_in_time = spent_until <= now + self.lead + self.max_wait;
        if is_in_time {
            self.pretended_until = spent_until + self.interval.times(cost.into());
        }
        is_in_time
    }

    /// As [`correct`](Self::correct), for such an attempt.
    pub(super) fn pretend_to_correct(&mut self, paid: u32, used: u32) {
        let [paid, used] = [paid, used].map(|permits| self.interval.times(permits.into()));
        self.pretended_until = (self.pretended_until + used).before(paid);
    }

    /// How long a newcomer would wait, and how long one may.
    pub(super) fn outlook(&mut self, priority: Priority, cost: u32, now: Time) -> (Nanos, Nanos) {
        if cost == 0 {
            return (self.supply.paused_for(now), self.max_wait);
        }
        self.supply.pace.expect(cost);
        let due = self.supply.due(self.ahead_of_newcomer(priority), now);
        self.expect_first();
        (due - now, self.max_wait)
    }

    /// How long the attempts in a bulkhead's queue will need the quota for.
    pub(super) fn promised_for(&self, priority: Priority, now: Time) -> Nanos {
        self.promised_until[priority as usize].before(self.lead) - now
    }

    /// A place at the back, unless its turn would come too late.
    pub(super) fn join(
        &mut self,
        patience: Patience,
        waker: Waker,
        now: Time,
    ) -> Option<QuotaPlace> {
        let now = self.catch_up(now);
        let class = patience.priority as usize;
        self.expect_first();
        self.pass_if_stalled(self.issued[class], now);
        self.supply.pace.expect(patience.cost);
        let latest = now + self.max_wait + self.supply.round_trip();
        let latest = if patience.ignores_max_wait { Time::NEVER } else { latest };
        let (number, due, promised) = if patience.is_back {
            (self.reissued, self.supply.due(0, now), now)
        } else {
            (
                self.issued[class],
                self.supply.due(self.ahead_of_newcomer(patience.priority), now),
                self.promised_until[class].before(self.lead),
            )
        };
        self.expect_first();
        let place = QuotaPlace { number, joined: now, latest, patience };
        let (due, deadline) = (due.max(now), self.deadline(&place));
        if due.max(promised) > latest || due >= deadline {
            self.to_drop = Some(waker);
            return None;
        }
        if self.waiting.is_empty() {
            (self.prompted, self.rests_until, self.patient_until) = (now, Time::LONG_AGO, now);
        }
        self.patient_until = self.patient_until.max(latest.min(deadline));
        *if patience.is_back { &mut self.reissued } else { &mut self.issued[class] } += 1;
        self.places[class] += 1;
        self.surcharges[class] += u64::from(patience.cost - 1);
        self.waiting.insert(place.number, (waker, patience.cost));
        self.expect_first();
        Some(place)
    }

    /// Unless it must wait, the caller then [leaves](Self::leave).
    pub(super) fn poll(&mut self, place: &QuotaPlace, waker: Waker, now: Time) -> QuotaTurn {
        let now = self.catch_up(now);
        // One that was passed gets its old place back.
        self.to_drop =
            self.waiting.insert(place.number, (waker, place.patience.cost)).map(|(old, _)| old);
        self.expect_first();
        self.pass_if_stalled(place.number, now);
        let (ahead, deadline) = (self.ahead_of(place), self.deadline(place));
        if ahead == 0 && (self.rests_until..deadline).contains(&now) {
            if let Some(receipt) = self.supply.pay(true, now) {
                (self.to_pass, self.paid) = (FIRST_PASSED, Some(place.number));
                return QuotaTurn::Paid(receipt);
            }
        }
        self.consult(now);
        if self.supply.hurry(deadline - place.joined) && ahead > 0 {
            self.prompt_first(now);
        }
        let latest = place.latest + TICK;
        let limit = deadline.min(latest + self.supply.grace());
        if now >= limit || self.supply.earliest(now) >= deadline.min(latest) {
            return QuotaTurn::TooLate;
        }
        QuotaTurn::Wait(limit.min(if ahead == 0 {
            self.supply.next_look(now).max(self.rests_until)
        } else if self.last() == Some(place.number) || self.to_pass > FIRST_PASSED {
            self.stalls_at()
        } else {
            self.supply.due(ahead, now).max(self.rests_until).max(now) + LOOK_AGAIN
        }))
    }

    /// Prepares a question for the fleet, if one is due.
    pub(super) fn consult(&mut self, now: Time) {
        if !self.supply.is_shared() {
            return;
        }
        let now = self.catch_up(now);
        let has_paid = self.paid.is_some_and(|number| self.waiting.contains_key(&number));
        let attempts = if now < self.rests_until { 0 } else { self.len() - u64::from(has_paid) };
        // The ledger must hear of each cost before it grants the next permit.
        let attempts = if self.surcharges == [0; 2] { attempts } else { attempts.min(1) };
        let demand = Demand { attempts, deferred: self.deferred, until: self.patient_until };
        if let Some(asking) = self.supply.question(demand, now) {
            self.to_ask = Some(Box::new(asking));
        }
    }

    pub(super) fn hear(&mut self, answer: Option<&LedgerAnswer>, now: Time) {
        let now = self.catch_up(now);
        self.supply.hear(answer, now);
        self.prompt_first(now);
    }

    /// Has it start by this time or not at all, and says whether it still may.
    pub(super) fn hurry(&self, place: &mut QuotaPlace, start_by: Time, now: Time) -> bool {
        place.patience.start_by = place.patience.start_by.min(start_by);
        self.supply.due(self.ahead_of(place), now) < place.patience.start_by
    }

    pub(super) fn leave(&mut self, place: &QuotaPlace, now: Time) {
        let ends = [self.first(), self.last()].map(|end| end == Some(place.number));
        self.to_drop = self.waiting.remove(&place.number).map(|(waker, _)| waker);
        self.places[place.patience.priority as usize] -= 1;
        self.surcharges[place.patience.priority as usize] -= u64::from(place.patience.cost - 1);
        match ends {
            [true, _] => self.prompt_first(now),
            [false, true] => self
                .to_wake
                .extend(self.waiting.values().next_back().map(|(waker, _)| waker.clone())),
            [false, false] => {}
        }
    }

    /// The next in line gets the turn. If a guard refuses that one too, the line rests, or else a
    /// guard that is shut for a moment would turn them all away.
    pub(super) fn refund(&mut self, receipt: Receipt, now: Time) {
        if now < std::mem::replace(&mut self.refunded, now) + STALLED {
            self.rests_until = self.supply.after_this(now).min(now + LONGEST_REST);
        }
        self.supply.refund(receipt, now);
        self.prompt_first(now);
    }

    /// The attempt must wait at a bulkhead, and pays again when it leaves. Until then it counts
    /// against the `max_wait` of newcomers.
    pub(super) fn defer(&mut self, receipt: Receipt, priority: Priority, now: Time) {
        self.supply.refund(receipt, now);
        let spent_until =
            if self.supply.is_shared() { now } else { self.supply.pace.spent_until() };
        for until in &mut self.promised_until[priority as usize..] {
            *until = spent_until.max(*until).max(now) + self.interval.times(receipt.cost().into());
        }
        self.deferred += 1;
        self.prompt_first(now);
    }

    /// One that was deferred has paid again, or will never start.
    pub(super) fn release(&mut self, priority: Priority, unpaid: u32) {
        self.deferred = self.deferred.saturating_sub(1);
        for until in &mut self.promised_until[priority as usize..] {
            *until = until.before(self.interval.times(unpaid.into()));
        }
    }

    /// Those already in line keep the `max_wait` that they joined with.
    pub(super) fn configure(&mut self, account: &Account, terms: &Terms, now: Time) {
        self.supply.configure(account, terms, now);
        let (interval, lead) = (terms.quota.interval(), terms.quota.lead());
        if (interval, lead) != (self.interval, self.lead) {
            (self.interval, self.lead, self.promised_until) = (interval, lead, [Time::LONG_AGO; 2]);
            self.pretended_until = Time::LONG_AGO;
        }
        self.max_wait = terms.quota.max_wait;
        self.prompt_first(now);
    }

    pub(super) fn prompt_first(&mut self, now: Time) {
        self.prompted = now;
        self.expect_first();
        self.to_wake.extend(self.waiting.values().next().map(|(waker, _)| waker.clone()));
    }

    /// It must start before this, to have a fair chance of ending in time.
    fn deadline(&self, place: &QuotaPlace) -> Time {
        let Patience { start_by, end_by, ignores_max_wait, .. } = place.patience;
        start_by.min(if end_by != Time::NEVER {
            let half = (end_by - place.joined).divided_by(2);
            end_by.before(self.experience.latency.slowest().times(2).min(half))
        } else if ignores_max_wait {
            Time::NEVER
        } else {
            place.joined + self.experience.bearable_wait(self.now)
        })
    }

    fn first(&self) -> Option<u64> {
        self.waiting.keys().next().copied()
    }

    fn last(&self) -> Option<u64> {
        self.waiting.keys().next_back().copied()
    }

    /// At most this many.
    fn ahead_of(&self, place: &QuotaPlace) -> u64 {
        let since_first = place.number.saturating_sub(self.first().unwrap_or(place.number));
        let others = match place.patience.priority {
            Priority::Normal if self.places[1] > 0 => self.places[0],
            _ => self.len(),
        };
        since_first.min(others.saturating_sub(1).max(since_first.min(1)))
    }

    fn stalls_at(&self) -> Time {
        self.supply.next_step(self.now).max(self.prompted).max(self.rests_until) + STALLED
    }

    fn pass_if_stalled(&mut self, number: u64, now: Time) {
        if now < self.stalls_at() || self.first().is_none_or(|first| first >= number) {
            return;
        }
        for _ in 0..self.to_pass {
            let Some(first) = self.waiting.first_entry().filter(|it| *it.key() < number) else {
                break;
            };
            self.to_wake.push(first.remove().0);
        }
        self.to_pass = self.to_pass.saturating_mul(4);
        self.prompt_first(now);
    }
}
