//! What a call and its drivers tell each other: how an attempt is held up or ends, and what follows.

use std::time::Duration;

use crate::base::name::Name;
use crate::base::time::Time;
use crate::registry::function::Plan;
use crate::report::counters::Counter;
use crate::report::environment::{report, report_refusal};
use crate::report::error::{Cutoff, Expiry, Refusal};
use crate::report::event::{ErrorKind, Event};
use crate::report::hooks::{GiveUp, Retry};

/// The closure of `delay`, if there is one.
pub type Schedule<'a, E> = Option<&'a mut dyn FnMut(u32, &E) -> Duration>;
/// The same, where the error is not its concern.
pub type ByNumber<'a> = Option<&'a mut dyn FnMut(u32) -> Duration>;

/// How the library stopped an attempt.
#[derive(Clone, Copy, Debug)]
pub enum Halt {
    /// A time limit passed.
    Expired(Expiry),
    /// A guard said no.
    Refused(Refusal),
    /// `stop_on` ended the wait for it.
    Stopped,
}

impl Halt {
    #[inline]
    pub(super) fn kind(self) -> ErrorKind {
        match self {
            Self::Expired(expiry) => expiry.kind(),
            Self::Refused(refusal) => refusal.kind(),
            Self::Stopped => ErrorKind::Stopped,
        }
    }

    /// With the length of the time limit, or the name of what refused.
    #[inline]
    pub(super) fn limit(self, plan: &Plan) -> Cutoff {
        match self {
            Self::Expired(expiry) => Cutoff::Expired(expiry, plan.settings().length_of(expiry)),
            Self::Refused(refusal) => Cutoff::Refused(refusal, refuser(plan, refusal).clone()),
            Self::Stopped => Cutoff::Stopped,
        }
    }

    pub(super) fn is_injected(self) -> bool {
        matches!(self, Self::Refused(Refusal::Injected))
    }

    /// When the guard that refused will admit again, or `NEVER` if that is not known.
    #[inline]
    pub(super) fn admits_at(self, plan: &Plan, cost: u32) -> Time {
        let known = match (self, &plan.options.breaker, &plan.options.rate_limit) {
            (Self::Refused(Refusal::Breaker), Some(breaker), _) => breaker.admits_at(),
            (Self::Refused(Refusal::RateLimit), _, Some(limit)) => {
                let now = Time::now();
                Some(now + limit.admits_in(plan.settings().priority(), cost, now))
            }
            _ => None,
        };
        known.unwrap_or(Time::NEVER)
    }

    /// Counts it, and tells the log and listeners.
    #[inline]
    pub(super) fn report(self, plan: &Plan, attempt: u32) {
        let (function, kind) = (&*plan.function, self.kind());
        match self {
            Self::Refused(refusal) => {
                match (refusal, &plan.options.bulkhead, &plan.options.rate_limit) {
                    (Refusal::Bulkhead, Some(bulkhead), _) => bulkhead.count_refusal(),
                    (Refusal::RateLimit, _, Some(limit)) => limit.count_refusal(),
                    _ => {}
                }
                report_refusal(&function.name, kind, refuser(plan, refusal));
            }
            Self::Expired(expiry) => {
                function.count(Counter::Timeouts);
                let limit = plan.settings().length_of(expiry).duration();
                report(Event::Timeout { function: function.name.clone(), attempt, kind, limit });
            }
            Self::Stopped => {}
        }
    }
}

/// The name of the guard, or of the function if it had no endpoint.
#[inline]
fn refuser(plan: &Plan, refusal: Refusal) -> &Name {
    let guard = match refusal {
        Refusal::Breaker | Refusal::Limited => plan.options.breaker.as_ref().map(|it| &it.name),
        Refusal::Bulkhead => plan.options.bulkhead.as_ref().map(|it| &it.name),
        Refusal::RateLimit => plan.options.rate_limit.as_ref().map(|it| it.name()),
        Refusal::NoEndpoint | Refusal::Injected => None,
    };
    guard.unwrap_or(&plan.function.name)
}

/// What the driver does before the body may run. After any but the last, it asks again.
pub(super) enum Hold {
    /// Nothing.
    Again,
    /// Lets others run.
    Yield,
    /// Sleeps, and then ends the wait.
    Until(Time),
    /// Waits in line until woken, or until this time.
    InLine(Time),
    /// The same for an attempt that has been admitted, unless its deadline comes first.
    InQueue(Time),
    /// The body may not run.
    Halt(Halt),
}

impl From<Refusal> for Hold {
    fn from(refusal: Refusal) -> Self {
        Self::Halt(Halt::Refused(refusal))
    }
}

/// How an attempt failed.
#[derive(Debug)]
pub enum Failed<E> {
    /// The body returned an error.
    Own(E),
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
