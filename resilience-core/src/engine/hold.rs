//! An attempt that a limit has no room for yet is held, and not refused. Its timeout has not begun.

use std::task::Context;

use super::admission::Hold;
use super::call::{Call, HoldsPlan, Phase};
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::transient::Outcome;
use crate::mechanism::breaker::Waiter;
use crate::mechanism::gate::Ending;
use crate::outcome::error::Refusal;

/// A hold ends this long before a deadline, so that the call can still give its own error.
const TIME_TO_ANSWER: Nanos = Nanos::from_millis(5);

impl<P: HoldsPlan> Call<P> {
    #[inline]
    pub(super) fn hold_or_refuse(
        &mut self,
        refusal: Refusal,
        clock: &mut Clock,
    ) -> Result<(), Hold> {
        if refusal.gate() == Refusal::Breaker && self.join_breakers_line(refusal, clock.now()) {
            return Ok(());
        }
        self.refused(refusal, clock)
    }

    fn join_breakers_line(&mut self, refusal: Refusal, now: Time) -> bool {
        if self.route().is_some()
            && !(refusal == Refusal::Limited && self.enter_by_a_limited_endpoint())
        {
            return false;
        }
        let Some(breaker) = self.plan.options.breaker.get().filter(|it| it.has_a_line(now)) else {
            return false;
        };
        let (settings, deadline) = (self.plan.settings(), self.end_of_hold());
        let left = settings.retries().saturating_sub(self.progress().retries);
        let Some(waiter) = Waiter::join(breaker, settings.timeout, left, deadline, now) else {
            return false;
        };
        self.rare().held = Some(waiter);
        true
    }

    fn end_of_hold(&self) -> Time {
        self.deadline.min(self.end_of_patience()).before(TIME_TO_ANSWER)
    }

    pub(super) fn is_held(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.held.is_some())
            || self.attempt.passes.is_held_by_bulkhead()
    }

    pub(super) fn sit_out_hold(
        &mut self,
        clock: &mut Clock,
        cx: &mut Context<'_>,
    ) -> Result<(), Hold> {
        self.attempt.timer.clear();
        match self.poll_hold_once(clock.now(), cx) {
            Ok(None) => self.give_back_outdated_passes(clock.now()),
            Ok(Some(alarm)) => return Err(Hold::Token(alarm)),
            Err(refusal) => return self.refused(refusal, clock),
        }
        self.pay_and_admit(clock, cx)?;
        if self.phase == Phase::Running {
            self.note_if_starved(clock.now());
        }
        Ok(())
    }

    /// After a wait with passes in hand. Without them, the attempt asks the gates again.
    pub(super) fn give_back_outdated_passes(&mut self, now: Time) {
        if self.attempt.passes.is_outdated(&self.plan.options, now) {
            self.attempt.settle(&self.plan, Ending::of(Outcome::Ignore));
        }
    }

    /// While it is held, gives the time to ask again if it is not woken before.
    fn poll_hold_once(&mut self, now: Time, cx: &mut Context<'_>) -> Result<Option<Time>, Refusal> {
        let Some(mut waiter) = self.rare().held.take() else {
            let needs =
                self.plan.options.bulkhead.get().and_then(|bulkhead| bulkhead.max_latency());
            let latest = self.end_of_hold().before(needs.unwrap_or_default());
            let alarm = self.attempt.passes.poll_turn(&self.plan.options, cx.waker(), now)?;
            return if alarm.is_some() && now >= latest {
                Err(Refusal::Bulkhead)
            } else {
                Ok(alarm.map(|alarm| alarm.min(latest)))
            };
        };
        match waiter.poll(cx.waker(), now)? {
            Ok(ticket) => self.attempt.passes.take_ticket(ticket),
            Err(alarm) => {
                self.rare().held = Some(waiter);
                return Ok(Some(alarm));
            }
        }
        Ok(None)
    }
}
