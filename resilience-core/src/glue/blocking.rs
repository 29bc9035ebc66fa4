//! What a blocking function calls, where an async one awaits.

use std::future::Future;
use std::pin::Pin;

use crate::call::Call;
use crate::call::blocking::run_attempt;
use crate::call::halt::Failed;
use crate::context::waits;

/// The next attempt, with the wait before it.
pub fn blocking_attempt<R, T, E>(
    call: &mut Call,
    body: impl FnOnce() -> R,
    into_result: impl FnOnce(R) -> Result<T, E>,
    signal: Pin<&mut Option<impl Future>>,
) -> Result<T, Failed<E>> {
    run_attempt(call, signal, || into_result(body()))
}

/// The fallback, after the call gave up.
pub fn blocking_fallback<T, E>(
    call: &mut Call,
    fallback: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    call.start_fallback();
    let result = call.in_fallback(|| waits::around_blocking(fallback));
    call.end_fallback(result.is_ok());
    result
}
