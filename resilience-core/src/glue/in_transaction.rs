//! Asks a `&mut` argument whether it is inside a transaction that the caller began.
//!
//! A deadlock rolls all of that back, and on MySQL a statement that is then repeated commits alone.
//! So such a call makes one attempt, and only the function that began the transaction retries.

use std::ops::Deref;

use crate::call::Call;

/// An argument. Method resolution tries it as a connection, then as a [`HoldsOne`], then as [`Other`].
#[derive(Debug)]
pub struct MaybeConnection<'a, T: ?Sized>(HoldsOne<'a, T>);

/// An argument that may be a transaction, or a connection from a pool.
#[derive(Debug)]
pub struct HoldsOne<'a, T: ?Sized>(pub &'a T);

/// Any other argument.
#[derive(Debug)]
pub struct Other;

/// Starts the question.
#[inline]
pub fn maybe_connection<T: ?Sized>(argument: &T) -> MaybeConnection<'_, T> {
    MaybeConnection(HoldsOne(argument))
}

#[cfg(feature = "sqlx")]
impl<T: sqlx::Connection> MaybeConnection<'_, T> {
    /// Leaves the call one attempt, if the connection is in a transaction.
    pub fn __limit_attempts(&self, call: &mut Call) {
        if self.0.0.is_in_transaction() {
            call.take_overrides();
            call.plan_mut().options.settings.retries = Some(0);
        }
    }
}

#[cfg(feature = "sqlx")]
impl<T: Deref<Target: sqlx::Connection + Sized>> HoldsOne<'_, T> {
    /// The same, for the connection inside.
    pub fn __limit_attempts(&self, call: &mut Call) {
        maybe_connection(&**self.0).__limit_attempts(call);
    }
}

impl Other {
    /// Does nothing.
    #[inline]
    pub fn __limit_attempts(&self, _: &mut Call) {}
}

impl<'a, T: ?Sized> Deref for MaybeConnection<'a, T> {
    type Target = HoldsOne<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T: ?Sized> Deref for HoldsOne<'_, T> {
    type Target = Other;

    fn deref(&self) -> &Other {
        &Other
    }
}
