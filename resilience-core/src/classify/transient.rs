//! What an error says about trying again.

use std::sync::Arc;
use std::time::Duration;

/// How a failed attempt counts for a circuit breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// The dependency answered properly, even if the answer was "no".
    Success,
    /// The dependency is in trouble.
    Failure,
    /// The attempt says nothing about the dependency.
    Ignore,
}

impl Outcome {
    pub(crate) fn failure_if(transient: bool) -> Self {
        if transient { Self::Failure } else { Self::Success }
    }
}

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
    note = "add `#[derive(Transient)]` to it, and `#[transient]` to the variants to retry",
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
    ///
    /// By default it is true if the [`label`](Self::label) is that of such a refusal over HTTP or
    /// gRPC, so a wrapper that passes the label on needs nothing more.
    fn is_over_quota(&self) -> bool {
        matches!(self.label(), "http_429" | "http_403" | "grpc_resource_exhausted")
    }

    /// How the error counts for a breaker: by default a failure if transient, else a success.
    fn breaker_outcome(&self) -> Outcome {
        Outcome::failure_if(self.is_transient())
    }

    /// A short name for logs and events: by default the type's.
    fn label(&self) -> &'static str {
        type_label::<Self>()
    }
}

/// A type's name without its path or parameters.
pub(crate) fn type_label<T: ?Sized>() -> &'static str {
    let full = std::any::type_name::<T>();
    let path = full.split('<').next().unwrap_or(full);
    path.rsplit("::").next().unwrap_or(path)
}

/// The label of a failure that its server said never to retry. It is a label because that is
/// what an error type that wraps ours passes on.
pub(crate) const DO_NOT_RETRY: &str = "do_not_retry";

/// The label of an error inside a box whose type is not known.
pub(crate) const UNRECOGNISED: &str = "unrecognised";

/// Every answer of a [`Transient`] error, as a plain value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub(crate) transient: bool,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) no_effect: bool,
    pub(crate) already_retried: bool,
    pub(crate) over_quota: bool,
    pub(crate) outcome: Outcome,
    pub(crate) label: &'static str,
    /// `retry_if` had the last word.
    pub(crate) predicated: bool,
}

impl Verdict {
    /// Asks the error.
    pub fn of<E: Transient + ?Sized>(error: &E) -> Self {
        Self {
            transient: error.is_transient(),
            retry_after: error.retry_after(),
            no_effect: error.had_no_effect(),
            already_retried: error.already_retried(),
            over_quota: error.is_over_quota(),
            outcome: error.breaker_outcome(),
            label: error.label(),
            predicated: false,
        }
    }

    /// The same hints, with `retry_if` deciding the retry and the breaker failure. Where it
    /// agrees with the error, the error's own count for the breaker stands.
    #[must_use]
    pub fn overruled(mut self, transient: bool) -> Self {
        self.predicated = true;
        if transient != self.transient {
            self.transient = transient;
            self.outcome = Outcome::failure_if(transient);
        }
        self
    }

    pub(crate) const fn permanent(label: &'static str) -> Self {
        Self {
            transient: false,
            retry_after: None,
            no_effect: false,
            already_retried: false,
            over_quota: false,
            outcome: Outcome::Success,
            label,
            predicated: false,
        }
    }

    pub(crate) const fn transient(label: &'static str) -> Self {
        Self { transient: true, outcome: Outcome::Failure, ..Self::permanent(label) }
    }

    pub(crate) const fn without_effect(mut self) -> Self {
        self.no_effect = true;
        self
    }

    pub(crate) const fn counting_as(mut self, outcome: Outcome) -> Self {
        self.outcome = outcome;
        self
    }
}

/// Implements [`Transient`] from an expression that gives a [`Verdict`], unless a registered rule
/// speaks first. After `@erased`, the expression must look for those rules itself.
macro_rules! transient_by {
    (@erased $(#[$doc:meta])* $type:ty, |$error:ident| $verdict:expr) => {
        const _: () = {
            fn verdict($error: &$type) -> $crate::classify::transient::Verdict {
                $verdict
            }

            $(#[$doc])*
            impl $crate::classify::transient::Transient for $type {
                fn is_transient(&self) -> bool {
                    verdict(self).transient
                }
                fn retry_after(&self) -> Option<std::time::Duration> {
                    verdict(self).retry_after
                }
                fn had_no_effect(&self) -> bool {
                    verdict(self).no_effect
                }
                fn already_retried(&self) -> bool {
                    verdict(self).already_retried
                }
                fn is_over_quota(&self) -> bool {
                    verdict(self).over_quota
                }
                fn breaker_outcome(&self) -> $crate::classify::transient::Outcome {
                    verdict(self).outcome
                }
                fn label(&self) -> &'static str {
                    verdict(self).label
                }
            }
        };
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
        }
    )+};
}
transient_through!(Box<T>, Arc<T>);
