//! A rate limit as calls share it.

use crate::context::Priority;
use crate::guard::entry::Kind;
use crate::guard::observer::Observer;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::RateLimitConfig;
use super::config::Quota;
use super::evicted::Evicted;
use super::line::{Patience, QuotaLine, QuotaPlace, QuotaTurn};
use super::supply::{Asking, Receipt, Terms};
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::sync::{AtomicU64, Mutex, lock};
use crate::base::time::{Nanos, Time};
use crate::guard::entry::Deferred;
use crate::guard::family::{Family, Members};
use crate::guard::ledger::Account;
use crate::guard::membership::Membership;

const REFUSALS_TO_PAUSE: u64 = 3;

/// Of a name and all its keys together.
#[derive(Debug, Default)]
pub(super) struct Counts {
    pub(super) refused: AtomicU64,
    pub(super) pauses: AtomicU64,
    pub(super) observer: Observer,
    evicted: Mutex<Evicted>,
}

#[derive(Debug)]
pub(crate) struct RateLimit {
    pub(super) account: Account,
    pub(super) line: Mutex<QuotaLine>,
    pub(super) counts: Arc<Counts>,
    refusals_in_a_row: AtomicU64,
    pub(super) keys: Family<Self, Terms>,
}

impl RateLimit {
    pub(crate) fn new(name: Name, membership: Arc<Membership>) -> Self {
        let account = Account { name, key: None };
        let terms = Terms { quota: RateLimitConfig::new().quota(), membership };
        Self {
            line: Mutex::new(QuotaLine::new(&account, &terms)),
            account,
            counts: Arc::default(),
            refusals_in_a_row: AtomicU64::new(0),
            keys: Family::new(terms),
        }
    }

    pub(crate) fn name(&self) -> &Name {
        &self.account.name
    }

    /// The limit of one `per` value.
    pub(crate) fn for_key(&self, key: &str) -> Option<Ref<Self>> {
        self.keys.member(
            key,
            |terms| terms.quota.max_keys,
            |key, terms| {
                let spent = lock(&self.counts.evicted).recall(&key);
                let account = Account { name: self.account.name.clone(), key: Some(key) };
                let mut line = QuotaLine::new(&account, terms);
                line.supply.pace.resume(spent.unwrap_or(Time::LONG_AGO));
                let (line, counts) = (Mutex::new(line), Arc::clone(&self.counts));
                Self {
                    account,
                    line,
                    counts,
                    refusals_in_a_row: AtomicU64::new(0),
                    keys: Family::NONE,
                }
            },
        )
    }

    pub(crate) fn configure(&self, config: &RateLimitConfig, now: Time) -> Deferred {
        self.counts.observer.set(config.observe);
        let (quota, mut to_wake) = (config.quota(), Vec::new());
        let edit = |keys: &mut Members<Self, Terms>| {
            keys.shrink_to(quota.max_keys);
            if std::mem::replace(&mut keys.terms.quota, quota).rate != quota.rate {
                // Those debts were counted in the old rate's time.
                *lock(&self.counts.evicted) = Evicted::default();
            }
        };
        self.keys.revise(self, edit, |one, terms| {
            let mut line = lock(&one.line);
            line.configure(&one.account, terms, now);
            to_wake.append(&mut line.to_wake);
        });
        Box::new(|| to_wake.into_iter().for_each(Waker::wake))
    }

    /// Pays for an attempt, if it need not wait and nobody is in line.
    #[inline]
    pub(crate) fn pay_at_once(&self, cost: u32, now: Time) -> Option<Receipt> {
        lock(&self.line).pay_at_once(cost, now)
    }

    #[inline]
    pub(crate) fn only_observes(&self) -> bool {
        self.counts.observer.is_on()
    }

    /// Says whether an attempt that it lets by would have been paid for in time, and counts it if not.
    pub(crate) fn observe(&self, cost: u32, now: Time) -> bool {
        let is_in_time = lock(&self.line).pretend_to_pay(cost, now);
        if !is_in_time {
            self.counts.observer.count(Kind::RateLimit, self.name());
        }
        is_in_time
    }

    /// Notes a refusal for quota, and says whether there have been so many with no success
    /// between that they are no strays.
    pub(crate) fn note_refusal(&self) -> bool {
        self.refusals_in_a_row.fetch_add(1, Relaxed) + 1 >= REFUSALS_TO_PAUSE
    }

    #[inline]
    pub(crate) fn note_success(&self) {
        if self.refusals_in_a_row.load(Relaxed) != 0 {
            self.refusals_in_a_row.store(0, Relaxed);
        }
    }

    /// How long a newcomer would wait, and how long one may.
    pub(crate) fn outlook(&self, priority: Priority, cost: u32, now: Time) -> (Nanos, Nanos) {
        lock(&self.line).outlook(priority, cost, now)
    }

    /// How long until a newcomer is neither held nor refused.
    pub(crate) fn admits_in(&self, priority: Priority, cost: u32, now: Time) -> Nanos {
        let mut line = lock(&self.line);
        line.outlook(priority, cost, now).0.max(line.promised_for(priority, now))
    }

