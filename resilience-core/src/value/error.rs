//! The error for an attempt that the library itself ended or refused.

use std::{fmt, io};

use super::name::{Name, spelled};
use super::time::Span;
use super::transient::{Outcome, Verdict, transient_by};

/// Which limit ended or refused the attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The attempt ran past `timeout`.
    Timeout,
    /// The call ran past `total_timeout`.
    TotalTimeout,
    /// The circuit breaker refused the attempt.
    BreakerOpen,
    /// The bulkhead refused the attempt.
    BulkheadFull,
}

spelled!(ErrorKind {
    Timeout = "timeout",
    TotalTimeout = "total_timeout",
    BreakerOpen = "breaker_open",
    BulkheadFull = "bulkhead_full",
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Timeout(Span),
    TotalTimeout(Span),
    Breaker(Name),
    Bulkhead(Name),
}

impl Limit {
    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::Timeout(_) => ErrorKind::Timeout,
            Self::TotalTimeout(_) => ErrorKind::TotalTimeout,
            Self::Breaker(_) => ErrorKind::BreakerOpen,
            Self::Bulkhead(_) => ErrorKind::BulkheadFull,
        }
    }
}

/// The library ended the last attempt of a call, or refused the next one.
///
/// In every other case the caller gets the function's own last error. This one
/// reaches the caller through `From`, so it is usually a variant of that error:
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
pub struct Error {
    pub(crate) function: Name,
    pub(crate) limit: Limit,
    pub(crate) attempts: u32,
    pub(crate) last_failure: Option<&'static str>,
    /// The limit cut short a body that had a fair chance to finish.
    pub(crate) dependency_hung: bool,
    pub(crate) no_effect: bool,
}

impl Error {
    /// Which limit it was.
    pub fn kind(&self) -> ErrorKind {
        self.limit.kind()
    }

    /// The attempts that the call made. One that timed out in a bulkhead's queue counts; a
    /// refused one does not.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    pub(crate) fn verdict(&self) -> Verdict {
        Verdict {
            no_effect: self.no_effect,
            already_retried: self.attempts > 1,
            outcome: if self.dependency_hung { Outcome::Failure } else { Outcome::Ignore },
            ..Verdict::transient(self.kind().as_str())
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.function)?;
        match &self.limit {
            Limit::Timeout(limit) => write!(f, "timeout of {limit:?} reached")?,
            Limit::TotalTimeout(limit) => write!(f, "total timeout of {limit:?} reached")?,
            Limit::Breaker(name) => write!(f, "breaker {name:?} is open")?,
            Limit::Bulkhead(name) => write!(f, "bulkhead {name:?} is full")?,
        }
        match self.attempts {
            0 => {}
            1 => f.write_str(" after 1 attempt")?,
            attempts => write!(f, " after {attempts} attempts")?,
        }
        match self.last_failure {
            Some(label) => write!(f, " (last failure: {label})"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

transient_by!(
    /// Every kind is transient. Breakers ignore the refusals, which had no effect unless an
    /// earlier attempt may have had one. More than one attempt counts as already retried.
    Error,
    |error| error.verdict()
);

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Timeout | ErrorKind::TotalTimeout => io::ErrorKind::TimedOut,
            ErrorKind::BreakerOpen | ErrorKind::BulkheadFull => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
