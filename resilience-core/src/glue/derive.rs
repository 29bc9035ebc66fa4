//! What the derive builds a verdict from.

use std::borrow::Borrow;
use std::error::Error as StdError;
use std::fmt::Display;
use std::time::Duration;

use super::arguments::Probe;
use crate::classify::transient::{Transient, text_of};
use crate::classify::verdict::{Outcome, Verdict};

/// A variant's verdict, to which each key of its mark is applied by the method of that name.
#[derive(Clone, Copy, Debug)]
pub struct Draft(pub Verdict);

impl Draft {
    /// A variant with no `#[transient]`, and no error inside to ask.
    pub fn permanent(label: &'static str) -> Verdict {
        Verdict::permanent(label)
    }

    /// A variant whose author wrote `#[transient]`.
    pub fn transient(label: &'static str) -> Verdict {
        Self::vouched(Verdict::transient(label))
    }

    /// The same, where it holds the library's error.
    pub fn vouched(verdict: Verdict) -> Verdict {
        Verdict { vouched: true, ..verdict }
    }

    /// A delegate that is `None` says nothing, so it is neither retried nor counted as health.
    pub fn absent(label: &'static str) -> Verdict {
        Verdict::permanent(label).counting_as(Outcome::Ignore)
    }

    /// A source that cannot be asked.
    pub fn unrecognised() -> Verdict {
        Verdict::UNRECOGNISED
    }

    /// The key `when`.
    pub fn when(self, transient: bool) -> Self {
        Self(self.0.transient_if(transient))
    }

    /// The key `retry_after`.
    pub fn retry_after(self, retry_after: Option<Duration>) -> Self {
        Self(Verdict { retry_after, ..self.0 })
    }

    /// The key `no_effect`.
    pub fn no_effect(self) -> Self {
        Self(self.0.without_effect())
    }

    /// The key `over_quota`.
    pub fn over_quota(self) -> Self {
        Self(Verdict { over_quota: true, ..self.0 })
    }

    /// The key `already_retried`.
    pub fn already_retried(self) -> Self {
        Self(Verdict { already_retried: true, ..self.0 })
    }

    /// The key `breaker`.
    pub fn breaker(self, outcome: Outcome) -> Self {
        Self(self.0.counting_as(outcome))
    }
}

/// A derived type that has a message.
pub trait Worded<E: ?Sized> {
    /// The message.
    fn __words(&self, error: &E) -> Option<String>;
}

impl<E: Display + ?Sized> Worded<E> for Probe<E> {
    fn __words(&self, error: &E) -> Option<String> {
        text_of(error)
    }
}

/// A derived type that is not `Display`.
pub trait Unworded<E: ?Sized> {
    /// Nothing.
    fn __words(&self, _: &E) -> Option<String> {
        None
    }
}

impl<E: ?Sized> Unworded<E> for &Probe<E> {}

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
