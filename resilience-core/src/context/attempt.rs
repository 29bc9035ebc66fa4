//! The innermost call, as its body and its hooks see it.
//!
//! The context follows the future across polls, `join!` and `select!`. It crosses
//! `tokio::spawn` only inside [`carry`].
//!
//! ```
//! use resilience_core::{attempt, resilient};
//!
//! #[resilient]
//! async fn send(log: &mut Vec<(u32, attempt::Uuid)>) -> std::io::Result<()> {
//!     log.push((attempt::number(), attempt::idempotency_key()));
//!     Err(std::io::ErrorKind::TimedOut.into())
//! }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
//! let mut log = Vec::new();
//! send(&mut log).await.unwrap_err();
//! let key = log[0].1;
//! assert_eq!(log, [(1, key), (2, key), (3, key)]);
//! # }
//! ```

use std::fmt::Display;
use std::time::Duration;

#[doc(no_inline)]
pub use uuid::Uuid;

use super::effects::Effect;
use super::key::{self, Taker};
pub use super::tasks::{carry, carry_blocking, outside};
use super::{Notes, Role, waits};
use crate::base::time::{Nanos, Time};
use crate::context;

fn current<R>(edit: impl FnOnce(&mut Notes) -> R) -> Option<R> {
    context::innermost(|scope| (scope.frame.role != Role::Request).then(|| edit(&mut scope.notes)))?
}

/// The number of this attempt, from 1. Outside an attempt, 0.
pub fn number() -> u32 {
    match context::innermost(|scope| scope.frame.role) {
        Some(Role::Attempt(number)) => number,
        Some(Role::Request) | None => 0,
    }
}

/// Which of the `endpoints` this attempt should use, as an index into that list.
///
/// A nested call with no `endpoints` of its own gets its caller's. Where no call has any, as in
/// a task spawned without [`carry`], it is 0.
///
/// ```
/// use resilience_core::{attempt, resilient};
///
/// #[resilient(endpoints = hosts)]
/// async fn pick(hosts: &[&'static str]) -> std::io::Result<&'static str> {
///     Ok(hosts[attempt::endpoint_index()])
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
/// assert_ne!(pick(&["a", "b"]).await?, pick(&["a", "b"]).await?);
/// # Ok(()) }
/// ```
pub fn endpoint_index() -> usize {
    context::endpoint().unwrap_or(0)
}

/// The time until the nearest deadline: this attempt's, this call's or an inherited one.
pub fn remaining() -> Option<Duration> {
    let deadline = context::deadline();
    (deadline != Time::NEVER).then(|| (deadline - Time::now()).duration())
}

/// A UUID that is the same for every attempt of this call.
///
/// Taking it says that the whole body is safe to repeat, so send it with each write.
///
/// It is random, so enclosing calls no longer retry after this: their repeat would make a new key.
/// With the option `idempotency_key`, it is derived from that text instead, and they still may.
///
/// # Panics
///
/// Outside an attempt, where a fresh key would silently lose the guarantee.
#[track_caller]
pub fn idempotency_key() -> Uuid {
    take_key(Taker::Author)
}

#[track_caller]
pub(crate) fn take_key(taker: Taker) -> Uuid {
    current(|notes| notes.effects.key.take(taker)).expect(
        "an idempotency key was asked for outside an attempt: ask in the body of a \
         #[resilient] function or of Policy::run, and wrap any task that it spawns in attempt::carry",
    )
}

/// A distinct, equally stable key for each write of a body that makes several.
///
/// # Panics
///
/// As [`idempotency_key`] does.
#[track_caller]
pub fn idempotency_key_for(step: impl Display) -> Uuid {
    let key = key::of_step(idempotency_key(), &step.to_string());
    current(|notes| {
        notes.effects.note_write();
        notes.effects.doubt.note_key(key.to_string());
        #[cfg(feature = "http")]
        notes.effects.writes().trust(key);
    });
    key
}

/// From here on, this attempt must not be repeated, even with `idempotent = true`.
///
/// In a handler under `ServerLayer`, it says that the request has written something. Anywhere
/// else outside an attempt, it does nothing.
pub fn mark_effect() {
    context::innermost(|scope| scope.notes.effects.raise(Effect::Marked));
}

/// Says that the failures of nested calls so far were dealt with, so this attempt may be retried.
///
/// Without it, an attempt in which a nested call gave up is not retried, whatever it goes on to fail
/// with. Effects stay marked. In a handler under `ServerLayer`, it lets the request's caller retry.
///
/// ```
/// use resilience_core::{attempt, resilient};
/// use std::io;
///
/// #[resilient]
/// async fn from_cache() -> io::Result<u32> {
///     Err(io::ErrorKind::ConnectionRefused.into())
/// }
///
/// #[resilient]
/// async fn load() -> io::Result<u32> {
///     match from_cache().await {
///         Ok(value) => return Ok(value),
///         Err(_) => attempt::mark_handled(),
///     }
///     if attempt::number() == 1 { Err(io::ErrorKind::TimedOut.into()) } else { Ok(7) }
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// assert_eq!(load().await.unwrap(), 7);
/// # }
/// ```
pub fn mark_handled() {
    context::innermost(|scope| scope.notes.nested_gave_up = false);
}

/// Asks for at least this wait if the attempt fails, where the error cannot carry a hint.
///
/// It works in the body, `retry_if` and `retry_ok_if`. By `on_retry` the wait is decided.
pub fn retry_after(wait: Duration) {
    current(|notes| notes.hint = notes.hint.max(Some(Nanos::of(wait))));
}

/// Records progress in a long-running body.
///
/// It clears the marks left by finished effects and by nested calls that gave up, restarts
/// the retry count and the backoff, and counts as a success for the breaker and the budget.
/// Timeouts, [`number`] and [`idempotency_key`] carry on as they were. It also says that the body
/// is written to resume, so from then on an unseen wait does not stop a retry.
pub fn checkpoint() {
    current(|notes| {
        notes.checkpoints = notes.checkpoints.saturating_add(1);
        notes.effects.checkpoint(waits::take_current());
        (notes.nested_gave_up, notes.hint) = (false, None);
    });
}
