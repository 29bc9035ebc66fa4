//! What a call does when its budget is empty: it waits in line for a token.
//!
//! A call with a number of retries may wait in vain, so its driver keeps the error until that is
//! known. An unlimited one goes on to its next attempt, and waits before that is admitted.

use std::task::{Context, Waker};

use super::admission::Hold;
use super::call::{Call, HoldsPlan, Phase};
use super::decision::{Debt, Wait};
use super::judgement::Next;
use crate::base::time::Time;
use crate::mechanism::budget::TokenWait;
use crate::mechanism::line::Turn;
use crate::outcome::event::GiveUpReason;

/// A retry that has yet to be paid for.
pub(super) struct Owed {
    token: TokenWait,
    wait: Wait,
    failed_at: Time,
    label: &'static str,
}

impl<P: HoldsPlan> Call<P> {
    pub(super) fn owe(
        &mut self,
        wait: Wait,
        debt: Debt,
        now: Time,
        deadline: Time,
        label: &'static str,
    ) -> Next {
        let (Some(budget), unlimited) = (self.plan.budget(), self.plan.settings().unlimited())
        else {
            return self.retry(wait, now, label);
        };
        let until = match deadline {
            // The retry must be left time to end in.
            _ if !unlimited => now + debt.patience.min((deadline - now).divided_by(2)),
            Time::NEVER => Time::NEVER,
            _ => now + debt.expected,
        };
        if unlimited {
            budget.report_refusal(now);
        }
        let token = TokenWait::new(budget, debt.expected, until, now);
        self.rare().owed = Some(Owed { token, wait, failed_at: now, label });
        self.phase = Phase::Waiting;
        if unlimited { self.retry(wait, now, label) } else { Next::Wait }
    }

    /// What follows [`Next::Wait`], or else the time to ask again if it is not woken before.
    pub(super) fn ask_for_token(&mut self, waker: &Waker) -> Result<Next, Time> {
        let Some(mut owed) = self.rare().owed.take() else { return Ok(Next::Return) };
        let reason = match owed.token.poll(waker, Time::now()) {
            _ if self.is_stopped() => GiveUpReason::Stopped,
            Turn::Served(()) => return Ok(self.retry(owed.wait, owed.failed_at, owed.label)),
            Turn::Refused => GiveUpReason::BudgetExhausted,
            Turn::Wait(alarm) => {
                self.rare().owed = Some(owed);
                return Err(alarm);
            }
        };
        Ok(self.give_up(reason, owed.label))
    }

    /// What follows [`Next::Wait`] for a driver that cannot keep the failure.
    pub fn do_without_token(&mut self) -> Next {
        let label = self.rare().owed.take().map_or("", |owed| owed.label);
        self.give_up(GiveUpReason::BudgetExhausted, label)
    }

    /// Pays what an unlimited call owes, or else holds it up.
    pub(super) fn pay_token(&mut self, now: Time, cx: &mut Context<'_>) -> Result<(), Hold> {
        let Some(mut owed) = self.rare().owed.take() else { return Ok(()) };
        self.attempt.timer.clear();
        match owed.token.poll(cx.waker(), now) {
            Turn::Served(()) => {}
            Turn::Refused => owed.token.borrow(now),
            Turn::Wait(alarm) => {
                self.rare().owed = Some(owed);
                return Err(Hold::Token(alarm));
            }
        }
        Ok(())
    }
}
