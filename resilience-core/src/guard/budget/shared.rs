//! A named retry budget: its bucket, its refusals, and one more of each `per` key.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::BudgetConfig;
use super::bucket::Bucket;
use super::config::Income;
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::sync::{Mutex, lock};
use crate::base::time::{Nanos, Time};
use crate::guard::family::Family;
use crate::guard::line::Line;

const WARNING_INTERVAL: Nanos = Nanos::from_millis(60_000);

/// Shared with the budgets of the keys, so that many keys make one warning.
#[derive(Debug, Default)]
struct Refusals {
    count: u64,
    warned: Option<Time>,
}

#[derive(Debug)]
pub(crate) struct Budget {
    pub(crate) name: Name,
    pub(super) bucket: Bucket,
    /// A retry at a server that says that it is overloaded needs one of these as well.
    overload: Bucket,
    refusals: Arc<Mutex<Refusals>>,
    pub(super) line: Mutex<Line<()>>,
    pub(super) has_waiters: AtomicBool,
    fleet_size: AtomicU32,
    keys: Family<Self, BudgetConfig>,
}

impl Budget {
    pub(crate) fn new(name: Name) -> Self {
        let config = BudgetConfig::new();
        let income = config.share_of(1);
        Self { keys: Family::new(config), ..Self::keyless(name, income, Arc::default()) }
    }

    fn keyless(name: Name, income: Income, refusals: Arc<Mutex<Refusals>>) -> Self {
        Self {
            name,
            bucket: Bucket::new(income),
            overload: Bucket::new(income.under_overload()),
            refusals,
            line: Mutex::default(),
            has_waiters: AtomicBool::new(false),
            fleet_size: AtomicU32::new(1),
            keys: Family::NONE,
        }
    }

    pub(crate) fn for_key(&self, key: &str, max_keys: u32) -> Option<Ref<Self>> {
        self.keys.member(
            key,
            |_| max_keys,
            |_, config| {
                Self::keyless(self.name.clone(), self.share_of(config), Arc::clone(&self.refusals))
            },
        )
    }

    pub(super) fn share_of(&self, config: &BudgetConfig) -> Income {
        config.share_of(self.fleet_size.load(Relaxed))
    }

    pub(crate) fn configure(&self, config: &BudgetConfig, fleet_size: u32, now: Time) {
        self.fleet_size.store(fleet_size, Relaxed);
        let income = self.share_of(config);
        self.keys.revise(
            self,
            |keys| keys.terms = config.clone(),
            |budget, _| {
                budget.bucket.configure(income, now);
                budget.overload.configure(income.under_overload(), now);
            },
        );
    }

    #[cfg(feature = "fleet")]
    pub(crate) fn follow_fleet(&self, size: u32, now: Time) {
        let config = self.config();
        if self.fleet_size.swap(size, Relaxed) != size && config.is_for_the_fleet() {
            self.configure(&config, size, now);
        }
    }

    /// Credits a success.
    #[inline]
    pub(crate) fn earn(&self) {
        self.overload.earn();
        if self.bucket.earn() && self.has_waiters.load(SeqCst) {
            self.serve_waiters();
        }
    }

    #[cold]
    fn serve_waiters(&self) {
        self.with_line(Time::now(), |_| {});
    }

    /// Takes the token for an extra attempt, if the line leaves one.
    pub(crate) fn take(&self, now: Time) -> bool {
        if self.has_waiters.load(SeqCst) {
            self.with_line(now, |_| {});
        }
        self.bucket.take(now)
    }

    /// The same, at a server that has said that it is overloaded.
    pub(crate) fn take_under_overload(&self, now: Time) -> bool {
        if !self.overload.take(now) {
            return false;
        }
        let is_paid = self.take(now);
        if !is_paid {
            self.overload.refund();
        }
        is_paid
    }

    /// Counts a refused retry, and says whether a warning is due.
    pub(super) fn refuse(&self, now: Time) -> bool {
        let mut refusals = lock(&self.refusals);
        refusals.count += 1;
        let due = refusals.warned.is_none_or(|last| last + WARNING_INTERVAL <= now);
        if due {
            refusals.warned = Some(now);
        }
        due
    }

    pub(super) fn refused(&self) -> u64 {
        lock(&self.refusals).count
    }

    pub(super) fn config(&self) -> BudgetConfig {
        self.keys.terms(Clone::clone).unwrap_or_default()
    }
}
