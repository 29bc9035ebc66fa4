//! Decides by its type whether a retry would find an argument used up. None of this runs.
//!
//! Each question is a chain of types that dereference to one another. `__finding()` resolves to
//! the first of them whose bound the argument meets.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Deref;
use std::{fmt, io};

use tokio::sync::{broadcast, mpsc, watch};

use super::arguments::Probe;
use crate::classify::transient::Transient;

/// Nothing is wrong so far.
#[derive(Debug)]
pub struct Fine;

/// A mistake.
#[derive(Debug)]
pub struct UsedUp;

/// An earlier check has failed. One fix often mends them all, so the rest keep quiet.
#[derive(Debug)]
pub struct Reported;

/// A finding that raises no error.
pub trait Quiet {}

impl Quiet for Fine {}
impl Quiet for Reported {}

impl Fine {
    /// The next finding.
    pub fn then<F>(self, finding: F) -> F {
        finding
    }
}

impl UsedUp {
    /// Hides the next finding.
    pub fn then<F>(self, _: F) -> Reported {
        Reported
    }
}

impl Reported {
    /// Hides the next finding.
    pub fn then<F>(self, _: F) -> Self {
        self
    }
}

/// For readers, writers, iterators and streams.
#[diagnostic::on_unimplemented(
    message = "a retry would find this `{T}` partly read or written",
    label = "a failed attempt leaves it where it stopped",
    note = "open or make it inside the body, or start the body with its `rewind()` or `clear()`",
    note = "to resume where it stopped, call `attempt::checkpoint()` after each piece; for one attempt, write `retries = 0`",
    note = "if a retry does no harm, name the argument or its field in the option `carry_over = ...`"
)]
pub trait NotAStream<T: ?Sized> {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, F: Quiet> NotAStream<T> for F {}

/// Does not compile for `UsedUp`.
pub fn not_a_stream<T: ?Sized, F: NotAStream<T>>(_: Probe<T>, finding: F) -> F {
    finding
}

/// For what the body takes items out of.
#[diagnostic::on_unimplemented(
    message = "a failed attempt would lose what it takes out of this `{T}`",
    label = "a retry would not find it here again",
    note = "borrow the items and remove them after the last step that can fail, or take them in the caller and pass them in",
    note = "to go on with the rest, call `attempt::checkpoint()` after each item; for one attempt, write `retries = 0`",
    note = "if a retry does no harm, name the argument or its field in the option `carry_over = ...`"
)]
pub trait NotDrained<T: ?Sized> {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, F: Quiet> NotDrained<T> for F {}

/// Does not compile for `UsedUp`.
pub fn not_drained<T: ?Sized, F: NotDrained<T>>(_: Probe<T>, finding: F) -> F {
    finding
}

/// For a sender that the body gives up.
#[diagnostic::on_unimplemented(
    message = "this `{T}` is kept for a retry, so its channel stays open after the body lets go of it",
    label = "whatever waits for the channel to close would hang",
    note = "make the channel inside the body, or drain it in the caller; for one attempt, write `retries = 0`",
    note = "if nothing waits for that during the call, name the argument in the option `carry_over = ...`"
)]
pub trait NotASender<T: ?Sized> {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, F: Quiet> NotASender<T> for F {}

/// Does not compile for `UsedUp`.
pub fn not_a_sender<T: ?Sized, F: NotASender<T>>(_: Probe<T>, finding: F) -> F {
    finding
}

/// `Name if [bound] => finding, else Next`, or `Name => finding` for the end of a chain.
macro_rules! chain {
    ($($name:ident $(if [$($bound:tt)+])? => $finding:ident $(, else $next:ident)?;)+) => {$(
        #[derive(Debug)]
        pub struct $name<T: ?Sized>(PhantomData<fn(&T)>);

        impl<T: ?Sized> $name<T> $(where T: $($bound)+)? {
            pub fn __finding(&self) -> $finding {
                $finding
            }
        }

        $(impl<T: ?Sized> Deref for $name<T> {
            type Target = $next<T>;

            fn deref(&self) -> &$next<T> {
                &$next(PhantomData)
            }
        })?
    )+};
}

chain! {
    IfText if [fmt::Write] => UsedUp, else IfRead;
    IfRead if [io::Read] => UsedUp, else IfWrite;
    IfWrite if [io::Write] => UsedUp, else IfTokioRead;
    IfTokioRead if [tokio::io::AsyncRead] => UsedUp, else IfTokioWrite;
    IfTokioWrite if [tokio::io::AsyncWrite] => UsedUp, else IfFuturesRead;
    IfFuturesRead if [futures_io::AsyncRead] => UsedUp, else IfFuturesWrite;
    IfFuturesWrite if [futures_io::AsyncWrite] => UsedUp, else IfIterator;
    IfIterator if [Iterator] => UsedUp, else IfStream;
    IfStream if [futures_core::Stream] => UsedUp, else IfReceiver;
    IfReceiver if [Receiver] => UsedUp, else Never;

    UnlessScriptIfCollection if [Script] => Fine, else IfCollection;
    IfCollection if [IntoIterator] => UsedUp, else Never;

    UnlessScript if [Script] => Fine, else Always;
    UnlessAnswer if [ScriptedAnswer] => Fine, else Always;
    IfSender if [Sender] => UsedUp, else Never;

    Always => UsedUp;
    Never => Fine;
}

macro_rules! questions {
    ($($(#[$doc:meta])* $method:ident: $start:ident,)+) => {
        impl<T: ?Sized> Probe<T> {$(
            $(#[$doc])*
            pub fn $method(self) -> $start<T> {
                $start(PhantomData)
            }
        )+}
    };
}

questions! {
    /// The body changes it, or lets something else do so.
    advanced: IfRead,
    /// The body adds to its end.
    appended: IfText,
    /// The body calls `remove`, which a client may have too.
    removed: UnlessScriptIfCollection,
    /// The body takes an item.
    popped: UnlessScript,
    /// The body takes its contents.
    emptied: UnlessAnswer,
    /// The body moves it away.
    given: IfSender,
    /// The syntax left no doubt.
    certain: Always,
    /// The whole of an owned argument.
    owned: UnlessClone,
}

/// Each attempt has its own clone, so what one does to it is no matter.
#[derive(Debug)]
pub struct UnlessClone<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: Clone> UnlessClone<T> {
    pub fn __if_lent<F>(&self, _: F) -> Fine {
        Fine
    }
}

impl<T: ?Sized> Deref for UnlessClone<T> {
    type Target = OnLoan;

    fn deref(&self) -> &OnLoan {
        &OnLoan
    }
}

#[derive(Debug)]
pub struct OnLoan;

impl OnLoan {
    pub fn __if_lent<F>(&self, finding: F) -> F {
        finding
    }
}

/// How a call goes, rather than data for it: what a mock is scripted with.
pub trait ScriptedAnswer {}

impl<E: Transient> ScriptedAnswer for E {}
impl<T, E> ScriptedAnswer for Result<T, E> {}
impl<A: ScriptedAnswer> ScriptedAnswer for Option<A> {}
impl ScriptedAnswer for io::ErrorKind {}
impl ScriptedAnswer for bool {}

/// Answers, of which each attempt is meant to take the next.
pub trait Script {}

impl<A: ScriptedAnswer> Script for Option<A> {}
impl<A: ScriptedAnswer> Script for Vec<A> {}
impl<A: ScriptedAnswer> Script for VecDeque<A> {}
impl<A: ScriptedAnswer> Script for std::vec::IntoIter<A> {}
impl<A: ScriptedAnswer, const N: usize> Script for std::array::IntoIter<A, N> {}

/// The receivers that are no `Stream`.
pub trait Receiver {}

impl<T> Receiver for std::sync::mpsc::Receiver<T> {}
impl<T> Receiver for mpsc::Receiver<T> {}
impl<T> Receiver for mpsc::UnboundedReceiver<T> {}
impl<T> Receiver for broadcast::Receiver<T> {}

/// Its channel closes when the last clone is dropped.
pub trait Sender {}

impl<T> Sender for std::sync::mpsc::Sender<T> {}
impl<T> Sender for std::sync::mpsc::SyncSender<T> {}
impl<T> Sender for mpsc::Sender<T> {}
impl<T> Sender for mpsc::UnboundedSender<T> {}
impl<T> Sender for broadcast::Sender<T> {}
impl<T> Sender for watch::Sender<T> {}
impl<S: Sender> Sender for Option<S> {}
