//! The option `hedge_after`.

use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::arguments::Probe;
use super::expressions::TimeLimit;
use super::stopping::HasCall;
use crate::base::time::Nanos;
use crate::classify::transient::Verdict;
use crate::context::waits;
use crate::engine::call::{Call, HoldsPlan};
use crate::engine::hedging::Race;
use crate::engine::judgement::Failed;
pub use crate::options::hedge::Hedge;

/// An expression for `hedge_after`.
pub fn hedge(delay: impl TimeLimit) -> Option<Hedge> {
    Some(delay.limit().map_or(Hedge::OFF, |delay| Hedge::after(Nanos::of(delay))))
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
    pub struct Hedging<'a, P: HoldsPlan, M, F, S, C> {
        call: &'a mut Call<P>,
        make: M,
        into_result: S,
        classify: C,
        race: Race,
        #[pin]
        first: Option<F>,
        #[pin]
        second: Option<F>,
    }

    impl<P: HoldsPlan, M, F, S, C> PinnedDrop for Hedging<'_, P, M, F, S, C> {
        /// The call itself sees to the attempt that it holds.
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            this.race.drop_the_other(this.call, &mut [this.first, this.second], true);
        }
    }
}

impl<P: HoldsPlan, M, F, S, C> fmt::Debug for Hedging<'_, P, M, F, S, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hedging").field(&self.call).finish()
    }
}

impl<P: HoldsPlan, M, F, S, C, T, E> Future for Hedging<'_, P, M, F, S, C>
where
    M: Fn() -> F,
    F: Future,
    S: Fn(F::Output) -> Result<T, E>,
    C: FnMut(&E) -> Verdict,
{
    type Output = Result<T, Failed<E>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let polled = this.race.poll(
            this.call,
            cx,
            [this.first, this.second],
            this.make,
            this.into_result,
            this.classify,
        );
        waits::account(polled.is_pending());
        polled
    }
}

impl<P: HoldsPlan, M, F, S, C> HasCall for Hedging<'_, P, M, F, S, C> {
    type Plan = P;

    fn call(self: Pin<&mut Self>) -> &mut Call<P> {
        self.project().call
    }
}

impl<P: HoldsPlan> Call<P> {
    /// The next attempt, which `make` may be asked to double.
    pub fn hedged<M, F, S, C, T, E>(
        &mut self,
        make: M,
        into_result: S,
        classify: C,
    ) -> Hedging<'_, P, M, F, S, C>
    where
        M: Fn() -> F,
        F: Future,
        S: Fn(F::Output) -> Result<T, E>,
        C: FnMut(&E) -> Verdict,
    {
        Hedging {
            call: self,
            make,
            into_result,
            classify,
            race: Race::default(),
            first: None,
            second: None,
        }
    }
}
