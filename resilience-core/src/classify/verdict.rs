//! Everything that one error says about trying again, as a plain value.

use std::time::Duration;

/// How a failed attempt counts for a circuit breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// The dependency answered properly, even if the answer was "no".
    Success,
    /// The dependency is in trouble.
    Failure,
    /// The attempt says nothing about the dependency.
    Ignore,
}

impl Outcome {
    pub(crate) fn failure_if(transient: bool) -> Self {
        if transient { Self::Failure } else { Self::Success }
    }
}

/// The failures that some rule treats apart from the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Other,
    /// No rule knows its type.
    Unrecognised,
    /// A time limit passed, which may have been one that our own caller set.
    Timeout,
    /// The server that answered is out of service. Its hint is about itself, not about a quota.
    #[cfg_attr(not(any(feature = "http", feature = "tonic")), allow(dead_code))]
    Unavailable,
    /// An HTTP/2 server did not process the request.
    #[cfg_attr(not(any(feature = "reqwest", feature = "tonic")), allow(dead_code))]
    RefusedStream,
    /// Our own machine is short of something, or holds a lock. A retry loads no dependency.
    Local,
    /// The server said never to retry it, which no option overrides.
    DoNotRetry,
}

/// Everything that an error says about trying again, from [`Transient::verdict`](crate::Transient::verdict).
///
/// ```
/// use resilience_core::{Outcome, Transient};
/// use std::io::{Error, ErrorKind};
///
/// let verdict = Error::from(ErrorKind::ConnectionRefused).verdict();
/// assert!(verdict.is_transient() && verdict.had_no_effect());
/// assert_eq!(verdict.breaker_outcome(), Outcome::Failure);
/// assert_eq!(verdict.label(), "connection_refused");
/// ```
///
/// It holds more than its methods show, such as a server's order never to retry. So an error that
/// wraps another should pass the whole verdict on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub(crate) transient: bool,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) no_effect: bool,
    pub(crate) already_retried: bool,
    pub(crate) over_quota: bool,
    /// The server said that it is overloaded, or with `over_quota`, that none of the quota is left.
    pub(crate) exhausted: bool,
    pub(crate) outcome: Outcome,
    pub(crate) class: Class,
    /// The program's author has spoken for this error. A rule for a whole type says only whether
    /// an error may pass, and not whether the body that met it is safe to repeat.
    pub(crate) vouched: bool,
    /// Only an option says that it is not transient, so it is no final answer.
    pub(crate) is_overruled: bool,
    /// It ended a write that had no key and may have been made. Only a queue has to ask the error that.
    pub(crate) ends_a_write: bool,
    pub(crate) label: &'static str,
}

impl Verdict {
    /// Whether the same call could succeed if made again.
    pub fn is_transient(&self) -> bool {
        self.transient
    }

    /// How long the server asked its client to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Whether the failed operation is known to have changed nothing.
    pub fn had_no_effect(&self) -> bool {
        self.no_effect
    }

    /// Whether a layer or service below has already retried.
    pub fn already_retried(&self) -> bool {
        self.already_retried
    }

    /// Whether the server refused because the caller has used up a quota.
    pub fn is_over_quota(&self) -> bool {
        self.over_quota
    }

    /// How the error counts for a breaker.
    pub fn breaker_outcome(&self) -> Outcome {
        self.outcome
    }

    /// A short name for logs and events. Nothing else depends on it.
    pub fn label(&self) -> &'static str {
        self.label
    }

    /// The same hints, with `retry_if` deciding the retry.
    #[doc(hidden)]
    #[must_use]
    pub fn overruled(self, transient: bool) -> Self {
        Self { vouched: true, ..self.transient_if(transient) }
    }

    /// Where this agrees with the error, the error's own count for the breaker stands.
    pub(crate) fn transient_if(self, transient: bool) -> Self {
        if transient == self.transient {
            return self;
        }
        Self {
            transient,
            outcome: Outcome::failure_if(transient),
            is_overruled: !transient,
            ..self
        }
    }

    /// Whether it lost a race in a system that works, so that a retry adds to no trouble.
    pub(crate) fn is_conflict(&self) -> bool {
        self.outcome == Outcome::Success && !self.says_overloaded() || self.class == Class::Local
    }

    /// Whether a write that ended in it may or may not have been made.
    pub(crate) fn leaves_doubt(&self) -> bool {
        let is_answer = !self.transient && !self.is_overruled && self.outcome == Outcome::Success;
        !is_answer && !self.no_effect
    }

    pub(crate) fn says_overloaded(&self) -> bool {
        self.exhausted
            || self.over_quota
            || self.class == Class::Unavailable && self.retry_after.is_some()
    }

    pub(crate) const UNRECOGNISED: Self =
        Self::permanent("unrecognised").counting_as(Outcome::Ignore).of_class(Class::Unrecognised);

    pub(crate) const fn permanent(label: &'static str) -> Self {
        Self {
            transient: false,
            retry_after: None,
            no_effect: false,
            already_retried: false,
            over_quota: false,
            exhausted: false,
            outcome: Outcome::Success,
            class: Class::Other,
            vouched: false,
            is_overruled: false,
            ends_a_write: false,
            label,
        }
    }

    /// For an error that only `retry_if` knows anything about.
    pub(crate) const fn unplaced(label: &'static str) -> Self {
        Self { is_overruled: true, ..Self::permanent(label) }
    }

    pub(crate) const fn transient(label: &'static str) -> Self {
        Self { transient: true, outcome: Outcome::Failure, ..Self::permanent(label) }
    }

    pub(crate) const fn timeout(label: &'static str) -> Self {
        Self::transient(label).of_class(Class::Timeout)
    }

    pub(crate) const fn without_effect(mut self) -> Self {
        self.no_effect = true;
        self
    }

    pub(crate) const fn counting_as(mut self, outcome: Outcome) -> Self {
        self.outcome = outcome;
        self
    }

    pub(crate) const fn of_class(mut self, class: Class) -> Self {
        self.class = class;
        self
    }
}
