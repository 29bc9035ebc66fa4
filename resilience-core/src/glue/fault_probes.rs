//! Finds out whether a function's error can hold the library's, for `faults`.

use super::arguments::Probe;
use super::classify::no_limits;
use crate::call::Call;
use crate::report::error::Error;

/// A method of `&Probe<Result<T, E>>` resolves to this if `E` converts.
pub trait Converts<E> {
    /// Tells the call.
    fn __allow_faults(&self, call: &mut Call);

    /// Converts.
    fn __convert(&self, error: Error) -> E;
}

impl<T, E: From<Error>> Converts<E> for Probe<Result<T, E>> {
    fn __allow_faults(&self, call: &mut Call) {
        call.allow_faults();
    }

    fn __convert(&self, error: Error) -> E {
        error.into()
    }
}

/// And otherwise, one autoref later, to this.
pub trait DoesNotConvert {
    /// Does nothing.
    fn __allow_faults(&self, _: &mut Call) {}

    /// Never runs.
    fn __convert<E>(&self, error: Error) -> E {
        no_limits(error)
    }
}

impl<R> DoesNotConvert for &Probe<R> {}
