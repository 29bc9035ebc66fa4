//! The futures that an annotated function awaits.

use std::future::{Future, IntoFuture, Ready, ready};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::stopping::HasCall;
use crate::call::Call;
use crate::call::halt::{Failed, Next, Schedule};
use crate::classify::transient::Verdict;
use crate::context::waits;
use crate::report::error::Error;
use crate::report::hooks::GiveUp;

/// A `Result`, under any alias.
#[diagnostic::on_unimplemented(
    message = "#[resilient] needs a function that returns a `Result`, to tell a failure from a success",
    label = "this is `{Self}`",
    note = "change the return type to `Result<{Self}, YourError>`"
)]
pub trait Fallible: Sized {
    /// `T`.
    type Value;
    /// `E`.
    type Error;

    /// The identity.
    fn into_result(self) -> Result<Self::Value, Self::Error>;

    /// The identity.
    fn from_result(result: Result<Self::Value, Self::Error>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T, E> Fallible for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn into_result(self) -> Self {
        self
    }

    #[inline]
    fn from_result(result: Self) -> Self {
        result
    }
}

/// The body's output, as a `Result`.
#[inline]
pub fn into_result<R: Fallible<Value = T, Error = E>, T, E>(output: R) -> Result<T, E> {
    output.into_result()
}

/// A `Result`, as the function's output.
#[inline]
pub fn from_result<R: Fallible<Value = T, Error = E>, T, E>(result: Result<T, E>) -> R {
    R::from_result(result)
}

pin_project! {
    /// One attempt, with the wait before it.
    #[derive(Debug)]
    pub struct Attempting<'a, F, S> {
        call: &'a mut Call,
        into_result: S,
        #[pin]
        body: Option<F>,
    }
}

impl<F, S> HasCall for Attempting<'_, F, S> {
    fn call(self: Pin<&mut Self>) -> &mut Call {
        self.project().call
    }
}

impl<F: Future, S: Fn(F::Output) -> Result<T, E>, T, E> Future for Attempting<'_, F, S> {
    type Output = Result<T, Failed<E>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let polled = this.call.poll_attempt(cx, this.body, |_| {}, &*this.into_result);
        waits::account(polled.is_pending());
        polled
    }
}

pin_project! {
    /// A fallback, run inside the call's context.
    #[derive(Debug)]
    pub struct Fallback<'a, F> {
        call: &'a mut Call,
        #[pin]
        fallback: F,
    }
}

impl<F: Future<Output = Result<T, E>>, T, E> Future for Fallback<'_, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let polled = this.call.in_fallback(|| waits::around_body(|| this.fallback.poll(cx)));
        waits::account(polled.is_pending());
        let result = ready!(polled);
        this.call.end_fallback(result.is_ok());
        Poll::Ready(result)
    }
}

/// The next attempt.
#[inline]
pub fn attempt<F: Future, S: Fn(F::Output) -> R, R>(
    call: &mut Call,
    body: F,
    into_result: S,
) -> Attempting<'_, F, S> {
    Attempting { into_result, call, body: Some(body) }
}

/// Always `Some`. With a bare `Infallible` for a result, older compilers warn of what follows.
#[inline(always)]
pub fn judged<E>(
    call: &mut Call,
    failed: Failed<E>,
    classify: impl FnOnce(&E) -> Verdict,
    convert: impl FnMut(Error) -> E,
    schedule: Schedule<'_, E>,
) -> Option<(E, Next)> {
    Some(call.judge(failed, classify, convert, schedule))
}

/// The fallback, after the call gave up.
pub fn fallback<F: Future>(call: &mut Call, fallback: F) -> Fallback<'_, F> {
    call.start_fallback();
    Fallback { call, fallback }
}

/// Calls a `fallback`, giving its closure the types that it needs.
pub fn rescue<E, F>(error: E, why: GiveUp, fallback: impl FnOnce(E, GiveUp) -> F) -> F {
    fallback(error, why)
}

/// What a `fallback` returns. `Form` only keeps the impls from overlapping.
#[diagnostic::on_unimplemented(
    message = "`fallback` must give the function's `Result`, or a future of it",
    label = "this gives `{Self}`",
    note = "write `fallback = async |error, why| Ok(value)`"
)]
pub trait Awaitable<Form> {
    /// Itself, or one that is ready.
    type Future;

    /// Makes that.
    fn future(self) -> Self::Future;
}

#[diagnostic::do_not_recommend]
impl<F: IntoFuture> Awaitable<[(); 0]> for F {
    type Future = F;

    fn future(self) -> F {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T, E> Awaitable<[(); 1]> for Result<T, E> {
    type Future = Ready<Self>;

    fn future(self) -> Ready<Self> {
        ready(self)
    }
}

/// Lets a `fallback` be async or not.
pub fn awaitable<A: Awaitable<Form, Future = F>, Form, F>(returned: A) -> F {
    returned.future()
}
