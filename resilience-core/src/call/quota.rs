//! A call's wait for a rate limit, and what it tells the limit afterwards.

use std::task::Waker;

use super::halt::Hold;
use crate::base::shared::Ref;
use crate::base::time::{Nanos, Time};
use crate::classify::verdict::Verdict;
use crate::guard::rate_limit::{
    Patience, Promise, QuotaTurn, QuotaWaiter, RateLimit, Receipt, Stopwatch,
};
use crate::registry::function::Plan;
use crate::report::environment::Environment;
use crate::report::error::Refusal;

/// A call that is stopped still makes its first attempt, if its turn comes within this.
const LAST_CHANCE: Nanos = Nanos::from_millis(250);

/// How far an attempt has come that could not pay at once. Dropping it leaves the line.
#[derive(Default)]
pub(super) struct QuotaWait {
    waiter: Option<QuotaWaiter>,
    /// While the attempt is in a bulkhead's queue.
    promise: Option<Promise>,
    /// While it runs, after a wait.
    stopwatch: Option<Stopwatch>,
}

impl QuotaWait {
    pub(super) fn is_in_line(&self) -> bool {
        self.waiter.is_some()
    }

    /// Takes a place, unless it has one or its turn would come too late.
    pub(super) fn join(
        &mut self,
        limit: &Ref<RateLimit>,
        patience: Patience,
        waker: &Waker,
        now: Time,
    ) {
        if self.waiter.is_none() {
            self.waiter = QuotaWaiter::join(limit, patience, waker, now);
        }
    }

    /// For a call that is stopping: has it start very soon or not at all, and says whether it still may.
    pub(super) fn hurry(&mut self, now: Time) -> bool {
        self.waiter.as_mut().is_some_and(|waiter| waiter.hurry(now + LAST_CHANCE, now))
    }

    pub(super) fn poll(&mut self, waker: &Waker, now: Time) -> Result<Receipt, Hold> {
        match self.waiter.as_ref().map(|waiter| waiter.poll(waker, now)) {
            Some(QuotaTurn::Paid(receipt)) => Ok(receipt),
            Some(QuotaTurn::Wait(alarm)) => Err(Hold::InLine(alarm)),
            Some(QuotaTurn::TooLate) | None => {
                self.waiter = None;
                Err(Refusal::RateLimit.into())
            }
        }
    }

    /// The attempt has paid, and its body starts.
    pub(super) fn start(&mut self, now: Time) {
        self.stopwatch = self.waiter.take().map(|waiter| waiter.into_stopwatch(now));
    }

    /// The attempt has paid, but must first wait in a queue, or else with no `promise` will not start now.
    pub(super) fn put_off(&mut self, promise: Option<Promise>) {
        (self.promise, self.waiter) = (promise, None);
    }

    /// The attempt has paid again as it leaves the queue.
    pub(super) fn leave_queue(&mut self) {
        if let Some(promise) = self.promise.take() {
            promise.keep();
        }
        self.waiter = None;
    }

    /// The call is being dropped.
    pub(super) fn note_drop(&mut self) {
        if let Some(stopwatch) = &mut self.stopwatch {
            stopwatch.was_dropped = true;
        }
    }
}

/// Says whether this is a refusal for quota with a hint, the error's or the `body`'s. One may be a stray,
/// so it pauses the other callers only if it says that the quota is used up, or follows others.
pub(super) fn pause_for(plan: &Plan, verdict: &Verdict, body: Option<Nanos>, now: Time) -> bool {
    let Some(limit) = plan.options.rate_limit.as_ref().filter(|_| verdict.over_quota) else {
        return false;
    };
    // With a hint of zero, only a breaker can hold the callers back.
    let hint = verdict.retry_after.map(Nanos::of).max(body);
    let Some(hint) = hint.filter(|hint| *hint > Nanos::ZERO) else { return false };
    let wait = hint.min(plan.settings().max_retry_after());
    let is_no_stray = limit.note_refusal() || verdict.exhausted;
    if is_no_stray && wait > Nanos::ZERO && !Environment::current().skips_delays() {
        limit.pause(wait, now);
    }
    true
}
