//! Keeps an owned argument for the next attempt: a clone where there can be one.
//!
//! `(&Probe::of(&arg)).spare(&arg)` resolves to [`Cloned`] if the type is `Clone`, and one
//! autoref later to [`Lent`].

use std::marker::PhantomData;

/// Carries a type into method resolution.
#[derive(Debug)]
pub struct Probe<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> Probe<T> {
    /// For a type by name.
    pub const NEW: Self = Self(PhantomData);

    /// For the type of a value.
    pub fn of(_: &T) -> Self {
        Self::NEW
    }
}

/// A clone, taken before the attempt.
#[derive(Debug)]
pub struct Spare<T>(Option<T>);

impl<T> Spare<T> {
    /// The clone.
    pub fn take(&mut self) -> Option<T> {
        self.0.take()
    }

    /// Never returns, which tells the borrow checker that the original is not used again.
    pub fn lent(&self) -> ! {
        unreachable!()
    }
}

/// The argument is lent to each attempt.
#[derive(Debug)]
pub struct NoSpare<T>(PhantomData<fn() -> T>);

impl<T> NoSpare<T> {
    /// Nothing.
    pub fn take(&mut self) -> Option<T> {
        None
    }

    /// Returns, so the original must still be there.
    pub fn lent(&self) {}
}

/// See the module.
pub trait Cloned<T> {
    /// Clones.
    fn __spare(&self, value: &T) -> Spare<T>;
}

impl<T: Clone> Cloned<T> for Probe<T> {
    fn __spare(&self, value: &T) -> Spare<T> {
        Spare(Some(value.clone()))
    }
}

/// See the module.
pub trait Lent<T> {
    /// Does nothing.
    fn __spare(&self, _: &T) -> NoSpare<T> {
        NoSpare(PhantomData)
    }
}

impl<T> Lent<T> for &Probe<T> {}

/// A [`Spare`] or a [`NoSpare`], for an argument declared `mut`.
pub trait Kept<T> {
    /// Has no type parameter, or rustc would advise bounding that by [`Restorable`].
    type Kind;

    /// The clone.
    fn into_clone(self) -> Option<T>;
}

impl<T> Kept<T> for Spare<T> {
    type Kind = IsClone;

    fn into_clone(self) -> Option<T> {
        self.0
    }
}

impl<T> Kept<T> for NoSpare<T> {
    type Kind = NotClone;

    fn into_clone(self) -> Option<T> {
        None
    }
}

/// The kind of a [`Spare`].
#[derive(Debug)]
pub struct IsClone;

/// The kind of a [`NoSpare`].
#[derive(Debug)]
pub struct NotClone;

/// What an argument declared `mut` has to be.
#[diagnostic::on_unimplemented(
    message = "a `mut` argument is reset for each attempt, and this one is not `Clone`",
    label = "a retry would find it as the failed attempt left it",
    note = "open or make a reader, writer, iterator or stream inside the body; for one attempt, write `retries = 0`",
    note = "if changes to it are meant to carry over, as to a counter or a client, write `name: &mut Type` with no `mut` before the name",
    note = "for a `let mut` before an async block, move that statement into the block"
)]
pub trait Restorable {}

#[diagnostic::do_not_recommend]
impl Restorable for IsClone {}

/// The value that a `mut` argument goes back to.
pub fn restorable<T, S: Kept<T, Kind = K>, K: Restorable>(spare: S) -> T {
    spare.into_clone().expect("a `Spare` starts with a clone")
}

/// What a request or a transaction has to be, for each attempt to use one up.
#[diagnostic::on_unimplemented(
    message = "the first attempt would use this up, and leave none for a retry",
    label = "a request is sent once, and a transaction ends once",
    note = "take the client or the pool as the argument, and build the request or begin the transaction inside the body",
    note = "for one attempt, write `retries = 0`; if the body does not use it up, take it by reference"
)]
pub trait Reusable {}

#[diagnostic::do_not_recommend]
impl Reusable for IsClone {}

/// Only its bounds matter.
pub fn reusable<T, S: Kept<T, Kind = K>, K: Reusable>(_: impl FnOnce() -> S) {}
