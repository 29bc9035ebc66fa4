//! The option `hedge_after`.

use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::arguments::Probe;
use super::expressions::TimeLimit;
use super::stopping::HasCall;
use crate::base::time::Nanos;
use crate::call::Call;
use crate::call::halt::Failed;
use crate::call::hedge::{Contest, Race};
use crate::classify::transient::Verdict;
use crate::context::waits;
pub use crate::options::hedge::Hedge;

/// An expression for `hedge_after`.
pub fn hedge(delay: impl TimeLimit) -> Option<Hedge> {
    Some(delay.limit().map_or(Hedge::Off, |delay| Hedge::After(Nanos::of(delay))))
}

/// Stands for the classifier of a hedged call, whose errors come already classified.
pub fn classified<E>(_: &E) -> Verdict {
    unreachable!("a hedged turn classifies its own errors")
}

/// An owned argument that is `Clone`: each attempt gets its own.
pub trait EachGetsOne<T> {
    /// Clones.
    fn __share(&self, value: &T) -> T;
}

impl<T: Clone> EachGetsOne<T> for Probe<T> {
    fn __share(&self, value: &T) -> T {
        value.clone()
    }
}

/// Any other owned argument: the attempts borrow it.
pub trait AllBorrowIt<T> {
    /// The same reference.
    fn __share<'a>(&self, value: &'a T) -> &'a T {
        value
    }
}

impl<T> AllBorrowIt<T> for &Probe<T> {}

pin_project_lite::pin_project! {
    /// One attempt and perhaps its hedge, with the wait before them.
    pub struct Hedging<'a, M, F, S, C> {
        call: &'a mut Call,
        contest: Contest<M, S, C>,
        race: Race,
        #[pin]
        first: Option<F>,
        #[pin]
        second: Option<F>,
    }

    impl<M, F, S, C> PinnedDrop for Hedging<'_, M, F, S, C> {
        /// The call itself sees to the attempt that it holds.
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            this.race.abandon(this.call, this.second);
        }
    }
}

impl<M, F, S, C> fmt::Debug for Hedging<'_, M, F, S, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hedging").field(&self.call).finish()
    }
}

impl<M, F, S, C, T, E> Future for Hedging<'_, M, F, S, C>
where
    M: Fn() -> F,
    F: Future,
    S: Fn(F::Output) -> Result<T, E>,
    C: FnMut(&E) -> Verdict,
{
    type Output = Result<T, Failed<E>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let polled = this.race.poll(this.call, cx, [this.first, this.second], this.contest);
        waits::account(polled.is_pending());
        polled
    }
}

impl<M, F, S, C> HasCall for Hedging<'_, M, F, S, C> {
    fn call(self: Pin<&mut Self>) -> &mut Call {
        self.project().call
    }
}

/// The next attempt, which `make` may be asked to double.
pub fn hedged<M, F, S, C, T, E>(
    call: &mut Call,
    make: M,
    into_result: S,
    classify: C,
) -> Hedging<'_, M, F, S, C>
where
    M: Fn() -> F,
    F: Future,
    S: Fn(F::Output) -> Result<T, E>,
    C: FnMut(&E) -> Verdict,
{
    Hedging {
        call,
        contest: Contest { make, into_result, classify },
        race: Race::default(),
        first: None,
        second: None,
    }
}
