//! What stands in each place of a `Run`, whether or not its setter was called.

use std::future::{Future, IntoFuture, Pending};
use std::time::Duration;

use crate::classify::erased::{classify_any, text_of_any};
use crate::classify::transient::{Transient, Verdict, type_label};
use crate::engine::judgement::ByNumber;
use crate::outcome::error::Error;
use crate::outcome::hooks::Retry;

/// The error's own `Transient` or `From` does the job.
#[derive(Debug)]
pub struct ByTrait;

/// The closure of `retry_if`.
#[derive(Debug)]
pub struct Predicate<P>(pub(super) P);

/// What any other setter was given.
#[derive(Debug)]
pub struct Given<G>(pub(super) G);

/// A hook that was not set.
#[derive(Debug)]
pub struct Absent;

pub type NoHooks = (Absent, Absent, Absent, Absent);

/// The closure of `Policy::blocking`.
#[derive(Debug)]
pub struct Blocking<F>(pub(super) F);

/// A closure that makes attempts, of either kind.
pub trait Attempts {
    type Value;
    type Error;
}

impl<F: FnMut() -> Fut, Fut: Future<Output = Result<T, E>>, T, E> Attempts for F {
    type Value = T;
    type Error = E;
}

impl<F: FnMut() -> Result<T, E>, T, E> Attempts for Blocking<F> {
    type Value = T;
    type Error = E;
}

#[diagnostic::on_unimplemented(
    message = "`{E}` does not say which errors to retry",
    note = "derive `Transient` for it, or add `.retry_if(|error| ...)`"
)]
pub trait Classify<E> {
    fn classify(&mut self, error: &E) -> Verdict;

    /// Nothing says that `E` is `Display`, so only some errors can give their text.
    fn text(&self, error: &E) -> Option<String>;
}

#[diagnostic::do_not_recommend]
impl<E: Transient> Classify<E> for ByTrait {
    fn classify(&mut self, error: &E) -> Verdict {
        Verdict::of(error)
    }

    fn text(&self, error: &E) -> Option<String> {
        error.__text()
    }
}

impl<E: 'static, P: FnMut(&E) -> bool> Classify<E> for Predicate<P> {
    fn classify(&mut self, error: &E) -> Verdict {
        let hints = classify_any(error).unwrap_or_else(|| Verdict::permanent(type_label::<E>()));
        hints.overruled((self.0)(error))
    }

    fn text(&self, error: &E) -> Option<String> {
        text_of_any(error)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{E}` cannot hold the error of a policy's timeout or refusal",
    note = "implement `From<resilience_core::Error>` for it, or add `.into_error(|error| ...)`"
)]
pub trait Convert<E> {
    fn convert(&mut self, error: Error) -> E;
}

#[diagnostic::do_not_recommend]
impl<E: From<Error>> Convert<E> for ByTrait {
    fn convert(&mut self, error: Error) -> E {
        error.into()
    }
}

impl<E, G: FnMut(Error) -> E> Convert<E> for Given<G> {
    fn convert(&mut self, error: Error) -> E {
        (self.0)(error)
    }
}

type OnRetry<'a, E> = &'a mut dyn FnMut(&E, &Retry);

pub trait Notify<E> {
    fn hook(&mut self) -> Option<OnRetry<'_, E>> {
        None
    }
}

impl<E> Notify<E> for Absent {}

impl<E, G: FnMut(&E, &Retry)> Notify<E> for Given<G> {
    fn hook(&mut self) -> Option<OnRetry<'_, E>> {
        Some(&mut self.0)
    }
}

pub trait Check<T> {
    fn hook(&mut self) -> Option<&mut dyn FnMut(&T) -> bool> {
        None
    }
}

impl<T> Check<T> for Absent {}

impl<T, G: FnMut(&T) -> bool> Check<T> for Given<G> {
    fn hook(&mut self) -> Option<&mut dyn FnMut(&T) -> bool> {
        Some(&mut self.0)
    }
}

pub trait Delay {
    fn schedule(&mut self) -> ByNumber<'_> {
        None
    }
}

impl Delay for Absent {}

impl<G: FnMut(u32) -> Duration> Delay for Given<G> {
    fn schedule(&mut self) -> ByNumber<'_> {
        Some(&mut self.0)
    }
}

pub trait Stop {
    type Signal: Future;

    fn signal(self) -> Option<Self::Signal>;
}

impl Stop for Absent {
    type Signal = Pending<()>;

    fn signal(self) -> Option<Pending<()>> {
        None
    }
}

impl<G: IntoFuture> Stop for Given<G> {
    type Signal = G::IntoFuture;

    fn signal(self) -> Option<G::IntoFuture> {
        Some(self.0.into_future())
    }
}
