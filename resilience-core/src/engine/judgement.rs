//! What follows a failed attempt: the gates hear of it, and the call retries or gives up.

use std::time::Duration;

use super::call::{Call, HoldsPlan, Phase};
use super::decision::{Facts, Price, Wait, decide, rule_out};
use super::gates;
use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::classify::transient::{Class, Outcome, Verdict};
use crate::mechanism::Observable;
use crate::mechanism::gate::Ending;
use crate::observe::counters::Counter;
use crate::outcome::error::{Error, Expiry, LastFailure, Limit, Refusal};
use crate::outcome::event::{ErrorKind, Event, GiveUpReason, StopsCaller};
use crate::outcome::hooks::{GiveUp, Retry};
use crate::registry::Registry;
use crate::registry::report::{report, report_give_up, report_refusal};

/// The closure of `delay`, if there is one.
pub type Schedule<'a, E> = Option<&'a mut dyn FnMut(u32, &E) -> Duration>;
/// The same, where the error is not its concern.
pub type ByNumber<'a> = Option<&'a mut dyn FnMut(u32) -> Duration>;

/// How the library stopped an attempt.
#[derive(Clone, Copy, Debug)]
pub enum Halt {
    /// A time limit passed.
    Expired(Expiry),
    /// A gate said no.
    Refused(Refusal),
    /// `stop_on` ended the wait for it.
    Stopped,
}

impl Halt {
    #[inline]
    fn kind(self) -> ErrorKind {
        match self {
            Self::Expired(expiry) => expiry.kind(),
            Self::Refused(refusal) => refusal.kind(),
            Self::Stopped => ErrorKind::Stopped,
        }
    }
}

/// How an attempt failed.
#[derive(Debug)]
pub enum Failed<E> {
    /// The body returned an error.
    Own(E),
    /// The same, where a hedged call had to know at once whether to wait for its other attempt.
    Classified(E, Verdict),
    /// The library ended or refused the attempt.
    Halted(Halt),
}

/// What the driver does after a failure.
#[derive(Debug)]
pub enum Next {
    /// Make another attempt.
    Retry(Retry),
    /// Keep the error and wait for a token, which then gives one of the others.
    Wait,
    /// Run the fallback, if there is one.
    GiveUp(GiveUp),
    /// Return the failure: it is permanent, or may have had an effect.
    Return,
}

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

impl<P: HoldsPlan> Call<P> {
    /// Judges a failed attempt, and gives the error that stands for it.
    #[inline]
    pub fn judge<E>(
        &mut self,
        failed: Failed<E>,
        classify: impl FnOnce(&E) -> Verdict,
        convert: impl FnMut(Error) -> E,
        schedule: Schedule<'_, E>,
    ) -> (E, Next) {
        let (error, verdict) = match failed {
            Failed::Own(error) => {
                let verdict = self.hook(|| classify(&error));
                (error, verdict)
            }
            Failed::Classified(error, verdict) => (error, verdict),
            Failed::Halted(halt) if self.was_admitted(halt) => {
                return self.judge_halt(halt, classify, convert, schedule);
            }
            Failed::Halted(halt) => return self.end_by(halt, convert),
        };
        let next = with_error(schedule, &error, |schedule| self.judge_error(verdict, schedule));
        (error, next)
    }

