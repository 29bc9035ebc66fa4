//! Classifies and converts errors, for the attribute.

use std::any::Any;

use super::arguments::Probe;
use crate::classify::erased::classify_any;
use crate::classify::transient::{Transient, type_label};
pub use crate::classify::verdict::Verdict;
use crate::report::error::Error;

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
    unreachable!("a call without a time limit or a guard is never ended by one")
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
        known.unwrap_or_else(|| Verdict::unplaced(type_label::<E>()))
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
