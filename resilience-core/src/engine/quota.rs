//! What a call with a rate limit does differently: it pays before the gates, and passes on a
//! server's refusal for quota to the other callers.

use std::task::Context;

use super::admission::Hold;
use super::call::{Call, HoldsPlan, Phase};
use super::gates;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::transient::{Outcome, Verdict};
use crate::context;
use crate::mechanism::gate::Ending;
use crate::mechanism::rate_limit::{Patience, Receipt, Stopwatch, Turn, Waiter};
use crate::outcome::error::Refusal;
use crate::registry::Registry;

/// A call that is stopped still makes its first attempt, if its turn comes within this.
const LAST_CHANCE: Nanos = Nanos::from_millis(250);

/// How far an attempt has come that could not pay at once.
#[derive(Default)]
pub(super) enum Paying {
    #[default]
    Nothing,
    InLine(Waiter),
    Running(Stopwatch),
}

impl<P: HoldsPlan> Call<P> {
    /// Takes the attempt through the gates once it has paid. One that does not start gets a refund.
    #[inline(never)]
    pub(super) fn admit_with_quota(
        &mut self,
        clock: &mut Clock,
        cx: &mut Context<'_>,
    ) -> Result<(), Hold> {
        let now = clock.now();
        let Some(limit) = self.plan.options.rate_limit.get() else { return self.admit(clock) };
        let is_waiting = self.is_in_line();
        let paid = if is_waiting { None } else { limit.pay_at_once(now) };
        let receipt = match paid {
            Some(receipt) => receipt,
            None => {
                // There is no use in waiting to be refused. Another endpoint may be open, though.
                let may_be_shut =
                    !is_waiting && self.route().is_none() && !self.attempt.passes.has_any();
                match may_be_shut
                    .then(|| gates::bar_retries(&self.plan.options, false, now))
                    .flatten()
                {
                    Some((refusal, _)) => return self.refused(refusal, clock),
                    None => self.wait_for_quota(now, cx)?,
                }
            }
        };
        if paid.is_none() {
            self.give_back_outdated_passes(now);
        }
        let admitted = self.admit(clock);
        let Some(limit) = self.plan.options.rate_limit.get() else { return admitted };
        if self.phase != Phase::Running {
            if self.phase == Phase::Queued {
                let promise = limit.defer(receipt, now);
                self.rare().promise = Some(promise);
            } else {
                limit.refund(receipt, now);
            }
            self.rare().paying = Paying::Nothing;
        } else if paid.is_none() {
            if let Paying::InLine(waiter) = std::mem::take(&mut self.rare().paying) {
                self.rare().paying = Paying::Running(waiter.into_stopwatch(now));
            }
            self.note_if_starved(now);
        }
        admitted
    }

    /// The call is being dropped.
    pub(super) fn tell_line_of_drop(&mut self) {
        if let Some(Paying::Running(watch)) = self.rare.as_mut().map(|rare| &mut rare.paying) {
            watch.was_dropped = true;
        }
    }

    pub(super) fn is_in_line(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| matches!(rare.paying, Paying::InLine(_)))
    }

    fn wait_for_quota(&mut self, now: Time, cx: &mut Context<'_>) -> Result<Receipt, Hold> {
        let is_queued = self.phase == Phase::Queued;
        let mut waiter = match std::mem::take(&mut self.rare().paying) {
            Paying::InLine(waiter) => Some(waiter),
            Paying::Nothing | Paying::Running(_) => {
                let patience = Patience {
                    start_by: self.end_of_patience(),
                    end_by: if is_queued { self.attempt.deadline } else { self.deadline }
                        .min(context::deadline()),
                    is_back: self.attempt.passes.has_any(),
                    ignores_max_wait: self.plan.settings().unlimited(),
                };
                let limit = self.plan.options.rate_limit.get();
                limit.and_then(|limit| Waiter::join(limit, patience, cx.waker(), now))
            }
        };
        let is_near = |waiter: &mut Waiter| waiter.hurry(now + LAST_CHANCE, now);
        let is_retry = self.admitted && !(is_queued && self.attempt.number == 1);
        if self.is_stopped() && (is_retry || !waiter.as_mut().is_some_and(is_near)) {
            return Err(self.stop_waiting());
        }
        // The time to ask again may have moved.
        self.attempt.timer.clear();
        let outcome = match waiter.as_ref().map(|waiter| waiter.poll(cx.waker(), now)) {
            Some(Turn::Paid(receipt)) => Ok(receipt),
            Some(Turn::Wait(until)) => Err(Hold::Token(until)),
            Some(Turn::TooLate) | None => {
                self.plan.options.rate_limit.get().inspect(|limit| limit.count_refusal());
                return Err(Refusal::RateLimit.into());
            }
        };
        self.rare().paying = waiter.map_or(Paying::Nothing, Paying::InLine);
        outcome
    }

    /// A call that ends may still run a fallback, which must not hold up any line.
    #[inline]
    pub(super) fn leave_line(&mut self) {
        if let Some(rare) = &mut self.rare {
            (rare.paying, rare.promise, rare.held, rare.owed) = (Paying::Nothing, None, None, None);
        }
    }

    /// An attempt that leaves a gate's queue pays then, or all of the queue could start at once.
    pub(super) fn pay_after_queue(&mut self, now: Time, cx: &mut Context<'_>) -> Result<(), Hold> {
        if self.plan.options.rate_limit.get().is_none() {
            return Ok(());
        }
        self.wait_for_quota(now, cx)?;
        if let Some(promise) = self.rare().promise.take() {
            promise.keep();
        }
        self.rare().paying = Paying::Nothing;
        Ok(())
    }

    /// An attempt whose turn at a gate comes during a pause goes back to wait for quota.
    pub(super) fn returns_to_line(&mut self, now: Time) -> bool {
        if !self.plan.options.rate_limit.get().is_some_and(|limit| limit.is_paused(now)) {
            return false;
        }
        self.end_attempt();
        self.leave_line();
        self.attempt.settle(&self.plan, Ending::of(Outcome::Ignore));
        self.rare().is_counted = true;
        self.phase = Phase::Admitting;
        true
    }

    /// Says whether this is a refusal for quota with a hint. One may be a stray, so it pauses the
    /// other callers only if it says that the quota is used up, or follows others.
    pub(super) fn pause_for_quota(&mut self, verdict: &Verdict, now: Time) -> bool {
        let Some(limit) = self.plan.options.rate_limit.get().filter(|_| verdict.over_quota) else {
            return false;
        };
        self.notes.take_back();
        // With a hint of zero, only a breaker can hold the callers back.
        let hint = verdict.retry_after.map(Nanos::of).max(self.notes.hint);
        let Some(hint) = hint.filter(|hint| *hint > Nanos::ZERO) else { return false };
        let wait = hint.min(self.plan.settings().max_retry_after());
        let is_no_stray = limit.note_refusal() || verdict.exhausted;
        if is_no_stray && wait > Nanos::ZERO && !Registry::current().skips_delays() {
            limit.pause(wait, now);
        }
        true
    }
}
