//! What the library reports to logs, metrics and listeners, and the words that it uses.

use std::time::Duration;

use crate::base::name::Name;
use crate::base::spelling::spelled;

/// Something that went other than smoothly. A healthy call emits no event.
///
/// Events carry labels, never arguments, URLs or error text, which may hold secrets.
/// Receive them with [`subscribe`](crate::subscribe):
///
/// ```
/// use resilience_core::{Event, GiveUpReason, subscribe};
///
/// subscribe(|event| match event {
///     Event::Retry { function, wait, .. } => println!("{function} retries in {wait:?}"),
///     Event::GiveUp { function, reason: GiveUpReason::OutOfTime, .. } => println!("{function} was late"),
///     _ => {}
/// });
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// An attempt failed, and the call will try again.
    #[non_exhaustive]
    Retry {
        /// The function's name.
        function: Name,
        /// The attempt that failed, from 1.
        attempt: u32,
        /// The wait before the next one.
        wait: Duration,
        /// The failure's [`label`](crate::Transient::label).
        label: &'static str,
    },
    /// A call ended without success.
    #[non_exhaustive]
    GiveUp {
        /// The function's name.
        function: Name,
        /// Why it did not try again.
        reason: GiveUpReason,
        /// The attempts it made.
        attempts: u32,
        /// The last failure's [`label`](crate::Transient::label).
        label: &'static str,
    },
    /// One of a call's own time limits passed.
    #[non_exhaustive]
    Timeout {
        /// The function's name.
        function: Name,
        /// The latest attempt, from 1.
        attempt: u32,
        /// [`ErrorKind::Timeout`] or [`ErrorKind::TotalTimeout`].
        kind: ErrorKind,
        /// The length of that limit.
        limit: Duration,
    },
    /// A breaker, a bulkhead or a rate limit refused an attempt, or it had no endpoint to go to.
    #[non_exhaustive]
    Refusal {
        /// The function's name, or the `ShedLayer`'s.
        function: Name,
        /// [`ErrorKind::BreakerOpen`], [`ErrorKind::BulkheadFull`], [`ErrorKind::RateLimited`] or
        /// [`ErrorKind::NoEndpoint`].
        kind: ErrorKind,
        /// The name of what refused it, or else of the function.
        by: Name,
    },
    /// A breaker changed state.
    #[non_exhaustive]
    BreakerTransition {
        /// The breaker's name.
        breaker: Name,
        /// The `per` value or the endpoint, without credentials or query, if this is the breaker of one key.
        key: Option<Name>,
        /// The state it left.
        from: BreakerState,
        /// The state it entered.
        to: BreakerState,
        /// What made it change.
        cause: TransitionCause,
        /// The time it spent in the state it left.
        after: Duration,
    },
    /// An `IdempotencyLayer` dealt with a request that has a key, or its store failed.
    #[non_exhaustive]
    Idempotency {
        /// The name that its store was given, or `memory`.
        service: Name,
        /// What happened.
        outcome: KeyOutcome,
    },
    /// A call's first attempt was slow, and a second has started beside it.
    #[non_exhaustive]
    Hedge {
        /// The function's name.
        function: Name,
    },
    /// A server refused an attempt for quota, and a rate limit began to hold its callers back.
    #[non_exhaustive]
    RateLimitPaused {
        /// The rate limit's name.
        rate_limit: Name,
        /// The `per` value, if this is the limit of one key.
        key: Option<Name>,
        /// The length of the pause. Refusals of attempts that were under way may lengthen it.
        wait: Duration,
    },
    /// This process lost its fleet's Redis, or reached it again.
    #[non_exhaustive]
    FleetLink {
        /// The name that the fleet was joined under.
        service: Name,
        /// Whether Redis now answers.
        connected: bool,
    },
}

/// Which limit ended or refused the attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The attempt ran past `timeout` or `idle_timeout`.
    Timeout,
    /// The call ran past `total_timeout`.
    TotalTimeout,
    /// The circuit breaker refused the attempt.
    BreakerOpen,
    /// The bulkhead refused the attempt.
    BulkheadFull,
    /// The list given as `endpoints` was empty.
    NoEndpoint,
    /// The future given as `stop_on` ended a wait.
    Stopped,
    /// The wait for the rate limit would pass its `max_wait`, or a deadline.
    RateLimited,
    /// A test's `Fault::Refuse` kept the body from running.
    Injected,
}

spelled!(ErrorKind {
    Timeout = "timeout",
    TotalTimeout = "total_timeout",
    BreakerOpen = "breaker_open",
    BulkheadFull = "bulkhead_full",
    NoEndpoint = "no_endpoint",
    Stopped = "stopped",
    RateLimited = "rate_limited",
    Injected = "injected",
});

