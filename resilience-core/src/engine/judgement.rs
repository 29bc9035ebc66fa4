//! What follows a failed attempt: the gates hear of it, and the call retries or gives up.

use std::time::Duration;

use super::call::{Call, HoldsPlan, Phase};
use super::decision::{Facts, Wait, decide, rule_out};
use super::gates;
use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::classify::transient::{Class, Outcome, Verdict};
use crate::mechanism::Observable;
pub(super) use crate::mechanism::budget::TokenWait;
use crate::mechanism::gate::Ending;
use crate::observe::counters::Counter;
use crate::outcome::error::{Error, Expiry, Limit, Refusal};
use crate::outcome::event::{ErrorKind, Event, GiveUpReason, StopsCaller};
use crate::outcome::hooks::{GiveUp, Retry};
use crate::registry::Registry;
use crate::registry::report::{report, report_give_up, report_refusal};

/// The closure of `delay`, if there is one.
pub type Schedule<'a> = Option<&'a mut dyn FnMut(u32) -> Duration>;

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
    /// Run the fallback, if there is one.
    GiveUp(GiveUp),
    /// Return the failure: it is permanent, or may have had an effect.
    Return,
}

impl<P: HoldsPlan> Call<P> {
    /// Judges a failed attempt, and gives the error that stands for it.
    #[inline]
    pub fn judge<E>(
        &mut self,
        failed: Failed<E>,
        classify: impl FnOnce(&E) -> Verdict,
        convert: impl FnOnce(Error) -> E,
        schedule: Schedule<'_>,
    ) -> (E, Next) {
        match failed {
            Failed::Own(error) => {
                let verdict = self.hook(|| classify(&error));
                (error, self.judge_error(verdict, schedule))
            }
            Failed::Classified(error, verdict) => (error, self.judge_error(verdict, schedule)),
            Failed::Halted(halt) => {
                let (error, next) = self.judge_halt(halt, schedule);
                (self.hook(|| convert(error)), next)
            }
        }
    }

    #[inline(never)]
    fn judge_error(&mut self, verdict: Verdict, schedule: Schedule<'_>) -> Next {
        if verdict.outcome == Outcome::Success && !verdict.transient {
            self.attempt.note_latency(&self.plan, true);
        }
        if verdict.class == Class::Unrecognised && !verdict.transient && !verdict.vouched {
            self.plan.function.note_unrecognised();
        }
        self.judge_verdict(verdict, false, schedule)
    }

    /// Judges an `Ok` that `retry_ok_if` turned down, and says whether to try again.
    pub fn retries_value(&mut self, schedule: Schedule<'_>) -> bool {
        self.attempt.note_latency(&self.plan, true);
        matches!(
            self.judge_verdict(Verdict::transient("retry_ok_if"), false, schedule),
            Next::Retry(_)
        )
    }

    /// Inlined so that the error is built where it is converted. Moving it slows a refusal.
    #[inline(always)]
    fn judge_halt(&mut self, halt: Halt, schedule: Schedule<'_>) -> (Error, Next) {
        let interrupted = self.phase == Phase::Running;
        let dependency_hung = interrupted && !self.attempt.starved;
        let no_effect = !interrupted && !self.notes.effects.may_have_happened();
        let last_failure = self.rare.as_ref().and_then(|rare| rare.last_failure);
        self.report_halt(halt);
        let next = if interrupted || self.phase == Phase::Queued && !matches!(halt, Halt::Stopped) {
            if dependency_hung {
                self.attempt.note_latency(&self.plan, false);
            }
            let outcome = if dependency_hung { Outcome::Failure } else { Outcome::Ignore };
            let verdict = Verdict::transient(halt.kind().as_str()).counting_as(outcome);
            self.judge_verdict(
                Verdict { no_effect: !interrupted, ..verdict },
                interrupted,
                schedule,
            )
        } else {
            let reason = match halt {
                Halt::Stopped => {
                    self.attempt.settle(&self.plan, Ending::of(Outcome::Ignore));
                    GiveUpReason::Stopped
                }
                Halt::Refused(refusal @ Refusal::NoEndpoint) => refusal.reason(),
                Halt::Refused(refusal) if !self.plan.settings().unlimited() => refusal.reason(),
                Halt::Refused(_) | Halt::Expired(_) => GiveUpReason::OutOfTime,
            };
            self.give_up(reason, halt.kind().as_str())
        };
        let limit = match halt {
            Halt::Expired(expiry) => Limit::Expired(expiry, self.length_of(expiry)),
            Halt::Refused(gate) => Limit::Refused(gate, self.refuser(gate).clone()),
            Halt::Stopped => Limit::Stopped,
        };
        let (function, attempts) = (self.plan.function.name.clone(), self.attempts());
        (Error { function, limit, attempts, last_failure, dependency_hung, no_effect }, next)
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
    pub(super) fn report_halt(&self, halt: Halt) {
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
        self.notes.take_back();
        self.notes.effects.fail_attempt(verdict.no_effect);
    }

    fn judge_verdict(&mut self, verdict: Verdict, timed_out: bool, schedule: Schedule<'_>) -> Next {
        let now = Time::now();
        self.settle_failure(&verdict, timed_out, now);

        let (plan, registry) = (&*self.plan, Registry::current());
        let deadline = self.deadline.min(self.end_of_patience());
        let mut facts = Facts {
            verdict,
            repeatable: self
                .notes
                .effects
                .allow_repeat(plan.settings().safety.idempotent, verdict.no_effect),
            nested_gave_up: self.notes.nested_gave_up,
            hint: self.notes.hint,
            progress: self.progress(),
            shut_for: gates::bar_retries(&plan.options, now),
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
        let take_token = || match plan.budget() {
            Some(budget) if !budget.take(now) => Err(budget.time_to_serve(now)),
            _ => Ok(()),
        };
        match decide(
            plan.settings(),
            plan.settings().safety,
            &facts,
            || registry.random(),
            take_token,
        ) {
            Ok(wait) => self.retry(wait, now, deadline, verdict.label),
            Err(reason) => {
                // Whatever ended this call, retries below it must not be multiplied from above.
                let retried_below = facts.nested_gave_up || verdict.already_retried;
                self.stops_caller =
                    retried_below && verdict.transient && reason != GiveUpReason::Stopped;
                self.give_up(reason, verdict.label)
            }
        }
    }

    fn retry(&mut self, wait: Wait, now: Time, deadline: Time, label: &'static str) -> Next {
        let token_wait = wait.until_token.zip(self.plan.budget()).map(|(expected, budget)| {
            TokenWait::new(budget, now, expected, deadline != Time::NEVER)
        });
        let rare = self.rare();
        rare.progress = rare.progress.after(wait.backoff);
        rare.last_failure = Some(label);
        rare.token_wait = token_wait;
        rare.wait_ends = now + wait.length;
        self.phase = if wait.length == Nanos::ZERO { Phase::Yielding } else { Phase::Waiting };
        let (attempt, wait) = (self.attempt.number, wait.length.duration());
        report(Event::Retry { function: self.plan.function.name.clone(), attempt, wait, label });
        Next::Retry(Retry { attempt, wait })
    }

    #[inline]
    fn give_up(&mut self, reason: GiveUpReason, label: &'static str) -> Next {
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
