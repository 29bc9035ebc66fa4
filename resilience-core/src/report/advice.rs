//! What a function's author is told, once, about an option that it lacks.

use std::io::Write;
use std::panic::Location;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use tracing::subscriber::NoSubscriber;

use crate::base::name::Name;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Advice {
    Undeclared = 1,
    NoFallback = 2,
    Unrecognised = 4,
    Unkeyed = 8,
    NestedWrite = 16,
}

impl Advice {
    pub(crate) const ALL: [Self; 5] =
        [Self::Undeclared, Self::Unkeyed, Self::NestedWrite, Self::NoFallback, Self::Unrecognised];

    /// For an operator, who has less time.
    pub(crate) fn in_short(self) -> &'static str {
        match self {
            Self::Undeclared => {
                "it does not say whether it is safe to run twice, so its timeouts are not retried; if it only reads, \
                 add `idempotent = true` to its attribute, and if it writes, give it an idempotency key"
            }
            other => other.text(),
        }
    }

    fn text(self) -> &'static str {
        match self {
            Self::Undeclared => {
                "this function waits for something that may be a write, so a timeout or a lost \
                 connection there is not retried, unless you have marked that error `#[transient]`; \
                 with reqwest, send with `send_checked()`; otherwise, if the body is safe to run twice, say `idempotent = true`, and if not, \
                 `idempotent = false` silences this"
            }
            Self::Unkeyed => {
                "a failure was not retried, since a commit or a request with no key may have been \
                 carried out; give the request `.idempotency_key()`, or say `idempotent = true` if \
                 the body is safe to run twice; `idempotent = false` silences this"
            }
            Self::NestedWrite => {
                "a failure was not retried, since a call in the body has a random key or \
                 `idempotent = false`, and would write again; give that call the option \
                 `idempotency_key`, or say `idempotent = false` here to silence this"
            }
            Self::NoFallback => {
                "the fallback did not run, since an attempt may have written; if the body only \
                 reads, or the fallback is safe beside its write, say `idempotent = true`"
            }
            Self::Unrecognised => {
                "an error of no known type was not retried; derive `Transient` on it and on any \
                 `#[error(transparent)]` type around it, use `register_transient!`, turn on the \
                 feature for its crate, mark the variant that holds it, or give `retry_if`"
            }
        }
    }
}

/// The advice that one function has been given.
#[derive(Debug, Default)]
pub(crate) struct Advised(AtomicU8);

impl Advised {
    #[inline]
    pub(crate) fn of(&self, advice: Advice) -> bool {
        self.0.load(Relaxed) & advice as u8 != 0
    }

    #[cold]
    pub(crate) fn give(&self, advice: Advice, function: &Name, place: Option<&Location<'_>>) {
        if self.of(advice) || self.0.fetch_or(advice as u8, Relaxed) & advice as u8 != 0 {
            return;
        }
        let (text, at) = (advice.text(), place.map(tracing::field::display));
        tracing::warn!(target: "resilience", %function, at, "{text}; this is logged once for each function");
        let at = place.map(|place| format!(" at {place}")).unwrap_or_default();
        print_if_unheard(format_args!("`{function}`{at}: {text}"));
    }
}

/// A first run seldom has a subscriber, and a mistake must not wait for an incident to be read.
pub(crate) fn print_if_unheard(warning: std::fmt::Arguments<'_>) {
    if cfg!(debug_assertions) && tracing::dispatcher::get_default(|to| to.is::<NoSubscriber>()) {
        let _ = writeln!(std::io::stderr(), "resilience: {warning}");
    }
}
