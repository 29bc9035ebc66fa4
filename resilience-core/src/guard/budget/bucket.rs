//! The token bucket that pays for extra attempts: retries, failovers and hedges.
//!
//! Tokens are whole billionths, so sums are exact. A success adds to them without the
//! lock, and a full bucket is not written at all. Time is paid in only when tokens are
//! asked for: additions under a cap give the same total in any order.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::sync::{AtomicU64, Mutex, lock};
use crate::base::time::{Nanos, Time};
use crate::guard::budget::Income;

const TOKEN: u64 = 1_000_000_000;
const NANOS_PER_SECOND: u128 = 1_000_000_000;

fn billionths(tokens: f64) -> u64 {
    (tokens * TOKEN as f64).round() as u64
}

#[derive(Debug)]
struct Refill {
    per_second: u64,
    paid_until: Option<Time>,
    /// What is earned but short of a billionth, in billionths of one.
    remainder: u128,
    /// Taken before it was earned.
    debt: u64,
}

#[derive(Debug)]
pub(crate) struct Bucket {
    level: AtomicU64,
    capacity: AtomicU64,
    per_success: AtomicU64,
    refill: Mutex<Refill>,
}

impl Bucket {
    pub(crate) fn new(income: Income) -> Self {
        let capacity = u64::from(income.burst) * TOKEN;
        Self {
            level: AtomicU64::new(capacity),
            capacity: AtomicU64::new(capacity),
            per_success: AtomicU64::new(billionths(income.ratio)),
            refill: Mutex::new(Refill {
                per_second: billionths(income.per_second),
                paid_until: None,
                remainder: 0,
                debt: 0,
            }),
        }
    }

    /// The same, but not full.
    pub(crate) fn holding(self, tokens: u32) -> Self {
        self.level.fetch_min(u64::from(tokens) * TOKEN, AcqRel);
        self
    }

    /// Credits a success, and says whether the bucket had room for that.
    #[inline]
    pub(crate) fn earn(&self) -> bool {
        self.level.load(Acquire) < self.capacity.load(Acquire)
            && self.add(self.per_success.load(Acquire))
    }

    /// Takes back a token that was not used.
    pub(crate) fn refund(&self) {
        self.add(TOKEN);
    }

    /// A bucket that is full is left unwritten.
    fn add(&self, amount: u64) -> bool {
        let fill = |level: u64| {
            let capacity = self.capacity.load(Acquire);
            (level < capacity).then(|| level.saturating_add(amount).min(capacity))
        };
        self.level.fetch_update(AcqRel, Acquire, fill).is_ok()
    }

    /// Takes one token, if there is one.
    pub(crate) fn take(&self, now: Time) -> bool {
        let mut refill = lock(&self.refill);
        self.catch_up(&mut refill, now);
        let take = |level: u64| level.checked_sub(TOKEN);
        self.level.fetch_update(AcqRel, Acquire, take).is_ok()
    }

    /// Takes one token, from what is earned next if need be.
    pub(crate) fn borrow(&self, now: Time) {
        let mut refill = lock(&self.refill);
        self.catch_up(&mut refill, now);
        refill.debt = refill.debt.saturating_add(TOKEN);
        self.catch_up(&mut refill, now);
    }

    /// The tokens there are, and how long time alone needs to make that `wanted` whole ones.
    pub(crate) fn balance(&self, wanted: u64, now: Time) -> (f64, Nanos) {
        let mut refill = lock(&self.refill);
        self.catch_up(&mut refill, now);
        let level = self.level.load(Acquire);
        let needed = wanted.saturating_mul(TOKEN).saturating_add(refill.debt);
        let wait = match (needed.saturating_sub(level), refill.per_second) {
            (0, _) => Nanos::ZERO,
            (_, 0) => Nanos::MAX,
            (short, rate) => {
                let nanos = (u128::from(short) * NANOS_PER_SECOND).div_ceil(rate.into());
                Nanos::new(u64::try_from(nanos).unwrap_or(u64::MAX))
            }
        };
        (level as f64 / TOKEN as f64, wait)
    }

    /// Keeps the tokens there are, except that a full bucket stays full.
    pub(crate) fn configure(&self, income: Income, now: Time) {
        let mut refill = lock(&self.refill);
        self.catch_up(&mut refill, now);
        refill.per_second = billionths(income.per_second);
        self.per_success.store(billionths(income.ratio), Release);
        let capacity = u64::from(income.burst) * TOKEN;
        let before = self.capacity.swap(capacity, AcqRel);
        let resize =
            |level: u64| Some(if level >= before { capacity } else { level.min(capacity) });
        let _ = self.level.fetch_update(AcqRel, Acquire, resize);
    }

    fn catch_up(&self, refill: &mut Refill, now: Time) {
        // A caller that was slow to get the lock brings a time that is already paid for.
        let since = refill.paid_until.unwrap_or(now);
        refill.paid_until = Some(since.max(now));
        let earned = u128::from((now - since).nanos()) * u128::from(refill.per_second);
        let earned = earned + refill.remainder;
        refill.remainder = earned % NANOS_PER_SECOND;
        let earned = u64::try_from(earned / NANOS_PER_SECOND).unwrap_or(u64::MAX);
        self.add(earned.saturating_sub(refill.debt));
        refill.debt = refill.debt.saturating_sub(earned);
        if refill.debt > 0 {
            let pay = |level: u64| Some(level.saturating_sub(refill.debt));
            let before = self.level.fetch_update(AcqRel, Acquire, pay).unwrap_or(0);
            refill.debt = refill.debt.saturating_sub(before);
        }
        // A success that raced with a smaller `burst` may have filled to the old one.
        self.level.fetch_min(self.capacity.load(Acquire), AcqRel);
    }
}
