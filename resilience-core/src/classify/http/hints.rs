//! Saves a server's hints from being dropped with the error that holds them.

use crate::classify::transient::{Class, Verdict};
use crate::context::{self, attempt};

/// Gives an error's hints to the attempt when dropped, unless it is [disarmed](Self::disarm).
///
/// An attempt that times out drops its body inside its own context, and fails with another error.
pub(super) struct Hints(Verdict);

impl Hints {
    pub(super) fn guard(verdict: Verdict) -> Self {
        Self(verdict)
    }

    /// The error is back with the caller, who may handle it and go on to fail in another way.
    pub(super) fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for Hints {
    fn drop(&mut self) {
        if let Some(wait) = self.0.retry_after {
            attempt::retry_after(wait);
        }
        if self.0.already_retried {
            context::innermost(|scope| scope.notes.nested_gave_up = true);
        }
        if self.0.class == Class::DoNotRetry {
            // Unlike the note above, this also ends a call with "unlimited" or `retry_nested`.
            attempt::mark_effect();
        }
    }
}