/// Why a call made no further attempt. The first that applies is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum GiveUpReason {
    /// The error is not transient.
    Permanent,
    /// A repeat could duplicate an effect.
    NotIdempotent,
    /// A layer below has already retried.
    NestedGaveUp,
    /// No retries are left.
    RetriesExhausted,
    /// The breaker refused the attempt, or bars retries.
    BreakerOpen,
    /// The bulkhead refused the attempt.
    BulkheadFull,
    /// The server's hint exceeds `max_retry_after`.
    RetryAfterTooLong,
    /// The wait would reach this call's deadline or an inherited one, or pass `retry_for`.
    OutOfTime,
    /// No token came from the retry budget in time.
    BudgetExhausted,
    /// The list given as `endpoints` was empty.
    NoEndpoint,
    /// The future given as `stop_on` was ready.
    Stopped,
    /// The rate limit refused the attempt.
    RateLimited,
}

spelled!(GiveUpReason {
    Permanent = "permanent",
    NotIdempotent = "not_idempotent",
    NestedGaveUp = "nested_gave_up",
    RetriesExhausted = "retries_exhausted",
    BreakerOpen = "breaker_open",
    BulkheadFull = "bulkhead_full",
    RetryAfterTooLong = "retry_after_too_long",
    OutOfTime = "out_of_time",
    BudgetExhausted = "budget_exhausted",
    NoEndpoint = "no_endpoint",
    Stopped = "stopped",
    RateLimited = "rate_limited",
});

/// When a call that gave up keeps the calls around it from retrying.
pub(crate) enum StopsCaller {
    Never,
    AfterRetry,
    /// A call that may not retry leaves that to its caller.
    IfAllowedToRetry,
}

impl GiveUpReason {
    #[inline]
    pub(crate) fn stops_caller(self) -> StopsCaller {
        use GiveUpReason::*;

        match self {
            // Another replica of a process that is stopping may be healthy.
            Permanent | NoEndpoint | Stopped => StopsCaller::Never,
            NotIdempotent | NestedGaveUp | RetriesExhausted | OutOfTime => StopsCaller::AfterRetry,
            BreakerOpen | BulkheadFull | RetryAfterTooLong | BudgetExhausted | RateLimited => {
                StopsCaller::IfAllowedToRetry
            }
        }
    }
}

/// What an `IdempotencyLayer` made of a request's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KeyOutcome {
    /// The handler is about to run.
    New,
    /// The request had finished before.
    Replayed,
    /// The first request was still running.
    Conflict,
    /// The key had been used for another request.
    Mismatch,
    /// The handler panicked, its process died, or the record cannot be read.
    Unknown,
    /// The key, the scope or the body was refused.
    Invalid,
    /// The store was down or full, or too many requests were running. The handler did not run.
    Unavailable,
    /// An operation of the store failed. One request may have several.
    StoreError,
}

spelled!(KeyOutcome {
    New = "new",
    Replayed = "replayed",
    Conflict = "conflict",
    Mismatch = "mismatch",
    Unknown = "unknown",
    Invalid = "invalid",
    Unavailable = "unavailable",
    StoreError = "store_error",
});

/// What a circuit breaker does with attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BreakerState {
    /// Admits them all.
    Closed,
    /// Refuses them all, except that an adaptive breaker admits probes.
    Open,
    /// Admits a few, as probes.
    HalfOpen,
    /// Admits as many at once as the dependency can serve. Only an adaptive breaker does this.
    Limited,
}

spelled!(BreakerState {
    Closed = "closed",
    Open = "open",
    HalfOpen = "half_open",
    Limited = "limited",
});

/// What made a breaker change state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransitionCause {
    /// Failures reached `failure_rate`.
    FailureRate,
    /// Failures in a row reached `consecutive_failures`.
    ConsecutiveFailures,
    /// Slow attempts reached the share in `slow_calls`.
    SlowCalls,
    /// The breaker had been open for `open_for`.
    OpenTimeElapsed,
    /// Every probe succeeded.
    ProbesSucceeded,
    /// A probe failed, or was slow.
    ProbeFailed,
    /// Someone called `force_open`, `force_closed` or `reset`, or the force of a config or the fleet changed.
    Manual,
    /// An adaptive breaker met a run of failures too long for the recent rate.
    Down,
    /// An adaptive breaker met timeouts, and successes that were slow.
    Overloaded,
    /// An attempt succeeded while an adaptive breaker was open.
    Answered,
    /// An adaptive breaker's limit was no longer needed, or did not help.
    Recovered,
    /// A config changed `adaptive`, and the other kind has no such state.
    Reconfigured,
}

spelled!(TransitionCause {
    FailureRate = "failure_rate",
    ConsecutiveFailures = "consecutive_failures",
    SlowCalls = "slow_calls",
    OpenTimeElapsed = "open_time_elapsed",
    ProbesSucceeded = "probes_succeeded",
    ProbeFailed = "probe_failed",
    Manual = "manual",
    Down = "down",
    Overloaded = "overloaded",
    Answered = "answered",
    Recovered = "recovered",
    Reconfigured = "reconfigured",
});
