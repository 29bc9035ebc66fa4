//! What follows a failed attempt: the breaker hears of it, and the call retries or gives up.

use std::time::Duration;

use super::call::{Call, Phase};
use super::context;
use super::decision::{Facts, Wait, decide};
use crate::mechanism::budget::Budget;
use crate::mechanism::counters::Counter;
use crate::registry::Registry;
use crate::registry::report::report;
use crate::value::error::{Error, ErrorKind, Limit};
use crate::value::event::{Event, GiveUpReason};
use crate::value::name::Name;
use crate::value::time::{Span, Time};
use crate::value::transient::{Outcome, Verdict};

/// The retry that is about to happen, as `on_retry` sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retry {
    attempt: u32,
    wait: Duration,
}

impl Retry {
    /// The attempt that just failed, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The wait before the next attempt.
    pub fn wait(&self) -> Duration {
        self.wait
    }
}

/// How a call ended without success, as `fallback` sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GiveUp {
    reason: GiveUpReason,
    attempts: u32,
    may_have_had_effect: bool,
}

impl GiveUp {
    /// Why no further attempt was made.
    pub fn reason(&self) -> GiveUpReason {
        self.reason
    }

    /// The attempts that were made. A refused one does not count.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// `false` only if every attempt is known to have changed nothing.
    pub fn may_have_had_effect(&self) -> bool {
        self.may_have_had_effect
    }
}

/// How an attempt failed.
#[derive(Debug)]
pub enum Failed<E> {
    /// The body returned an error.
    Own(E),
    /// The library ended or refused the attempt.
    Limit(ErrorKind),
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

impl Call {
    /// Judges a failed attempt, and gives the error that stands for it.
    pub fn judge<E>(
        &mut self,
        failed: Failed<E>,
        classify: impl FnOnce(&E) -> Verdict,
        convert: impl FnOnce(Error) -> E,
    ) -> (E, Next) {
        match failed {
            Failed::Own(error) => {
                let verdict = self.hook(|| classify(&error));
                if verdict.outcome == Outcome::Success && !verdict.transient {
                    self.time_attempt(true);
                }
                (error, self.judge_verdict(verdict))
            }
            Failed::Limit(kind) => {
                let (error, next) = self.judge_limit(kind);
                (self.hook(|| convert(error)), next)
            }
        }
    }

    /// Judges an `Ok` that `retry_ok_if` turned down, and says whether to try again.
    pub fn retries_value(&mut self) -> bool {
        self.time_attempt(true);
        matches!(self.judge_verdict(Verdict::transient("retry_ok_if")), Next::Retry(_))
    }

    fn judge_limit(&mut self, kind: ErrorKind) -> (Error, Next) {
        let interrupted = self.phase == Phase::Running;
        let attempted = interrupted || self.phase == Phase::Queued;
        let error = Error {
            function: self.function.name.clone(),
            limit: self.report_limit(kind),
            attempts: self.frame.number,
            last_failure: self.last_failure,
            dependency_hung: interrupted && !self.starved,
            no_effect: !interrupted && !self.may_have_had_effect,
        };
        if error.dependency_hung {
            self.time_attempt(false);
        }
        let next = if attempted {
            self.judge_verdict(Verdict {
                no_effect: !interrupted,
                already_retried: false,
                ..error.verdict()
            })
        } else {
            let reason = match kind {
                _ if self.plan.settings.unlimited() => GiveUpReason::OutOfTime,
                ErrorKind::BreakerOpen => GiveUpReason::BreakerOpen,
                ErrorKind::BulkheadFull => GiveUpReason::BulkheadFull,
                ErrorKind::Timeout | ErrorKind::TotalTimeout => GiveUpReason::OutOfTime,
            };
            self.give_up(reason, kind.as_str())
        };
        (error, next)
    }

    fn report_limit(&self, kind: ErrorKind) -> Limit {
        let function = self.function.name.clone();
        let refusal = |by: &Name| {
            let (function, by) = (function.clone(), by.clone());
            report(Event::Refusal { function, kind, by });
        };
        match (kind, &self.plan.breaker, &self.plan.bulkhead) {
            (ErrorKind::BreakerOpen, Some(breaker), _) => {
                refusal(&breaker.name);
                Limit::Breaker(breaker.name.clone())
            }
            (ErrorKind::BulkheadFull, _, Some(bulkhead)) => {
                bulkhead.refuse();
                refusal(&bulkhead.name);
                Limit::Bulkhead(bulkhead.name.clone())
            }
            _ => {
                let length = self.length_of(kind);
                self.function.count(Counter::Timeouts);
                report(Event::Timeout {
                    function,
                    attempt: self.frame.number,
                    kind,
                    limit: length.duration(),
                });
                if kind == ErrorKind::Timeout {
                    Limit::Timeout(length)
                } else {
                    Limit::TotalTimeout(length)
                }
            }
        }
    }

