//! The rules that a program gives for other crates' errors, with `register_transient!`.

use std::any::{Any, TypeId};
use std::cell::{LazyCell, RefCell};
use std::error::Error as StdError;

use super::chain::ErrorLink;
use super::transient::{Class, Outcome, Verdict, type_label};

/// What a rule says of one error.
#[derive(Clone, Copy, Debug)]
pub enum Ruling {
    /// Only whether it is transient.
    Retry(bool),
    /// Every answer.
    Whole(Verdict),
    /// Nothing: it is classified as if there were no rule.
    Silent,
}

/// `std::error::Error`, with a message that shows the fix.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be registered, as it is not a `std::error::Error`",
    label = "no other error can have this as its source",
    note = "for `anyhow::Error`, `eyre::Report` or a box, register the type of the error inside",
    note = "for any other type, give the function the option `retry_if = |error| ...` instead"
)]
pub trait Registrable: StdError + 'static {}

#[diagnostic::do_not_recommend]
impl<E: StdError + 'static> Registrable for E {}

/// A rule for the type `E`.
#[derive(Debug)]
pub struct RuleFor<E>(pub fn(&E) -> Ruling);

/// A rule for any type.
pub trait Rule: Sync {
    /// The type and its label, if it is that of `link`.
    fn covers(&self, link: ErrorLink<'_>) -> Option<(TypeId, &'static str)>;
    /// Silent for another type.
    fn ask(&self, link: ErrorLink<'_>) -> Ruling;
    /// The error, if it has the rule's type.
    fn as_link<'a>(&self, error: &'a dyn Any) -> Option<ErrorLink<'a>>;
}

impl<E: Registrable> Rule for RuleFor<E> {
    fn covers(&self, link: ErrorLink<'_>) -> Option<(TypeId, &'static str)> {
        link.is::<E>().then(|| (TypeId::of::<E>(), type_label::<E>()))
    }

    fn ask(&self, link: ErrorLink<'_>) -> Ruling {
        link.downcast_ref().map_or(Ruling::Silent, self.0)
    }

    fn as_link<'a>(&self, error: &'a dyn Any) -> Option<ErrorLink<'a>> {
        error.downcast_ref::<E>().map(|error| error as ErrorLink<'a>)
    }
}

/// Filled at link time, in no fixed order.
#[cfg(feature = "discovery")]
#[resilience_macros::link_time_list]
pub static RESILIENCE_ERROR_RULES: [&'static dyn Rule];

fn rules() -> &'static [&'static dyn Rule] {
    #[cfg(feature = "discovery")]
    return &RESILIENCE_ERROR_RULES;
    #[cfg(not(feature = "discovery"))]
    &[]
}

thread_local! {
    /// The types whose rules are running: each registered type at most once.
    static RUNNING: RefCell<Vec<TypeId>> = const { RefCell::new(Vec::new()) };
}

/// Turns a type's rules off, so that one can ask what the library would say without it.
struct InARule;

impl InARule {
    fn enter(id: TypeId) -> Option<Self> {
        let entered = RUNNING.try_with(|running| {
            let mut running = running.borrow_mut();
            (!running.contains(&id)).then(|| running.push(id))
        });
        entered.ok().flatten().map(|()| Self)
    }
}

impl Drop for InARule {
    fn drop(&mut self) {
        let _ = RUNNING.try_with(|running| running.borrow_mut().pop());
    }
}

/// The error as a link, if its type has a rule.
pub(crate) fn as_link(error: &dyn Any) -> Option<ErrorLink<'_>> {
    rules().iter().find_map(|rule| rule.as_link(error))
}

/// What the rules for this link's type say. `usual` is its verdict without them.
pub(crate) fn decide(link: ErrorLink<'_>, usual: impl FnOnce() -> Verdict) -> Option<Verdict> {
    let (id, name) = rules().iter().find_map(|rule| rule.covers(link))?;
    let _running = InARule::enter(id)?;
    let usual = LazyCell::new(usual);
    let verdicts = rules().iter().filter_map(|rule| match rule.ask(link) {
        Ruling::Retry(transient) => Some(amended(*usual, transient, name)),
        Ruling::Whole(verdict) => Some(verdict),
        Ruling::Silent => None,
    });
    // A rule is written for a type, with no knowledge of the body that met the error.
    verdicts.reduce(cautious).map(|verdict| Verdict { vouched: false, ..verdict })
}

fn amended(usual: Verdict, transient: bool, name: &'static str) -> Verdict {
    let outcome = match transient {
        _ if transient == usual.transient => usual.outcome,
        true => Outcome::Failure,
        // "Do not retry" is no word on the dependency's health.
        false => Outcome::Ignore,
    };
    let (class, label) = match usual.class {
        Class::Unrecognised => (Class::Other, name),
        class => (class, usual.label),
    };
    Verdict { transient, outcome, class, label, ..usual }
}

/// The safer of each pair of answers. The order of the rules makes no difference to it.
fn cautious(a: Verdict, b: Verdict) -> Verdict {
    let first = std::cmp::min_by_key(a, b, |one| (one.class != Class::DoNotRetry, one.label));
    let keeps_class = a.class == b.class || first.class == Class::DoNotRetry;
    Verdict {
        transient: a.transient && b.transient,
        retry_after: a.retry_after.max(b.retry_after),
        no_effect: a.no_effect && b.no_effect,
        already_retried: a.already_retried || b.already_retried,
        over_quota: a.over_quota || b.over_quota,
        exhausted: a.exhausted || b.exhausted,
        outcome: if a.outcome == b.outcome { a.outcome } else { Outcome::Ignore },
        class: if keeps_class { first.class } else { Class::Other },
        ..first
    }
}
