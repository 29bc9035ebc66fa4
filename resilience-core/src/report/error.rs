//! The error for an attempt that the library itself ended or refused.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::event::{ErrorKind, GiveUpReason};
use crate::base::name::Name;
use crate::base::text::{escaped, one_line};
use crate::base::time::{Nanos, Time};

/// One of a call's own time limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    /// `timeout`.
    Attempt,
    /// `total_timeout`.
    Call,
    /// `idle_timeout`.
    Idle,
}

impl Expiry {
    #[inline]
    pub(crate) fn kind(self) -> ErrorKind {
        match self {
            Self::Attempt | Self::Idle => ErrorKind::Timeout,
            Self::Call => ErrorKind::TotalTimeout,
        }
    }
}

/// What refused an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// A breaker that is open.
    Breaker,
    /// A breaker that is limited, and at its limit.
    Limited,
    /// A bulkhead that is full.
    Bulkhead,
    /// The list of endpoints is empty.
    NoEndpoint,
    /// The wait for quota would be too long.
    RateLimit,
    /// A test's fault. Unlike the others, it ends an attempt that was admitted.
    #[cfg_attr(not(feature = "test-util"), allow(dead_code))]
    Injected,
}

impl Refusal {
    #[inline]
    pub(crate) fn kind(self) -> ErrorKind {
        match self {
            Self::Breaker | Self::Limited => ErrorKind::BreakerOpen,
            Self::Bulkhead => ErrorKind::BulkheadFull,
            Self::NoEndpoint => ErrorKind::NoEndpoint,
            Self::RateLimit => ErrorKind::RateLimited,
            Self::Injected => ErrorKind::Injected,
        }
    }

    #[inline]
    pub(crate) fn reason(self) -> GiveUpReason {
        match self {
            Self::Breaker | Self::Limited => GiveUpReason::BreakerOpen,
            Self::Bulkhead => GiveUpReason::BulkheadFull,
            Self::NoEndpoint => GiveUpReason::NoEndpoint,
            Self::RateLimit => GiveUpReason::RateLimited,
            Self::Injected => GiveUpReason::RetriesExhausted,
        }
    }
}

/// What stopped an attempt, with the length of the limit or the name of the guard.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Cutoff {
    Expired(Expiry, Nanos),
    Refused(Refusal, Name),
    Stopped,
}

/// This is what `unwrap` prints, so it uses the words of the public API.
impl fmt::Debug for Cutoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expired(expiry, length) => write!(f, "{:?}({length:?})", expiry.kind()),
            Self::Refused(refusal, name) => write!(f, "{refusal:?}({name:?})"),
            Self::Stopped => f.write_str("Stopped"),
        }
    }
}

/// The most of a failure's text that is kept.
const MAX_TEXT_CHARS: usize = 1_000;

/// The body's last error, which was dropped for a retry.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct LastFailure {
    pub(crate) label: &'static str,
    text: Option<String>,
}

impl LastFailure {
    pub(crate) fn new(label: &'static str, text: Option<&str>) -> Arc<Self> {
        Arc::new(Self { label, text: text.map(|text| one_line(text, MAX_TEXT_CHARS)) })
    }
}

/// The library ended the last attempt of a call, or refused the next one.
///
/// In every other case the caller gets the function's own last error. If there was one, its text
/// is part of this one's. This one reaches the caller through `From`, so it is usually a variant of that error:
///
/// ```
/// use resilience_core::{ErrorKind, Transient, resilient};
///
/// #[derive(Debug, thiserror::Error, Transient)]
/// enum LookupError {
///     #[error(transparent)]
///     Resilience(#[from] resilience_core::Error),
/// }
///
/// #[resilient(retries = 1, timeout = "50ms")]
/// async fn lookup() -> Result<u32, LookupError> {
///     std::future::pending().await
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let LookupError::Resilience(error) = lookup().await.unwrap_err();
/// assert_eq!((error.kind(), error.attempts()), (ErrorKind::Timeout, 2));
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub(crate) Box<Ended>);

