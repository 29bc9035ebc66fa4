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

/// An argument declared `mut`.
#[diagnostic::on_unimplemented(
    message = "a `mut` argument must be `Clone`, so that each attempt starts from the caller's value",
    label = "`{Self}` is not `Clone`",
    note = "take `&mut` instead if changes should carry over from one attempt to the next",
    note = "if the type is `&mut` already, remove the `mut` before the name"
)]
pub trait Restorable: Sized {
    /// Clones.
    fn restorable(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Restorable for T {
    fn restorable(&self) -> Self {
        self.clone()
    }
}

/// The value that a `mut` argument goes back to.
pub fn restorable<T: Restorable>(value: &T) -> T {
    value.restorable()
}
