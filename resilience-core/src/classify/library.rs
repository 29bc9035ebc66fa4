//! The verdict on the library's own error.

use super::transient::{Outcome, Verdict, transient_by};
use crate::outcome::error::{Error, Limit};

impl Error {
    pub(crate) fn verdict(&self) -> Verdict {
        Verdict {
            no_effect: self.no_effect,
            already_retried: self.attempts > 1 && self.limit != Limit::Stopped,
            outcome: if self.dependency_hung { Outcome::Failure } else { Outcome::Ignore },
            ..Verdict::transient(self.kind().as_str())
        }
    }
}

transient_by!(
    /// Every kind is transient. Breakers ignore the refusals, which had no effect unless an
    /// earlier attempt may have had one. More than one attempt counts as already retried,
    /// unless the call was stopped.
    Error,
    |error| error.verdict()
);