/// Boxed, since a user's `Result` is as large as this error, and every healthy call copies that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ended {
    pub(crate) function: Name,
    pub(crate) limit: Cutoff,
    pub(crate) attempts: u32,
    pub(crate) last_failure: Option<Arc<LastFailure>>,
    /// The limit cut short a body that had a fair chance to finish.
    pub(crate) dependency_hung: bool,
    pub(crate) no_effect: bool,
    /// It cut short a body that had made a write which is not safe to repeat.
    pub(crate) ends_a_write: bool,
    /// The timeout would have been retried, had the function said that it is idempotent.
    pub(crate) is_withheld: bool,
    /// When the guard that refused will admit again, or `NEVER` if that is not known.
    pub(crate) admits_at: Time,
}

impl Error {
    /// Which limit it was.
    #[inline]
    pub fn kind(&self) -> ErrorKind {
        match self.0.limit {
            Cutoff::Expired(expiry, _) => expiry.kind(),
            Cutoff::Refused(refusal, _) => refusal.kind(),
            Cutoff::Stopped => ErrorKind::Stopped,
        }
    }

    /// The attempts that the call made. One that timed out in a bulkhead's queue counts; a
    /// refused one does not.
    pub fn attempts(&self) -> u32 {
        self.0.attempts
    }

    /// How long from now until the breaker or the rate limit that refused will admit again, where that is known.
    pub fn retry_after(&self) -> Option<Duration> {
        (self.0.admits_at != Time::NEVER).then(|| (self.0.admits_at - Time::now()).duration())
    }

    /// For a message that leaves the process, where the text of the body's own error must not go.
    #[cfg(feature = "tonic")]
    pub(crate) fn summary(&self) -> String {
        let last_failure =
            self.0.last_failure.as_ref().map(|last| LastFailure::new(last.label, None));
        Self(Box::new(Ended { last_failure, ..*self.0.clone() })).to_string()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.0.function)?;
        match &self.0.limit {
            Cutoff::Expired(_, Nanos::MAX) => f.write_str("no reply came, by a test's fault")?,
            Cutoff::Refused(Refusal::Injected, _) => f.write_str("refused, by a test's fault")?,
            Cutoff::Expired(Expiry::Attempt, limit) => write!(f, "timeout of {limit:?} reached")?,
            Cutoff::Expired(Expiry::Idle, limit) => write!(f, "no progress for {limit:?}")?,
            Cutoff::Expired(Expiry::Call, limit) => {
                write!(f, "total timeout of {limit:?} reached")?
            }
            Cutoff::Refused(Refusal::Breaker, name) => write!(f, "breaker {name:?} is open")?,
            Cutoff::Refused(Refusal::Limited, name) => {
                write!(f, "breaker {name:?} is at its limit of attempts at once")?
            }
            Cutoff::Refused(Refusal::Bulkhead, name) => write!(f, "bulkhead {name:?} is full")?,
            Cutoff::Refused(Refusal::NoEndpoint, _) => {
                f.write_str("`endpoints` is empty; give it at least one")?
            }
            Cutoff::Refused(Refusal::RateLimit, name) => {
                write!(f, "the wait for rate limit {name:?} would be too long")?
            }
            Cutoff::Stopped => f.write_str("told to stop while waiting")?,
        }
        match self.0.attempts {
            0 => {}
            1 => f.write_str(" after 1 attempt")?,
            attempts => write!(f, " after {attempts} attempts")?,
        }
        if let Some(last) = &self.0.last_failure {
            write!(f, " (last failure: {}", escaped(last.label))?;
            last.text.iter().try_for_each(|text| write!(f, ": {text}"))?;
            f.write_str(")")?;
        }
        if self.0.is_withheld {
            f.write_str(
                "; not retried, since the attempt may have written: if it is safe to run twice, \
                 say `idempotent = true`",
            )?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.0.limit {
            Cutoff::Expired(..) => io::ErrorKind::TimedOut,
            // Not `Interrupted`, which the standard library's loops take as a reason to go on.
            Cutoff::Refused(..) | Cutoff::Stopped => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
