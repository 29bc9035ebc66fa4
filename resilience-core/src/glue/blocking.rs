//! What a blocking function calls, where an async one awaits.

use std::future::Future;
use std::pin::Pin;

use crate::context::waits;
use crate::engine::call::{Call, HoldsPlan};
use crate::engine::judgement::Failed;

impl<P: HoldsPlan> Call<P> {
    /// The next attempt, with the wait before it.
    pub fn blocking_attempt<R, T, E>(
        &mut self,
        body: impl FnOnce() -> R,
        into_result: impl FnOnce(R) -> Result<T, E>,
        signal: Pin<&mut Option<impl Future>>,
    ) -> Result<T, Failed<E>> {
        self.run_attempt(signal, || into_result(body()))
    }

    /// The fallback, after the call gave up.
    pub fn blocking_fallback<T, E>(
        &mut self,
        fallback: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        self.start_fallback();
        let result = self.in_fallback(|| waits::around_blocking(fallback));
        self.end_fallback(result.is_ok());
        result
    }
}
