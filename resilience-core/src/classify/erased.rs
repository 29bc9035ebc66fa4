//! Classifies errors whose type is erased, by the first known error in their source chain.

use std::any::Any;
use std::error::Error as StdError;
use std::io;

use super::chain::{ErrorLink, TIMED_OUT, links, of_io};
use super::registered;
use super::transient::{Class, Transient, Verdict, text_of, transient_by};
use crate::report::error::Error;

type Boxed = Box<dyn StdError + Send + Sync>;

/// How to recognise one [`Transient`] type after it has been erased.
#[derive(Debug)]
pub struct Known {
    /// Recognises it as a link of a source chain.
    pub in_chain: fn(&(dyn StdError + 'static)) -> Option<Verdict>,
    /// Recognises it where generic code has no `Transient` bound.
    pub as_any: fn(&dyn Any) -> Option<&dyn Transient>,
}

impl Known {
    /// The entry for an error type.
    pub const fn of<E: Transient + StdError + 'static>() -> Self {
        Self { in_chain: |link| link.downcast_ref::<E>().map(Verdict::of), as_any: downcast::<E> }
    }

    /// The entry for another crate's error that only says that its time limit passed.
    const fn timeout<E: StdError + 'static>() -> Self {
        Self {
            in_chain: |link| link.is::<E>().then_some(TIMED_OUT),
            as_any: |error| error.is::<E>().then_some(&TimedOut),
        }
    }
}

/// Stands for an error that cannot implement the trait itself.
struct TimedOut;

impl Transient for TimedOut {
    fn is_transient(&self) -> bool {
        true
    }

    fn verdict(&self) -> Verdict {
        TIMED_OUT
    }
}

/// The error, if it is an `E`.
pub fn downcast<E: Transient + 'static>(error: &dyn Any) -> Option<&dyn Transient> {
    Some(error.downcast_ref::<E>()?)
}

/// Filled at link time by the derive and `register_transient!`.
#[cfg(feature = "discovery")]
#[resilience_macros::link_time_list]
pub static RESILIENCE_KNOWN_ERRORS: [Known];

/// The link-time list is closed to this crate itself, where an entry would count as unsafe code.
static BUILT_IN: &[Known] = &[
    Known::of::<Error>(),
    Known::of::<io::Error>(),
    Known::timeout::<tokio::time::error::Elapsed>(),
    #[cfg(feature = "tower")]
    Known::timeout::<tower::timeout::error::Elapsed>(),
    #[cfg(feature = "tonic")]
    Known::timeout::<tonic::TimeoutExpired>(),
    #[cfg(feature = "reqwest")]
    Known::of::<crate::classify::http::Error>(),
    #[cfg(feature = "reqwest")]
    Known::of::<reqwest::Error>(),
    #[cfg(feature = "http")]
    Known::of::<crate::classify::http::StatusError>(),
    #[cfg(feature = "tonic")]
    Known::of::<tonic::Status>(),
    #[cfg(feature = "sqlx")]
    Known::of::<sqlx::Error>(),
    #[cfg(feature = "tokio-postgres")]
    Known::of::<tokio_postgres::Error>(),
    #[cfg(feature = "redis")]
    Known::of::<redis::RedisError>(),
];

fn known() -> impl Iterator<Item = &'static Known> {
    let known = BUILT_IN.iter();
    #[cfg(feature = "discovery")]
    let known = known.chain(RESILIENCE_KNOWN_ERRORS);
    known
}

pub(crate) fn classify(first: ErrorLink<'_>) -> Verdict {
    classify_below_context(first, None)
}

/// `held` is an error in the chain that has only links of context above it. Their types are
/// private, but unlike other unknown errors they take no proof away.
fn classify_below_context(first: ErrorLink<'_>, held: Option<&io::Error>) -> Verdict {
    // An `io::Error` speaks only if nothing that it wraps is known, and one whose kind
    // means something is not overruled by a vaguer one inside it.
    let mut by_kind: Option<Verdict> = None;
    let mut inside_unknown = false;
    for link in links(first) {
        let io = link.downcast_ref::<io::Error>();
        inside_unknown &= !io.zip(held).is_some_and(|(io, held)| std::ptr::eq(io, held));
        if let Some(mut verdict) = registered::decide(link, || classify(link)) {
            // A rule for `io::Error` cannot see what it is inside.
            let refusal = io.is_some_and(|io| of_io(io).no_effect);
            verdict.no_effect &= !(refusal && inside_unknown);
            return verdict;
        } else if let Some(io) = io {
            if !by_kind.is_some_and(|outer| outer.transient) {
                // An unknown client may have followed a redirect to this refusal, after a write.
                let verdict = of_io(io);
                by_kind =
                    Some(Verdict { no_effect: verdict.no_effect && !inside_unknown, ..verdict });
            }
        } else if let Some(verdict) = known().find_map(|known| (known.in_chain)(link)) {
            return verdict;
        } else {
            inside_unknown = true;
        }
    }
    by_kind.unwrap_or(Verdict::UNRECOGNISED)
}

fn as_transient(error: &dyn Any) -> Option<&dyn Transient> {
    let holders = [
        #[cfg(feature = "anyhow")]
        downcast::<anyhow::Error>,
        #[cfg(feature = "eyre")]
        downcast::<eyre::Report>,
        downcast::<Boxed>,
        downcast::<Box<dyn StdError + Send>>,
        downcast::<Box<dyn StdError>>,
    ];
    holders.into_iter().chain(known().map(|known| known.as_any)).find_map(|find| find(error))
}

/// The verdict of any error type that the library has been told of.
pub(crate) fn classify_any(error: &dyn Any) -> Option<Verdict> {
    registered::as_link(error)
        .map(classify)
        .filter(|verdict| verdict.class != Class::Unrecognised)
        .or_else(|| as_transient(error).map(Verdict::of))
}

/// The message of any such error.
pub(crate) fn text_of_any(error: &dyn Any) -> Option<String> {
    registered::as_link(error).map_or_else(|| as_transient(error)?.__text(), text_of)
}

transient_by!(
    @erased
    /// A failed name lookup, a connection that could not be made or was lost, a timeout and an
    /// interruption are transient. A known error inside decides for itself.
    ///
    /// So is a shortage on this machine, which breakers ignore. A failed lookup, a refused connection, a busy
    /// executable and, on Linux, a lack of addresses had no effect. Breakers ignore permanent kinds too, but count
    /// `AlreadyExists`, `IsADirectory`, `NotADirectory` and `DirectoryNotEmpty` as successes.
    io::Error,
    |error| classify(error)
);
transient_by!(@erased dyn StdError + 'static, |error| classify(error));
transient_by!(@erased dyn StdError + Send + 'static, |error| classify(error));
transient_by!(@erased dyn StdError + Send + Sync + 'static, |error| classify(error));

/// An `anyhow::Error` or an `eyre::Report`, from its chain and from what it can be downcast to.
#[cfg(any(feature = "anyhow", feature = "eyre"))]
fn of_report(chain: ErrorLink<'_>, boxed: Option<&Boxed>, io: Option<&io::Error>) -> Verdict {
    // Both hide a boxed error behind a private link whose `source()` skips it.
    boxed.map_or_else(|| classify_below_context(chain, io), |boxed| classify(&**boxed))
}

#[cfg(feature = "anyhow")]
transient_by!(@erased anyhow::Error, |error| {
    of_report(&**error, error.downcast_ref(), error.downcast_ref())
});
#[cfg(feature = "eyre")]
transient_by!(@erased eyre::Report, |error| {
    of_report(&**error, error.downcast_ref(), error.downcast_ref())
});
