//! Keeps a failure while its call waits for a token.
//!
//! A future that held an error which is not `Send` would not be `Send` either. So the generated
//! code asks the error's type, and such a call does not wait.

use std::convert::Infallible;
use std::future::Future;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use super::arguments::Probe;
use super::stopping::HasCall;
use crate::call::Call;
use crate::call::halt::Next;

/// An error that can be kept over a wait.
pub trait Keeps<E> {
    /// Always `Ok`.
    fn __keep(self, error: E) -> Result<KeptError<E, E>, E>;
}

impl<E: Send> Keeps<E> for Probe<E> {
    fn __keep(self, error: E) -> Result<KeptError<E, E>, E> {
        Ok(KeptError(Mutex::new(error), std::convert::identity))
    }
}

/// Any other.
pub trait CannotKeep<E> {
    /// Always `Err`.
    fn __keep(self, error: E) -> Result<KeptError<Infallible, E>, E>;
}

impl<E> CannotKeep<E> for &Probe<E> {
    fn __keep(self, error: E) -> Result<KeptError<Infallible, E>, E> {
        Err(error)
    }
}

/// An `E`, held as a `K`. The lock is never taken: it lets the future be `Sync` if `E` is not.
#[derive(Debug)]
pub struct KeptError<K, E>(Mutex<K>, fn(K) -> E);

/// The wait for a token. It gives back the error, with what follows.
#[derive(Debug)]
pub struct Waiting<'a, K, E>(&'a mut Call, Option<Box<KeptError<K, E>>>);

impl<K, E> HasCall for Waiting<'_, K, E> {
    fn call(self: Pin<&mut Self>) -> &mut Call {
        self.get_mut().0
    }
}

impl<K, E> Future for Waiting<'_, K, E> {
    type Output = (E, Next);

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<(E, Next)> {
        let next = ready!(self.0.poll_budget(cx));
        let KeptError(kept, restore) = *self.1.take().expect("polled after completion");
        Poll::Ready((restore(kept.into_inner().unwrap_or_else(PoisonError::into_inner)), next))
    }
}

/// After [`Next::Wait`].
pub fn wait_for_token<K, E>(call: &mut Call, kept: KeptError<K, E>) -> Waiting<'_, K, E> {
    Waiting(call, Some(Box::new(kept)))
}