    fn judge_verdict(&mut self, verdict: Verdict) -> Next {
        let now = Time::now();
        // An impatient caller must not open a breaker for everyone.
        let caller_left = context::any(|frame| frame.number == 0 && frame.deadline <= now);
        self.settle_ticket(if caller_left { Outcome::Ignore } else { verdict.outcome });

        let open_until = self.breaker_open_until(now);
        let frame = &mut self.frame;
        frame.ever_marked |= frame.has_effect();
        self.may_have_had_effect |= !verdict.no_effect || frame.ever_marked || frame.wrote;
        self.last_failure = Some(verdict.label);

        let registry = Registry::current();
        let deadline = self.deadline.min(context::deadline());

        let facts = Facts {
            verdict,
            effect_marked: frame.has_effect(),
            nested_gave_up: frame.marks.nested_gave_up,
            hint: frame.marks.hint,
            progress: self.progress,
            breaker_open_for: open_until.map(|until| until - now),
            time_left: (deadline != Time::NEVER).then(|| deadline - now),
            no_delays: registry.skips_delays(),
        };
        let take = || self.plan.budget(&self.function).is_none_or(|budget| take_token(budget, now));
        match decide(&self.plan.settings, self.safety, &facts, || registry.random(), take) {
            Ok(wait) => self.retry(wait, now, verdict.label),
            Err(reason) => {
                // Whatever ended this call, retries below it must not be multiplied from above.
                let retried_below = facts.nested_gave_up || verdict.already_retried;
                self.stops_caller = retried_below && verdict.transient;
                self.give_up(reason, verdict.label)
            }
        }
    }

    fn retry(&mut self, wait: Wait, now: Time, label: &'static str) -> Next {
        self.progress.retries = self.progress.retries.saturating_add(1);
        self.progress.previous = Some(wait.backoff);
        self.owes_token = wait.owes_token;
        self.moment = now + wait.length;
        self.phase = if wait.length == Span::ZERO { Phase::Yielding } else { Phase::Waiting };
        let (attempt, wait) = (self.frame.number, wait.length.duration());
        report(Event::Retry { function: self.function.name.clone(), attempt, wait, label });
        Next::Retry(Retry { attempt, wait })
    }

    fn give_up(&mut self, reason: GiveUpReason, label: &'static str) -> Next {
        use GiveUpReason::*;

        self.phase = Phase::GaveUp;
        self.stops_caller |= match reason {
            Permanent => false,
            NotIdempotent | NestedGaveUp | RetriesExhausted | OutOfTime => {
                self.progress.retries > 0
            }
            // A call that may not retry leaves that to its caller.
            BreakerOpen | BulkheadFull | RetryAfterTooLong | BudgetExhausted => {
                self.plan.settings.retries() > 0
            }
        };
        let attempts = self.frame.number;
        // A call that was never admitted has no attempt, but its hooks still need a context.
        self.frame.number = attempts.max(1);
        self.function.count(Counter::GaveUp(reason));
        report(Event::GiveUp { function: self.function.name.clone(), reason, attempts, label });
        match reason {
            Permanent | NotIdempotent => Next::Return,
            _ => Next::GiveUp(GiveUp {
                reason,
                attempts,
                may_have_had_effect: self.may_have_had_effect,
            }),
        }
    }
}

fn take_token(budget: &Budget, now: Time) -> bool {
    let taken = budget.bucket.take(now);
    #[cfg(feature = "metrics")]
    if !taken {
        crate::registry::metrics::budget_refused(&budget.name);
    }
    if !taken && budget.refuse(now) {
        let name = &budget.name;
        tracing::warn!(
            target: "resilience",
            budget = %name,
            "the retry budget is empty, so failures are not being retried; if this much retrying \
             is intended, raise it with Config::new().budget({name:?}, BudgetConfig::new().burst(..)), \
             or name a larger one with the `budget` option"
        );
    }
    taken
}
