//! Options whose values are hooks.

use std::fmt::Display;
use std::future::Future;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::call::Call;
use crate::report::error::Error;
use crate::report::hooks::{GiveUp, Retry};

/// Calls a `retry_if` or a `retry_ok_if`, giving its closure the type that it needs.
pub fn ask<T>(value: &T, predicate: impl FnOnce(&T) -> bool) -> bool {
    predicate(value)
}

/// Calls a `fallback_if`.
pub fn ask_why<E>(error: &E, why: &GiveUp, predicate: impl FnOnce(&E, &GiveUp) -> bool) -> bool {
    predicate(error, why)
}

/// Calls an `on_retry`.
pub fn notify<E>(error: &E, retry: &Retry, hook: impl FnOnce(&E, &Retry)) {
    hook(error, retry);
}

pin_project_lite::pin_project! {
    /// An async `on_retry`.
    #[derive(Debug)]
    pub struct Notifying<'a, F> {
        call: &'a mut Call,
        #[pin]
        hook: Option<F>,
    }
}

impl<F: Future<Output = ()>> Future for Notifying<'_, F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        this.call.poll_hook(cx, this.hook)
    }
}

/// Runs an async `on_retry`.
pub fn notifying<F: Future<Output = ()>>(call: &mut Call, hook: F) -> Notifying<'_, F> {
    Notifying { call, hook: Some(hook) }
}

/// Calls a `delay` that takes only the retry's number.
pub fn delay_by_number(retry: u32, delay: impl FnOnce(u32) -> Duration) -> Duration {
    delay(retry)
}

/// Calls a `delay` that takes the error too.
pub fn delay_by_error<E>(
    retry: u32,
    error: &E,
    delay: impl FnOnce(u32, &E) -> Duration,
) -> Duration {
    delay(retry, error)
}

/// A `delay` that is not written as a closure. `Form` only keeps the impls from overlapping.
#[diagnostic::on_unimplemented(
    message = "`delay` needs a closure or a function that gives a `Duration`",
    label = "this is `{Self}`",
    note = "it takes `retry: u32`, or `retry: u32, error: &E`"
)]
pub trait Delay<E, Form> {
    /// Calls it.
    fn delay(self, retry: u32, error: &E) -> Duration;
}

#[diagnostic::do_not_recommend]
impl<F: FnOnce(u32) -> Duration, E> Delay<E, [(); 1]> for F {
    fn delay(self, retry: u32, _: &E) -> Duration {
        self(retry)
    }
}

#[diagnostic::do_not_recommend]
impl<F: FnOnce(u32, &E) -> Duration, E> Delay<E, [(); 2]> for F {
    fn delay(self, retry: u32, error: &E) -> Duration {
        self(retry, error)
    }
}

/// Calls a `delay` of either form.
pub fn delay_by_either<E, Form>(retry: u32, error: &E, delay: impl Delay<E, Form>) -> Duration {
    delay.delay(retry, error)
}

/// Calls an `annotate_err`.
pub fn annotate<E>(call: &mut Call, error: E, hook: impl FnOnce(E, &GiveUp) -> E) -> E {
    let why = call.why();
    call.hook(|| hook(error, &why))
}

/// Calls an `into_error`.
pub fn convert<E>(error: Error, into_error: impl FnOnce(Error) -> E) -> E {
    into_error(error)
}

/// For the `into_error` of a call with one attempt, which may use up what it captures.
pub fn once<E>(convert: impl FnOnce(Error) -> E) -> impl FnMut(Error) -> E {
    let mut convert = Some(convert);
    move |error| convert.take().expect("only a call that may retry converts twice")(error)
}

/// An error whose text is wanted. If it has none, method resolution goes on to [`Mute`].
#[derive(Debug)]
pub struct ErrorText<'a, E>(pub &'a E);

impl<E: Display> ErrorText<'_, E> {
    /// With its causes, where the type prints those on request.
    pub fn __text(&self) -> Option<String> {
        Some(format!("{:#}", self.0))
    }
}

/// See [`ErrorText`].
#[derive(Debug)]
pub struct Mute;

impl Mute {
    /// Nothing.
    pub fn __text(&self) -> Option<String> {
        None
    }
}

impl<E> Deref for ErrorText<'_, E> {
    type Target = Mute;

    fn deref(&self) -> &Mute {
        &Mute
    }
}