    #[inline(never)]
    fn judge_error(&mut self, verdict: Verdict, schedule: ByNumber<'_>) -> Next {
        if verdict.outcome == Outcome::Success && !verdict.transient {
            self.attempt.note_latency(&self.plan, true);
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
        self.attempt.note_latency(&self.plan, true);
        let verdict = Verdict { vouched: true, ..Verdict::transient("retry_ok_if") };
        let next = self.judge_error(verdict, schedule);
        matches!(if let Next::Wait = next { self.do_without_token() } else { next }, Next::Retry(_))
    }

    /// Whether it ended an attempt, rather than keep one from starting.
    #[inline]
    fn was_admitted(&self, halt: Halt) -> bool {
        self.phase == Phase::Running
            || self.phase == Phase::Queued && !matches!(halt, Halt::Stopped)
    }

    #[cold]
    fn judge_halt<E>(
        &mut self,
        halt: Halt,
        classify: impl FnOnce(&E) -> Verdict,
        mut convert: impl FnMut(Error) -> E,
        schedule: Schedule<'_, E>,
    ) -> (E, Next) {
        let interrupted = self.phase == Phase::Running;
        let (ours, mut verdict) = (self.error_for(halt), self.verdict_on(halt));
        // The author can speak for a timeout through the error that holds it.
        let is_withheld = matches!(halt, Halt::Expired(Expiry::Attempt))
            && interrupted
            && self.lacks_a_word()
            && self.progress().retries < self.plan.settings().retries();
        let mut error = self.hook(|| convert(Error { is_withheld, ..ours.clone() }));
        if is_withheld {
            let theirs = self.hook(|| classify(&error));
            verdict.vouched = theirs.vouched && theirs.transient;
            if verdict.vouched {
                error = self.hook(|| convert(ours));
            }
        }
        let judge = |schedule: ByNumber<'_>| self.judge_verdict(verdict, interrupted, schedule);
        let next = with_error(schedule, &error, judge);
        if let Next::Retry(_) | Next::Wait = next {
            let rare = self.rare();
            rare.last_failure.get_or_insert_with(|| LastFailure::new(verdict.label, None));
            rare.last_was_ours = true;
        }
        (error, next)
    }

    /// Reports that the library ended an attempt, and says how that counts.
    pub(super) fn verdict_on(&self, halt: Halt) -> Verdict {
        self.report_halt(halt);
        let dependency_hung = self.dependency_hung();
        if dependency_hung {
            self.attempt.note_latency(&self.plan, false);
        }
        let outcome = if dependency_hung { Outcome::Failure } else { Outcome::Ignore };
        let class = if matches!(halt, Halt::Expired(_)) { Class::Timeout } else { Class::Other };
        let verdict = Verdict::transient(halt.kind().as_str()).counting_as(outcome).of_class(class);
        Verdict { no_effect: self.phase != Phase::Running, ..verdict }
    }

    #[inline]
    fn dependency_hung(&self) -> bool {
        self.phase == Phase::Running && !self.attempt.starved
    }

    /// Inlined so that the error is built where it is converted. Moving it slows a refusal.
    #[inline(always)]
    fn end_by<E>(&mut self, halt: Halt, convert: impl FnOnce(Error) -> E) -> (E, Next) {
        self.report_halt(halt);
        if self.rare.is_some() || self.attempt.passes.has_any() {
            self.leave_line();
            self.attempt.settle(&self.plan, Ending::of(Outcome::Ignore));
        }
        let reason = match halt {
            Halt::Stopped => GiveUpReason::Stopped,
            Halt::Refused(refusal @ Refusal::NoEndpoint) => refusal.reason(),
            Halt::Refused(refusal) if !self.plan.settings().unlimited() => refusal.reason(),
            Halt::Refused(_) | Halt::Expired(_) => GiveUpReason::OutOfTime,
        };
        let next = self.give_up(reason, halt.kind().as_str());
        let error = self.error_for(halt);
        (self.hook(|| convert(error)), next)
    }

    #[inline(always)]
    fn error_for(&self, halt: Halt) -> Error {
        Error {
            function: self.plan.function.name.clone(),
            limit: match halt {
                Halt::Expired(expiry) => Limit::Expired(expiry, self.length_of(expiry)),
                Halt::Refused(gate) => Limit::Refused(gate, self.refuser(gate).clone()),
                Halt::Stopped => Limit::Stopped,
            },
            attempts: self.attempts(),
            last_failure: self.rare.as_ref().and_then(|rare| rare.last_failure.clone()),
            dependency_hung: self.dependency_hung(),
            no_effect: self.phase != Phase::Running && !self.may_have_happened(),
            is_withheld: false,
        }
    }

    /// The name of the gate, or of the function if it had no endpoint.
    #[inline]
    fn refuser(&self, refusal: Refusal) -> &Name {
        if refusal == Refusal::NoEndpoint {
            return &self.plan.function.name;
        }
        if let (Refusal::RateLimit, Some(limit)) = (refusal, self.plan.options.rate_limit.get()) {
            return limit.name();
        }
        gates::name(&self.plan.options, refusal)
    }

    #[inline]
    fn report_halt(&self, halt: Halt) {
        let (plan, kind) = (&*self.plan, halt.kind());
        match halt {
            Halt::Refused(gate) => {
                gates::count_refusal(&plan.options, gate);
                report_refusal(&plan.function.name, kind, self.refuser(gate));
            }
            Halt::Expired(expiry) => {
                plan.function.count(Counter::Timeouts);
                let (attempt, limit) = (self.attempts(), self.length_of(expiry).duration());
                let function = plan.function.name.clone();
                report(Event::Timeout { function, attempt, kind, limit });
            }
            Halt::Stopped => {}
        }
    }

    /// Tells the gates, the route and the notes that the attempt has failed.
    pub(super) fn settle_failure(&mut self, verdict: &Verdict, timed_out: bool, now: Time) {
        self.leave_line();
        let mut ending = self.attempt.failed(verdict, timed_out, now);
        if self.pause_for_quota(verdict, now) {
            (ending.outcome, ending.unanswered) = (Outcome::Ignore, false);
        }
        self.attempt.settle(&self.plan, ending);
        self.tell_route(ending.outcome);
        self.note_failure(verdict.proof());
    }

    fn judge_verdict(&mut self, verdict: Verdict, timed_out: bool, schedule: ByNumber<'_>) -> Next {
        let now = Time::now();
        self.settle_failure(&verdict, timed_out, now);

        let (plan, registry) = (&*self.plan, Registry::current());
        let deadline = self.deadline.min(self.end_of_patience());
        let effects = &self.notes.effects;
        let mut facts = Facts {
            verdict,
            repeatable: effects.allow_repeat(self.declared(), verdict.proof(), verdict.vouched),
            nested_gave_up: self.notes.nested_gave_up,
            hint: self.notes.hint,
            progress: self.progress(),
            shut_for: gates::bar_retries(&plan.options, self.progress().retries == 0, now),
            has_breaker: plan.options.breaker.get().is_some(),
            quota: plan.options.rate_limit.get().map(|limit| limit.outlook(now)),
            time_left: (deadline != Time::NEVER).then(|| deadline - now),
            no_delays: registry.skips_delays(),
            stopped: self.is_stopped(),
            delay: None,
        };
        self.widen(&mut facts, now);
        // A list of waits has none for the retry that will not be made.
        let (settings, safety) = (self.plan.settings(), self.plan.settings().safety);
        let applies = || !settings.sets_backoff() && rule_out(settings, safety, &facts).is_ok();
        if let Some(schedule) = schedule.filter(|_| applies()) {
            facts.delay = Some(Nanos::of(self.hook(|| schedule(facts.progress.retries))));
        }
        let plan = &*self.plan;
        let take_token = |price| match plan.budget() {
            Some(budget) if price == Price::Overload => {
                budget.take_under_overload(now).then_some(()).ok_or(None)
            }
            Some(budget) if !budget.take(now) => Err(Some(budget.time_to_serve(now))),
            _ => Ok(()),
        };
        match decide(
            plan.settings(),
            plan.settings().safety,
            &facts,
            || registry.random(),
            take_token,
        ) {
            Ok(wait @ Wait { owed: Some(debt), .. }) => {
                self.owe(wait, debt, now, deadline, verdict.label)
            }
            Ok(wait) => self.retry(wait, now, verdict.label),
            Err(reason) => {
                // Whatever ended this call, retries below it must not be multiplied from above.
                let retried_below = facts.nested_gave_up || verdict.already_retried;
                self.stops_caller = retried_below && reason != GiveUpReason::Stopped;
                let if_declared = Facts { repeatable: true, ..facts };
                if reason == GiveUpReason::NotIdempotent
                    && rule_out(plan.settings(), plan.settings().safety, &if_declared).is_ok()
                {
                    self.explain_withheld_retry();
                }
                self.give_up(reason, verdict.label)
            }
        }
    }

    /// `failed_at` is when the wait began.
    pub(super) fn retry(&mut self, wait: Wait, failed_at: Time, label: &'static str) -> Next {
        let rare = self.rare();
        rare.progress = rare.progress.after(wait.backoff);
        rare.wait_ends = failed_at + wait.length;
        self.phase = if wait.length == Nanos::ZERO { Phase::Yielding } else { Phase::Waiting };
        let (attempt, wait) = (self.attempt.number, wait.length.duration());
        report(Event::Retry { function: self.plan.function.name.clone(), attempt, wait, label });
        Next::Retry(Retry { attempt, wait })
    }

    #[inline]
    pub(super) fn give_up(&mut self, reason: GiveUpReason, label: &'static str) -> Next {
        if reason == GiveUpReason::BudgetExhausted {
            self.plan.budget().inspect(|budget| budget.report_refusal(Time::now()));
        }
        (self.phase, self.reason) = (Phase::GaveUp, reason);
        self.stops_caller |= match reason.stops_caller() {
            StopsCaller::Never => false,
            StopsCaller::AfterRetry => self.progress().retries > 0,
            StopsCaller::IfAllowedToRetry => self.plan.settings().retries() > 0,
        };
        let attempts = self.attempts();
        self.plan.function.count(Counter::GaveUp(reason));
        report_give_up(&self.plan.function.name, reason, attempts, label);
        match reason {
            GiveUpReason::Permanent | GiveUpReason::NotIdempotent => Next::Return,
            _ => Next::GiveUp(self.why()),
        }
    }
}
