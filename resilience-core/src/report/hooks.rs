//! What hooks are told.

use std::time::Duration;

use super::event::GiveUpReason;
use crate::base::time::Nanos;

/// The retry that is about to happen, as `on_retry` sees it.
///
/// ```
/// #[resilience_core::resilient(on_retry = |error, retry| {
///     println!("attempt {} failed ({error}); waiting {:?}", retry.attempt(), retry.wait());
/// })]
/// async fn fetch() -> std::io::Result<()> {
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retry {
    pub(crate) attempt: u32,
    pub(crate) wait: Duration,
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

/// How a call ended without success, as `fallback` and `annotate_err` see it.
///
/// ```
/// #[resilience_core::resilient(fallback = async |_error, why| {
///     println!("no rate after {} attempts: {}", why.attempts(), why.reason());
///     Ok(1.0)
/// })]
/// async fn exchange_rate() -> std::io::Result<f64> {
///     Ok(1.08)
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GiveUp {
    pub(crate) reason: GiveUpReason,
    pub(crate) attempts: u32,
    pub(crate) may_have_had_effect: bool,
    pub(crate) in_doubt: bool,
    pub(crate) elapsed: Nanos,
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

    /// The time from the start of the call, waits included.
    pub fn elapsed(&self) -> Duration {
        self.elapsed.duration()
    }

    /// `false` only if every attempt is known to have changed nothing, and no fallback has failed.
    pub fn may_have_had_effect(&self) -> bool {
        self.may_have_had_effect
    }

    /// Whether some attempt may have taken effect, and got no final answer. See [`Report::in_doubt`](crate::Report::in_doubt).
    pub fn in_doubt(&self) -> bool {
        self.in_doubt
    }
}