    pub(crate) fn is_paused(&self, now: Time) -> bool {
        lock(&self.line).supply.paused_for(now) > Nanos::ZERO
    }

    pub(crate) fn has_rate(&self) -> bool {
        self.quota().rate.is_some()
    }

    pub(crate) fn is_for_the_fleet(&self) -> bool {
        self.quota().fleet
    }

    pub(super) fn quota(&self) -> Quota {
        self.keys.terms(|terms| terms.quota).unwrap_or_else(|| RateLimitConfig::new().quota())
    }
}

impl Drop for RateLimit {
    fn drop(&mut self) {
        if let Some(key) = &self.account.key {
            let spent_until = lock(&self.line).supply.pace.spent_until();
            lock(&self.counts.evicted).remember(key, spent_until, Time::now());
        }
    }
}

/// What may lead to a question for the fleet, whose answer needs a reference to come back to.
impl Ref<RateLimit> {
    /// The attempt was paid for, but will not be made.
    pub(crate) fn refund(&self, receipt: Receipt, now: Time) {
        self.edit(now, |line| line.refund(receipt, now));
    }

    /// The attempt was paid for, but must first wait at a bulkhead.
    pub(crate) fn defer(&self, receipt: Receipt, priority: Priority, now: Time) -> Promise {
        self.edit(now, |line| line.defer(receipt, priority, now));
        Promise { limit: self.clone(), priority, unpaid: receipt.cost() }
    }

    /// An attempt that paid for one number of permits has used another.
    pub(crate) fn correct(&self, paid: u32, used: u32, now: Time) {
        if self.only_observes() {
            return lock(&self.line).pretend_to_correct(paid, used);
        }
        self.edit(now, |line| line.correct(paid, used, now));
    }

    /// Holds every caller back. To lengthen a pause is not to start another.
    pub(crate) fn pause(&self, wait: Nanos, now: Time) {
        let starts = self.edit(now, |line| {
            line.prompt_first(now);
            line.supply.pause(now + wait, line.len(), now)
        });
        if starts {
            self.report_pause(wait);
        }
    }

    fn edit<R>(&self, now: Time, edit: impl FnOnce(&mut QuotaLine) -> R) -> R {
        let mut line = lock(&self.line);
        let result = edit(&mut line);
        line.consult(now);
        let (to_wake, to_drop) = (std::mem::take(&mut line.to_wake), line.to_drop.take());
        let to_ask = line.to_ask.take();
        drop(line);
        drop(to_drop);
        if let Some(asking) = to_ask {
            self.ask(*asking);
        }
        to_wake.into_iter().for_each(Waker::wake);
        result
    }

    fn ask(&self, (question, membership): Asking) {
        let limit = self.clone();
        membership.ask(question, move |answer| {
            let now = Time::now();
            limit.edit(now, |line| line.hear(answer.as_ref(), now));
        });
    }
}

/// The quota that an attempt at a bulkhead will need. Dropping this frees it for others.
pub(crate) struct Promise {
    limit: Ref<RateLimit>,
    priority: Priority,
    unpaid: u32,
}

impl Promise {
    /// The attempt has paid.
    pub(crate) fn keep(mut self) {
        self.unpaid = 0;
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        lock(&self.limit.line).release(self.priority, self.unpaid);
    }
}

/// A place in line, which is given up when this is dropped.
pub(crate) struct QuotaWaiter {
    limit: Ref<RateLimit>,
    place: QuotaPlace,
}

impl QuotaWaiter {
    /// `None` if its turn would come too late.
    pub(crate) fn join(
        limit: &Ref<RateLimit>,
        patience: Patience,
        waker: &Waker,
        now: Time,
    ) -> Option<Self> {
        let waker = waker.clone();
        let place = limit.edit(now, |line| line.join(patience, waker, now))?;
        Some(Self { limit: limit.clone(), place })
    }

    pub(crate) fn poll(&self, waker: &Waker, now: Time) -> QuotaTurn {
        let waker = waker.clone();
        self.limit.edit(now, |line| line.poll(&self.place, waker, now))
    }

    /// For the attempt that it has paid for.
    pub(crate) fn into_stopwatch(self, now: Time) -> Stopwatch {
        let waited = now - self.place.joined;
        Stopwatch { limit: self.limit.clone(), waited, began: now, was_dropped: false }
    }

    /// Has it start by this time or not at all, and says whether it still may.
    pub(crate) fn hurry(&mut self, start_by: Time, now: Time) -> bool {
        lock(&self.limit.line).hurry(&mut self.place, start_by, now)
    }
}

impl Drop for QuotaWaiter {
    fn drop(&mut self) {
        let now = Time::now();
        self.limit.edit(now, |line| line.leave(&self.place, now));
    }
}

/// Times an attempt that has waited, and tells the line when it is dropped.
pub(crate) struct Stopwatch {
    limit: Ref<RateLimit>,
    waited: Nanos,
    began: Time,
    /// The caller left before the attempt ended.
    pub(crate) was_dropped: bool,
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let now = Time::now();
        lock(&self.limit.line).experience.note(
            self.waited,
            now - self.began,
            self.was_dropped,
            now,
        );
    }
}
