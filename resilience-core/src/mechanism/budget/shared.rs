//! A named retry budget: its bucket, its refusals, and one more of each `per` key.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::BudgetConfig;
use super::bucket::Bucket;
use crate::base::check::Check;
use crate::base::name::Name;
use crate::base::per_key::PerKey;
use crate::base::shared::Ref;
use crate::base::sync::{Mutex, lock};
use crate::base::time::{Nanos, Time};
use crate::mechanism::line::Line;
use crate::mechanism::membership::{self, Membership};
use crate::mechanism::{Configurable, Deferred, Kind};
use crate::registry::{Named, Registry};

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
    /// `None` in the budget of a key.
    keys: Option<Box<Mutex<PerKey<Budget, BudgetConfig>>>>,
}

impl Budget {
    pub(crate) fn new(name: Name) -> Self {
        let config = BudgetConfig::new();
        let keys = Some(Box::new(Mutex::new(PerKey::new(config.clone()))));
        Self { keys, ..Self::keyless(name, &config, Arc::default()) }
    }

    fn keyless(name: Name, config: &BudgetConfig, refusals: Arc<Mutex<Refusals>>) -> Self {
        Self {
            name,
            bucket: Bucket::new(config),
            overload: Bucket::new(&config.under_overload()),
            refusals,
            line: Mutex::default(),
            has_waiters: AtomicBool::new(false),
            fleet_size: AtomicU32::new(1),
            keys: None,
        }
    }

    pub(crate) fn for_key(&self, key: &str, max_keys: u32) -> Option<Ref<Self>> {
        Some(lock(self.keys.as_ref()?).get(key, max_keys, |_, config| {
            Self::keyless(self.name.clone(), &self.share_of(config), Arc::clone(&self.refusals))
        }))
    }

    pub(super) fn share_of(&self, config: &BudgetConfig) -> BudgetConfig {
        config.share_of(self.fleet_size.load(Relaxed))
    }

    fn apply(&self, config: BudgetConfig, now: Time) {
        let share = self.share_of(&config);
        let configure = |budget: &Self| {
            budget.bucket.configure(&share, now);
            budget.overload.configure(&share.under_overload(), now);
        };
        configure(self);
        if let Some(mut keys) = self.keys.as_deref().map(lock) {
            keys.values().for_each(|budget| configure(&budget));
            keys.template = config;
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
        self.keys.as_deref().map(|keys| lock(keys).template.clone()).unwrap_or_default()
    }
}

impl Named for Budget {
    fn named(name: Name, _: &Registry) -> Self {
        Self::new(name)
    }
}

impl Configurable for Budget {
    const KIND: Kind = Kind { noun: "budget", section: "budgets" };
    type Config = BudgetConfig;

    fn check(config: &BudgetConfig) -> Check {
        config.check()
    }

    fn warning(config: &BudgetConfig) -> Option<String> {
        let never_refills = (config.ratio == 0.0 && config.per_second == 0.0).then(|| {
            "with `ratio` and `per_second` both zero it never refills; raise one of them".to_owned()
        });
        never_refills.or_else(|| membership::warning(config.fleet))
    }

    fn configure(&self, config: &BudgetConfig, registry: &Registry, now: Time) -> Option<Deferred> {
        self.fleet_size.store(registry.part::<Membership>().size(), Relaxed);
        self.apply(config.clone(), now);
        None
    }

    #[cfg(feature = "fleet")]
    fn follow_fleet(&self, membership: &Membership, now: Time) -> Option<Deferred> {
        let (config, size) = (self.config(), membership.size());
        if self.fleet_size.swap(size, Relaxed) != size && config.fleet {
            self.apply(config, now);
        }
        None
    }
}
