//! What the macro puts around each `.await` of a body.

use std::future::{Future, IntoFuture};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

pub use crate::context::types::is_transaction;
use crate::context::types::{is_err, nature};
use crate::context::waits::{Nature, Operation};
pub use crate::context::waits::{next_operation, starts_a_task};

/// What is awaited. It has no bounds, or rustc would report one mistake three times.
#[derive(Debug)]
pub struct Await<F>(pub F);

/// The same, with what the macro has seen of it.
#[derive(Debug)]
pub struct AwaitAs<F>(pub Setting, pub F);

/// What the code around an `.await` says of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// Nothing.
    Plain,
    /// Safe to repeat, as a statement in the attempt's own transaction is.
    Safe,
    /// In an async block or a closure. Whatever polls that may have other futures to wait for.
    Inner,
}

impl Setting {
    /// For an `.await` that names variables which may be transactions.
    #[inline]
    pub fn safe_if(in_transaction: bool) -> Self {
        if in_transaction { Self::Safe } else { Self::Plain }
    }
}

impl<F: IntoFuture> IntoFuture for Await<F> {
    type Output = F::Output;
    type IntoFuture = Awaiting<F::IntoFuture>;

    #[inline]
    #[track_caller]
    fn into_future(self) -> Self::IntoFuture {
        AwaitAs(Setting::Plain, self.0).into_future()
    }
}

impl<F: IntoFuture> IntoFuture for AwaitAs<F> {
    type Output = F::Output;
    type IntoFuture = Awaiting<F::IntoFuture>;

    #[inline]
    #[track_caller]
    fn into_future(self) -> Self::IntoFuture {
        let (future, at) = (self.1.into_future(), Location::caller());
        Awaiting { future, at, setting: self.0, operation: Operation::default() }
    }
}

/// An argument of something that, by its name, runs futures. It stays as it is if it is none.
#[derive(Debug)]
pub struct Branch<F>(pub Setting, pub F);

impl<F: IntoFuture> Branch<F> {
    /// An operation of its own.
    #[track_caller]
    pub fn __branch(self) -> Awaiting<F::IntoFuture> {
        AwaitAs(self.0, self.1).into_future()
    }
}

/// What method resolution falls back on.
pub trait NotAFuture<T> {
    /// The argument.
    fn __branch(self) -> T;
}

impl<T> NotAFuture<T> for Branch<T> {
    fn __branch(self) -> T {
        self.1
    }
}

pin_project_lite::pin_project! {
    /// Tells the attempt what its future waits for.
    #[derive(Debug)]
    pub struct Awaiting<F> {
        #[pin]
        future: F,
        at: &'static Location<'static>,
        setting: Setting,
        operation: Operation,
    }
}

impl<F: Future> Future for Awaiting<F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let nature = match (*this.setting, nature::<F>()) {
            // It must not account for the wait of a future beside it.
            (Setting::Inner, Nature::Harmless) => return this.future.poll(cx),
            (Setting::Safe, _) => Nature::Harmless,
            (_, nature) => nature,
        };
        let outer = this.operation.before_poll();
        let polled = this.future.poll(cx);
        match &polled {
            Poll::Pending => this.operation.waits(outer, nature, this.at),
            Poll::Ready(output) => this.operation.ends(outer, nature, this.at, || is_err(output)),
        }
        polled
    }
}
