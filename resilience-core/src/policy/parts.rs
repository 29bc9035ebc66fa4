//! How a `Run` classifies and converts errors, whether or not their setters were called.

use crate::classify::erased::{classify_any, text_of_any};
use crate::classify::transient::{Transient, Verdict, type_label};
use crate::report::error::Error;

/// The error's own `Transient` or `From` does the job.
#[derive(Debug)]
pub struct ByTrait;

/// The closure of `retry_if`.
#[derive(Debug)]
pub struct Predicate<P>(pub(super) P);

/// The closure of `into_error`.
#[derive(Debug)]
pub struct Conversion<G>(pub(super) G);

/// The closure of `Policy::blocking`.
#[derive(Debug)]
pub struct Blocking<F>(pub(super) F);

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
        let hints = classify_any(error).unwrap_or_else(|| Verdict::unplaced(type_label::<E>()));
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

impl<E, G: FnMut(Error) -> E> Convert<E> for Conversion<G> {
    fn convert(&mut self, error: Error) -> E {
        (self.0)(error)
    }
}
