//! The trait by which an error gives its verdict.

use std::fmt::{Display, Write};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use super::verdict::{Class, Outcome, Verdict};

/// An error that knows whether another attempt could succeed.
///
/// Usually derived; see [`Transient`](macro@crate::Transient). By hand, one method is enough:
///
/// ```
/// struct Reply(u16);
///
/// impl resilience_core::Transient for Reply {
///     fn is_transient(&self) -> bool {
///         (400..500).contains(&self.0) // SMTP: 4xx means "try later"
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say which of its values are worth a retry",
    label = "`{Self}` does not implement `Transient`",
    note = "add `#[derive(Transient)]` to it; a variant with a `#[from]` or `#[source]` error needs no mark, since that error decides",
    note = "write `#[transient(delegate)]` on any other variant that wraps an error, and `#[transient]` only on one that is always worth a retry",
    note = "for a type from another crate, give the option `retry_if = |error| ...` instead, or box the error and add `register_transient!(Type, |error| ...)`",
    note = "a resilience-core feature of the crate's name covers anyhow 1, eyre 0.6, redis 1, reqwest 0.13, sqlx 0.9, tokio-postgres 0.7 and tonic 0.14",
    note = "another version, such as reqwest 0.12, is another crate: upgrade it, or use `retry_if` or `register_transient!`"
)]
pub trait Transient {
    /// Whether the same call could succeed if made again.
    fn is_transient(&self) -> bool;

    /// How long the server asked its client to wait.
    fn retry_after(&self) -> Option<Duration> {
        None
    }

    /// Whether the failed operation is known to have changed nothing.
    fn had_no_effect(&self) -> bool {
        false
    }

    /// Whether a layer or service below has already retried.
    fn already_retried(&self) -> bool {
        false
    }

    /// Whether the server refused because the caller has used up a quota. With a
    /// [`retry_after`](Self::retry_after), that pauses the call's [rate limit](crate::guide::rate_limits).
    fn is_over_quota(&self) -> bool {
        false
    }

    /// How the error counts for a breaker: by default a failure if transient, else a success.
    fn breaker_outcome(&self) -> Outcome {
        Outcome::failure_if(self.is_transient())
    }

    /// A short name for logs and events: by default the type's.
    fn label(&self) -> &'static str {
        type_label::<Self>()
    }

    /// Every answer at once, which is all that the library asks for. By default it is built from
    /// the other methods.
    ///
    /// An error that wraps another passes that one's verdict on, since the other methods cannot
    /// carry all of it:
    ///
    /// ```
    /// use resilience_core::{Transient, Verdict};
    /// use std::io;
    ///
    /// enum StoreError {
    ///     Io(io::Error),
    ///     Locked,
    /// }
    ///
    /// impl Transient for StoreError {
    ///     fn is_transient(&self) -> bool {
    ///         match self {
    ///             Self::Io(error) => error.is_transient(),
    ///             Self::Locked => true,
    ///         }
    ///     }
    ///
    ///     fn verdict(&self) -> Verdict {
    ///         match self {
    ///             Self::Io(error) => error.verdict(),
    ///             Self::Locked => Verdict::from_methods(self),
    ///         }
    ///     }
    /// }
    ///
    /// assert!(StoreError::Io(io::ErrorKind::ConnectionRefused.into()).verdict().had_no_effect());
    /// assert!(StoreError::Locked.verdict().is_transient());
    /// ```
    fn verdict(&self) -> Verdict {
        Verdict::from_methods(self)
    }

    /// The error's message, for generic code that has no `Display` bound.
    #[doc(hidden)]
    fn __text(&self) -> Option<String> {
        None
    }
}

impl Verdict {
    /// Builds a verdict from the error's other methods, as [`Transient::verdict`] does by default.
    pub fn from_methods<E: Transient + ?Sized>(error: &E) -> Self {
        Self {
            transient: error.is_transient(),
            retry_after: error.retry_after(),
            no_effect: error.had_no_effect(),
            already_retried: error.already_retried(),
            over_quota: error.is_over_quota(),
            exhausted: false,
            outcome: error.breaker_outcome(),
            class: Class::Other,
            vouched: true,
            is_overruled: false,
            ends_a_write: false,
            label: error.label(),
        }
    }

    /// Asks the error.
    #[doc(hidden)]
    pub fn of<E: Transient + ?Sized>(error: &E) -> Self {
        error.verdict()
    }
}

/// The alternate form, in which anyhow and eyre show their causes. `format!` would panic where a
/// `Display` fails.
pub(crate) fn text_of<E: Display + ?Sized>(error: &E) -> Option<String> {
    let mut text = String::new();
    write!(text, "{error:#}").ok().map(|()| text)
}

/// A type's name without its path or parameters.
pub(crate) fn type_label<T: ?Sized>() -> &'static str {
    let full = std::any::type_name::<T>();
    let path = full.split('<').next().unwrap_or(full);
    path.rsplit("::").next().unwrap_or(path)
}

/// Implements [`Transient`] from an expression that gives a [`Verdict`], unless a registered rule
/// speaks first. After `@erased`, the expression must look for those rules itself.
macro_rules! transient_by {
    (@erased $(#[$doc:meta])* $type:ty, |$error:ident| $verdict:expr) => {
        $(#[$doc])*
        impl $crate::classify::transient::Transient for $type {
            fn verdict(&self) -> $crate::classify::verdict::Verdict {
                let $error = self;
                $verdict
            }
            fn is_transient(&self) -> bool {
                self.verdict().transient
            }
            fn retry_after(&self) -> Option<std::time::Duration> {
                self.verdict().retry_after
            }
            fn had_no_effect(&self) -> bool {
                self.verdict().no_effect
            }
            fn already_retried(&self) -> bool {
                self.verdict().already_retried
            }
            fn is_over_quota(&self) -> bool {
                self.verdict().over_quota
            }
            fn breaker_outcome(&self) -> $crate::classify::verdict::Outcome {
                self.verdict().outcome
            }
            fn label(&self) -> &'static str {
                self.verdict().label
            }
            fn __text(&self) -> Option<String> {
                $crate::classify::transient::text_of(self)
            }
        }
    };
    ($(#[$doc:meta])* $type:ty, |$error:ident| $verdict:expr) => {
        $crate::classify::transient::transient_by!(@erased $(#[$doc])* $type, |$error| {
            let usual = || $verdict;
            $crate::classify::registered::decide($error, usual).unwrap_or_else(usual)
        });
    };
}
pub(crate) use transient_by;

macro_rules! transient_through {
    ($($pointer:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Transient + ?Sized> Transient for $pointer {
            fn is_transient(&self) -> bool {
                (**self).is_transient()
            }
            fn retry_after(&self) -> Option<Duration> {
                (**self).retry_after()
            }
            fn had_no_effect(&self) -> bool {
                (**self).had_no_effect()
            }
            fn already_retried(&self) -> bool {
                (**self).already_retried()
            }
            fn is_over_quota(&self) -> bool {
                (**self).is_over_quota()
            }
            fn breaker_outcome(&self) -> Outcome {
                (**self).breaker_outcome()
            }
            fn label(&self) -> &'static str {
                (**self).label()
            }
            fn verdict(&self) -> Verdict {
                (**self).verdict()
            }
            fn __text(&self) -> Option<String> {
                (**self).__text()
            }
        }
    )+};
}
transient_through!(Box<T>, Arc<T>);
