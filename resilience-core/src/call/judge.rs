//! What follows a failed attempt: the guards hear of it, and the call retries, waits for a token or gives up.

use std::task::Waker;

use super::attempt::Attempt;
use super::decide::{Debt, Facts, Price, Wait, decide, rule_out};
use super::halt::{ByNumber, Failed, Halt, Hold, Next, Schedule};
use super::state::{Call, Owed, Phase};
use crate::base::time::{Nanos, Time};
use crate::classify::verdict::{Class, Outcome, Verdict};
use crate::context::effects::{Effect, Proof};
use crate::guard::budget::TokenWait;
use crate::guard::line::Turn;
use crate::registry::resolved::Resolved;
use crate::report::advice::Advice;
use crate::report::counters::Counter;
use crate::report::environment::{Environment, report, report_give_up};
use crate::report::error::{Ended, Error, Expiry, LastFailure, Refusal};
use crate::report::event::{Event, GiveUpReason, StopsCaller};
use crate::report::hooks::Retry;
use crate::report::trouble::LatestGiveUp;

/// Runs `judge` with a schedule that no longer depends on the error's type.
#[inline]
fn with_error<E>(
    schedule: Schedule<'_, E>,
    error: &E,
    judge: impl FnOnce(ByNumber<'_>) -> Next,
) -> Next {
    match schedule {
        Some(schedule) => judge(Some(&mut |retry| schedule(retry, error))),
        None => judge(None),
    }
}

// Each kind of failure.
impl Call {
    /// Judges a failed attempt, and gives the error that stands for it.
    #[inline]
    pub(crate) fn judge<E>(
        &mut self,
        failed: Failed<E>,
        classify: impl FnOnce(&E) -> Verdict,
        convert: impl FnMut(Error) -> E,
        schedule: Schedule<'_, E>,
    ) -> (E, Next) {
        let error = match (failed, self.phase) {
            (Failed::Own(error), _) => error,
            (Failed::Halted(halt), Phase::Running)
            | (Failed::Halted(halt @ (Halt::Expired(_) | Halt::Refused(_))), Phase::Queued) => {
                return self.judge_halt(halt, classify, convert, schedule);
            }
            (Failed::Halted(halt), _) => return self.end_by(halt, convert),
        };
        let verdict = self.rare().verdict.take().unwrap_or_else(|| self.hook(|| classify(&error)));
        let next = with_error(schedule, &error, |schedule| self.judge_error(verdict, schedule));
        (error, next)
    }

    #[inline(never)]
    fn judge_error(&mut self, verdict: Verdict, schedule: ByNumber<'_>) -> Next {
        if verdict.outcome == Outcome::Success && !verdict.transient {
            self.attempt.limits.note_latency(&self.plan, true);
        }
        if verdict.class == Class::Unrecognised && !verdict.transient && !verdict.vouched {
            self.plan.function.note_unrecognised();
        }
        let next = self.judge_verdict(verdict, false, schedule);
        if let Next::Retry(_) | Next::Wait = next {
            let rare = self.rare();
            rare.last_failure = Some(LastFailure::new(verdict.label, None));
            rare.last_was_ours = false;
        }
        next
    }

    /// Keeps the text of an error that is being retried, in case the library ends the call.
    pub fn keep_text(&mut self, text: Option<String>) {
        let rare = self.rare();
        // The text of a timeout adds nothing, and would displace that of a real failure.
        if let (Some(last), false) = (&mut rare.last_failure, rare.last_was_ours) {
            *last = LastFailure::new(last.label, text.as_deref());
        }
    }

    /// Judges an `Ok` that `retry_ok_if` turned down, and says whether to try again.
    pub fn retries_value(&mut self, schedule: ByNumber<'_>) -> bool {
        self.attempt.limits.note_latency(&self.plan, true);
        let verdict = Verdict { vouched: true, ..Verdict::transient("retry_ok_if") };
        let next = self.judge_error(verdict, schedule);
        matches!(if let Next::Wait = next { self.do_without_token() } else { next }, Next::Retry(_))
    }

    /// The library ended an attempt that had been admitted.
    #[cold]
    fn judge_halt<E>(
        &mut self,
        halt: Halt,
        classify: impl FnOnce(&E) -> Verdict,
        mut convert: impl FnMut(Error) -> E,
        schedule: Schedule<'_, E>,
    ) -> (E, Next) {
        let was_running = self.was_running(halt);
        let ours = self.error_for(halt);
        let mut verdict = self.attempt.verdict_on(&self.plan, halt, was_running);
        // The author can speak for a timeout through the error that holds it.
        let is_withheld = matches!(halt, Halt::Expired(Expiry::Attempt | Expiry::Idle))
            && was_running
            && self.lacks_a_word();
        let mut error =
            self.hook(|| convert(Error(Box::new(Ended { is_withheld, ..*ours.0.clone() }))));
        if is_withheld {
            let theirs = self.hook(|| classify(&error));
            verdict.vouched = theirs.vouched && theirs.transient;
            if verdict.vouched {
                error = self.hook(|| convert(ours));
            }
        }
        let judge = |schedule: ByNumber<'_>| self.judge_verdict(verdict, was_running, schedule);
        let next = with_error(schedule, &error, judge);
        if let Next::Retry(_) | Next::Wait = next {
            let rare = self.rare();
            rare.last_failure.get_or_insert_with(|| LastFailure::new(verdict.label, None));
            rare.last_was_ours = true;
        }
        (error, next)
    }

    #[inline]
    fn was_running(&self, halt: Halt) -> bool {
        self.phase == Phase::Running && !halt.is_injected()
    }

    /// Whether nothing but the author's silence keeps this attempt from being repeated.
    fn lacks_a_word(&self) -> bool {
        let Attempt { notes, waits, .. } = &self.attempt;
        notes.effects.of_attempt().max(waits.effect(Proof::None)) == Effect::Unseen
            && self.is_undeclared()
            && self.progress().retries < self.plan.settings().retries()
    }

    /// The library kept an attempt from starting. Inlined so that the error is built where it is
    /// converted, since moving it slows a refusal.
    #[inline(always)]
    fn end_by<E>(&mut self, halt: Halt, convert: impl FnOnce(Error) -> E) -> (E, Next) {
        if self.attempt.limits.breaker.is_some() || self.attempt.limits.bulkhead.is_some() {
            self.attempt.limits.withdraw(&self.plan);
        }
        self.leave_lines();
        halt.report(&self.plan, self.attempt.number);
        let reason = match halt {
            Halt::Stopped => GiveUpReason::Stopped,
            Halt::Refused(refusal @ Refusal::NoEndpoint) => refusal.reason(),
            Halt::Refused(refusal) if !self.plan.settings().unlimited() => refusal.reason(),
            Halt::Refused(_) | Halt::Expired(_) => GiveUpReason::OutOfTime,
        };
        let next = self.give_up(reason, halt.kind().as_str());
        let error = self.error_for(halt);
        if let Some(rare) = &self.rare {
            rare.watch.note(|report| report.retry_after = error.retry_after());
        }
        (self.hook(|| convert(error)), next)
    }

    #[inline(always)]
    fn error_for(&self, halt: Halt) -> Error {
        let was_running = self.was_running(halt);
        Error(Box::new(Ended {
            admits_at: if self.attempt.limits.endpoint.is_none() {
                halt.admits_at(&self.plan, self.cost())
            } else {
                Time::NEVER
            },
            function: self.plan.function.name.clone(),
            limit: halt.limit(&self.plan),
            attempts: self.attempt.number,
            last_failure: self.rare.as_ref().and_then(|rare| rare.last_failure.clone()),
            dependency_hung: self.attempt.limits.hung(was_running) || halt.is_injected(),
            no_effect: !was_running && !self.attempt.may_have_happened(),
            ends_a_write: was_running
                && self.attempt.notes.effects.have_a_lone_write(self.plan.settings().idempotent),
            is_withheld: false,
        }))
    }
}

// The decision, and what follows it.
impl Call {
    fn judge_verdict(&mut self, verdict: Verdict, timed_out: bool, schedule: ByNumber<'_>) -> Next {
        let now = Time::now();
        self.leave_lines();
        self.attempt.fail(&self.plan, &verdict, timed_out, now);
        let (settings, mut facts) = (*self.plan.settings(), self.facts(verdict, now));
        self.rare()
            .watch
            .note(|report| report.retry_after = facts.stay_away().map(Nanos::duration));
        // A list of waits has none for the retry that will not be made.
        let applies = || !settings.sets_backoff() && rule_out(&settings, &facts).is_ok();
        if let Some(schedule) = schedule.filter(|_| applies()) {
            facts.delay = Some(Nanos::of(self.hook(|| schedule(facts.progress.retries))));
        }
        let take_token = |price| match self.plan.budget() {
            Some(budget) if price == Price::Overload => {
                budget.take_under_overload(now).then_some(()).ok_or(None)
            }
            Some(budget) if !budget.take(now) => Err(Some(budget.time_to_serve(now))),
            _ => Ok(()),
        };
        match decide(&settings, &facts, || Environment::current().random(), take_token) {
            Ok(wait @ Wait { owed: Some(debt), .. }) => {
                self.owe(wait, debt, facts.time_left, now, verdict.label)
            }
            Ok(wait) => self.retry(wait, now, verdict.label),
            Err(reason) => {
                // Whatever ended this call, retries below it must not be multiplied from above.
                let retried_below = facts.nested_gave_up || verdict.already_retried;
                self.stops_caller = retried_below && reason != GiveUpReason::Stopped;
                let if_declared = Facts { repeatable: true, ..facts };
                if reason == GiveUpReason::NotIdempotent
                    && rule_out(&settings, &if_declared).is_ok()
                {
                    self.explain_withheld_retry();
                }
                self.give_up(reason, verdict.label)
            }
        }
    }

    fn facts(&mut self, mut verdict: Verdict, now: Time) -> Facts {
        let (progress, deadline) = (self.progress(), self.deadline().min(self.end_of_patience()));
        let (Resolved { settings, breaker, .. }, notes) = (&self.plan.options, &self.attempt.notes);
        let route = self.rare.as_mut().and_then(|rare| rare.route.as_mut());
        let shut_for = match route.zip(self.attempt.limits.endpoint.as_ref()) {
            // What speaks for one endpoint does not hold for the call.
            Some((route, endpoint)) => {
                let (hint, shut_for) = route.after_failure(endpoint, &verdict, now);
                verdict.retry_after = hint.map(Nanos::duration);
                shut_for
            }
            None => breaker.as_ref().and_then(|it| it.bars_retry_for(progress.retries == 0, now)),
        };
        Facts {
            verdict,
            repeatable: notes.effects.allow_repeat(
                settings.idempotent,
                verdict.proof(),
                verdict.vouched,
            ),
            nested_gave_up: notes.nested_gave_up,
            hint: notes.hint,
            progress,
            shut_for,
            has_breaker: breaker.is_some(),
            quota: self
                .plan
                .options
                .pacer()
                .map(|limit| limit.outlook(settings.priority(), self.cost(), now)),
            time_left: (deadline != Time::NEVER).then(|| deadline - now),
            no_delays: Environment::current().skips_delays(),
            stopped: self.is_stopped(),
            delay: None,
        }
    }

    /// The attempt would have been retried, had it been safe to repeat.
    fn explain_withheld_retry(&self) {
        let advice = match self.attempt.notes.effects.of_attempt() {
            _ if self.plan.settings().idempotent == Some(false) => return,
            Effect::Unseen => Advice::Undeclared,
            Effect::Write => Advice::Unkeyed,
            Effect::Unrepeatable => Advice::NestedWrite,
            Effect::None | Effect::Unproven | Effect::Marked => return,
        };
        let function = &self.plan.function;
        function.count(Counter::Withheld);
        function.advised.give(advice, &function.name, None);
    }

    /// The budget is empty. A call with a number of retries may wait in vain, so its driver keeps the
    /// error until that is known. An unlimited one goes on, and waits before its next attempt is admitted.
    fn owe(
        &mut self,
        wait: Wait,
        debt: Debt,
        time_left: Option<Nanos>,
        now: Time,
        label: &'static str,
    ) -> Next {
        let (Some(budget), unlimited) = (self.plan.budget(), self.plan.settings().unlimited())
        else {
            return self.retry(wait, now, label);
        };
        let until = match time_left {
            // The retry must be left time to end in.
            _ if !unlimited => {
                now + debt.patience.min(time_left.unwrap_or(Nanos::MAX).divided_by(2))
            }
            None => Time::NEVER,
            Some(_) => now + debt.expected,
        };
        if unlimited {
            budget.report_refusal(now);
        }
        let token =
            TokenWait::new(budget, self.plan.settings().priority(), debt.expected, until, now);
        self.rare().owed = Some(Owed { token, wait, failed_at: now, label });
        self.phase = Phase::Waiting;
        if unlimited {
            return self.retry(wait, now, label);
        }
        self.note_wait(&Hold::InLine(until));
        Next::Wait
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

    /// `failed_at` is when the wait began.
    fn retry(&mut self, wait: Wait, failed_at: Time, label: &'static str) -> Next {
        let rare = self.rare();
        rare.progress = rare.progress.after(wait.backoff);
        rare.wait_ends = failed_at + wait.length;
        self.phase = if wait.length == Nanos::ZERO { Phase::Yielding } else { Phase::Waiting };
        let (attempt, wait) = (self.attempt.number, wait.length.duration());
        report(Event::Retry { function: self.plan.function.name.clone(), attempt, wait, label });
        Next::Retry(Retry { attempt, wait })
    }

    #[inline]
    fn give_up(&mut self, reason: GiveUpReason, label: &'static str) -> Next {
        if reason == GiveUpReason::BudgetExhausted {
            self.plan.budget().inspect(|budget| budget.report_refusal(Time::now()));
        }
        self.phase = Phase::GaveUp(reason);
        self.stops_caller |= match reason.stops_caller() {
            StopsCaller::Never => false,
            StopsCaller::AfterRetry => self.progress().retries > 0,
            StopsCaller::IfAllowedToRetry => self.plan.settings().retries() > 0,
        };
        self.plan.function.count(Counter::GaveUp(reason));
        if self.attempt.number > 0 {
            let (function, in_doubt) =
                (&self.plan.function, self.attempt.notes.effects.doubt.is_raised());
            let latest =
                LatestGiveUp { at: Time::now(), label, attempts: self.attempt.number, in_doubt };
            function.trouble.note_give_up(&function.name, &function.counters, reason, latest);
        }
        if let Some(rare) = &mut self.rare {
            rare.watch.end_wait();
        }
        report_give_up(&self.plan.function.name, reason, self.attempt.number, label);
        match reason {
            GiveUpReason::Permanent | GiveUpReason::NotIdempotent => Next::Return,
            _ => Next::GiveUp(self.why()),
        }
    }
}
