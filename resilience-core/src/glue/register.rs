//! `register_transient!`, and what its closure may return.

#[cfg(feature = "discovery")]
pub use crate::classify::registered::RESILIENCE_ERROR_RULES;
use crate::classify::registered::Ruling;
pub use crate::classify::registered::{Rule, RuleFor};
use crate::classify::transient::{Transient, Verdict};

/// Classifies an error type once, for wherever it turns up inside a box, an `anyhow::Error`, an
/// `eyre::Report`, an `io::Error` or a derived error. It needs the default feature `discovery`.
///
/// ```
/// use resilience_core::{Transient, register_transient};
/// use std::sync::mpsc::RecvTimeoutError;
///
/// register_transient!(RecvTimeoutError, |error| *error == RecvTimeoutError::Timeout);
///
/// let boxed: Box<dyn std::error::Error> = Box::new(RecvTimeoutError::Timeout);
/// assert!(boxed.is_transient());
/// ```
///
/// | The closure returns | Meaning |
/// | --- | --- |
/// | A `bool` | Whether the error is transient. |
/// | A [`Transient`](trait@Transient) value, or a reference to one | All of that value's answers, such as its hint and its label. |
/// | An `Option` of either | `None` classifies the error as if it were not registered. |
///
/// The closure beats the library's own rule for the type. Without a closure,
/// `register_transient!(Type)` lets a hand-written `Transient` impl be found. The derive does that
/// by itself, except for generic types.
///
/// - The closure can capture nothing. Inside it, `error.is_transient()` gives the library's own answer.
/// - With a `bool`, a known error inside keeps its hint and its other answers. Breakers ignore an error that only
///   this `false` speaks for.
/// - The first known error in a source chain decides, so a closure for `io::Error` is not asked about one inside a
///   `reqwest::Error`.
/// - `send_checked()` and `http::Error` ask a closure for `reqwest::Error`, which can withdraw a claim of no effect
///   but cannot make one. For an error status from `send_checked()`, register `http::Error`.
/// - Two closures for one type are both asked. The error is transient, or had no effect, only if both say so. The
///   longer hint counts, and breakers ignore the error if the two count it differently.
/// - Under `retry_if`, the closure gives every answer but the retry. If the type is an annotated function's own
///   error, add `where TheError: 'static` to the function, or the hint is lost.
/// - An `anyhow::Error` or `eyre::Report` that was converted into a box hides the type of its outermost error. With
///   anyhow, `reallocate_into_boxed_dyn_error_without_backtrace` keeps it.
///
/// [Errors](crate::guide::errors#another-crates-error) in the guide has the details.
#[macro_export]
macro_rules! register_transient {
    ($type:ty $(,)?) => {
        $crate::__private::list_registered!($type);
    };
    ($type:ty, $rule:expr $(,)?) => {
        $crate::__private::list_registered!($type, $rule);
    };
    ($($other:tt)*) => {
        ::core::compile_error!(
            "expected one type and one closure: `register_transient!(Type, |error| ...)`"
        );
    };
}

/// What the closure may return. `Form` only keeps the impls from overlapping.
#[diagnostic::on_unimplemented(
    message = "the closure of `register_transient!` cannot return `{Self}`",
    label = "this must give a `bool`, a `Transient` value, or an `Option` of either"
)]
pub trait RuleAnswer<Form> {
    /// What it says.
    fn ruling(self) -> Ruling;
}

#[diagnostic::do_not_recommend]
impl RuleAnswer<bool> for bool {
    fn ruling(self) -> Ruling {
        Ruling::Retry(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Transient> RuleAnswer<()> for T {
    fn ruling(self) -> Ruling {
        Ruling::Whole(Verdict::of(&self))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Transient + ?Sized> RuleAnswer<&()> for &T {
    fn ruling(self) -> Ruling {
        Ruling::Whole(Verdict::of(self))
    }
}

#[diagnostic::do_not_recommend]
impl<Form, A: RuleAnswer<Form>> RuleAnswer<Option<Form>> for Option<A> {
    fn ruling(self) -> Ruling {
        self.map_or(Ruling::Silent, A::ruling)
    }
}

/// Runs the closure, whose answer may borrow from the error.
pub fn ruling<'a, E, Form, A: RuleAnswer<Form>>(
    error: &'a E,
    rule: impl FnOnce(&'a E) -> A,
) -> Ruling {
    rule(error).ruling()
}
