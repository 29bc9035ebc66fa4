//! The verdict on the library's own error.

use super::transient::{Class, Outcome, Verdict, transient_by};
use crate::report::error::{Cutoff, Error};

fn classify(error: &Error) -> Verdict {
    Verdict {
        no_effect: error.0.no_effect,
        ends_a_write: error.0.ends_a_write,
        retry_after: error.retry_after(),
        already_retried: error.0.attempts > 1 && error.0.limit != Cutoff::Stopped,
        outcome: if error.0.dependency_hung { Outcome::Failure } else { Outcome::Ignore },
        class: if matches!(error.0.limit, Cutoff::Expired(..)) {
            Class::Timeout
        } else {
            Class::Other
        },
        ..Verdict::transient(error.kind().as_str())
    }
}

transient_by!(
    /// Every kind is transient. Breakers ignore the refusals, which had no effect unless an
    /// earlier attempt may have had one. More than one attempt counts as already retried,
    /// unless the call was stopped.
    Error,
    |error| classify(error)
);
