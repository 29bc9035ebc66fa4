//! Classifies and converts errors, for the attribute and the derive.

use std::any::Any;
use std::borrow::Borrow;
use std::error::Error as StdError;
use std::time::Duration;

use super::arguments::Probe;
use crate::classify::erased::classify_any;
pub use crate::classify::transient::Verdict;
use crate::classify::transient::{Outcome, Transient, type_label};
use crate::outcome::error::Error;

/// `From<Error>`, with an error message that shows the fix.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold the error that this option can produce",
    label = "this needs `{Self}: From<resilience_core::Error>`",
    note = "with thiserror, add this variant: `#[error(transparent)] Resilience(#[from] resilience_core::Error),`",
    note = "for a type from another crate, give the option `into_error = |error| ...` instead, or wrap it in an enum of your own or in `anyhow::Error`"
)]
pub trait FromLimit {
    /// Converts.
    fn from_limit(error: Error) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<Error>> FromLimit for E {
    fn from_limit(error: Error) -> Self {
        error.into()
    }
}

/// The conversion of a function with a limit.
pub fn from_limit<E: FromLimit>(error: Error) -> E {
    E::from_limit(error)
}

/// The conversion of a function without limits, which has no such error to convert.
pub fn no_limits<E>(_: Error) -> E {
    unreachable!("a call without a time limit or a gate is never ended by one")
}

/// Under `retry_if`: the hints of an error that has them.
pub trait Hinted<E> {
    /// Asks the error.
    fn __hints(&self, error: &E, erased: &[Option<&dyn Any>]) -> Verdict;
}

impl<E: Transient> Hinted<E> for Probe<E> {
    fn __hints(&self, error: &E, _: &[Option<&dyn Any>]) -> Verdict {
        Verdict::of(error)
    }
}

/// Under `retry_if`: an error without [`Transient`].
pub trait Unhinted<E> {
    /// Those of a known error behind a type parameter, or else only the type's name. `erased`
    /// has an answer from [`IsStatic`] or [`IsOther`] for each type that is declared `'static`.
    fn __hints(&self, _: &E, erased: &[Option<&dyn Any>]) -> Verdict {
        let known = erased.iter().flatten().find_map(|error| classify_any(*error));
        known.unwrap_or_else(|| Verdict::permanent(type_label::<E>()))
    }
}

impl<E> Unhinted<E> for &Probe<E> {}

/// Asks whether the error's type is `Named`, which the function declares `'static`.
///
/// Method resolution ignores lifetimes, so it cannot ask whether the error is `'static` itself.
pub fn compare<Named: ?Sized, E>(_: &E) -> Probe<(E, Probe<Named>)> {
    Probe::NEW
}

/// An error of the type that [`compare`] named.
pub trait IsStatic<E> {
    /// The error.
    fn __erase<'a>(&self, error: &'a E) -> Option<&'a dyn Any>;
}

impl<E: 'static> IsStatic<E> for Probe<(E, Probe<E>)> {
    fn __erase<'a>(&self, error: &'a E) -> Option<&'a dyn Any> {
        Some(error)
    }
}

/// An error of any other type.
pub trait IsOther<E> {
    /// Nothing.
    fn __erase<'a>(&self, _: &'a E) -> Option<&'a dyn Any> {
        None
    }
}

impl<E, Named: ?Sized> IsOther<E> for &Probe<(E, Probe<Named>)> {}

/// A variant's only field, where it is the library's error.
pub trait LibraryField {
    /// The field.
    fn __library<'a>(&self, field: &'a Error) -> Option<&'a Error> {
        Some(field)
    }
}

impl LibraryField for Probe<Error> {}

/// A variant's only field, where it is anything else.
pub trait OtherField<T: ?Sized> {
    /// Nothing.
    fn __library<'a>(&self, _: &'a T) -> Option<&'a Error> {
        None
    }
}

impl<T: ?Sized> OtherField<T> for &Probe<T> {}

/// A derived type that can be a link in a source chain.
pub trait Chained {
    /// Recognises it.
    fn __in_chain(&self, link: &(dyn StdError + 'static)) -> Option<Verdict>;
}

impl<E: Transient + StdError + 'static> Chained for Probe<E> {
    fn __in_chain(&self, link: &(dyn StdError + 'static)) -> Option<Verdict> {
        link.downcast_ref::<E>().map(Verdict::of)
    }
}

/// A derived type that is not a `std::error::Error`.
pub trait Unchained {
    /// Nothing.
    fn __in_chain(&self, _: &(dyn StdError + 'static)) -> Option<Verdict> {
        None
    }
}

impl<E> Unchained for &Probe<E> {}

/// A `Duration`, or an `Option` of one.
#[diagnostic::on_unimplemented(
    message = "`retry_after` needs a `Duration` or an `Option<Duration>`",
    label = "this is `{Self}`",
    note = "for a number of seconds, write `Duration::from_secs(*field)`"
)]
pub trait Hint {
    /// The wait, if any.
    fn hint(&self) -> Option<Duration>;
}

#[diagnostic::do_not_recommend]
impl Hint for Duration {
    fn hint(&self) -> Option<Duration> {
        Some(*self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Hint> Hint for Option<T> {
    fn hint(&self) -> Option<Duration> {
        self.as_ref()?.hint()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Hint> Hint for &T {
    fn hint(&self) -> Option<Duration> {
        (**self).hint()
    }
}

/// The value of `when` in the derive: a `bool`, or a field that is one.
pub fn condition(value: impl Borrow<bool>) -> bool {
    *value.borrow()
}

/// The value of `retry_after` in the derive.
pub fn hint(value: impl Hint) -> Option<Duration> {
    value.hint()
}

/// How a variant counts for a breaker: as its delegate does, unless `when` disagrees with that.
pub fn outcome(transient: bool, delegate_transient: bool, delegate: Outcome) -> Outcome {
    if transient == delegate_transient { delegate } else { Outcome::failure_if(transient) }
}
