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

use super::Priority;
use std::fmt::Display;
use std::time::Duration;

#[doc(no_inline)]
pub use uuid::Uuid;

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
    current(|notes| notes.effects.doubt.note_calls_key());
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
        notes.effects.doubt.note_key(key.to_string(), false);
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
    context::innermost(|scope| scope.notes.effects.mark());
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
    current(|notes| notes.checkpoint(waits::take_current()));
}

/// Says how far a stream has come, in bytes, tokens or any other count that a retry goes on from.
///
/// At a position that is greater than any before it in this call, the retries and the backoff start afresh. So a server
/// that always sends the same start cannot keep a call going for ever. Any step forward within the attempt restarts
/// `idle_timeout`, also that of an enclosing call in this task.
///
/// As a [`checkpoint`] does, it says that the body is written to resume, so an unseen wait no longer stops a retry. Unlike
/// one, it forgets no write: a [`mark_effect`] or a request with no key still ends the retries. A retry cannot tell whether it repeats a
/// keyed request or goes on past it, so name each with `.idempotency_key_for(step)`.
/// A retry or a breaker's probe that gets further counts as one success for the breaker and the budget.
///
/// ```
/// use resilience_core::{attempt, resilient};
///
/// #[resilient(retries = 3, idle_timeout = "10s", idempotent = true)]
/// async fn download(received: &mut Vec<u8>) -> std::io::Result<()> {
///     // Connect here, and ask for what follows `received`.
///     for chunk in [b"ab", b"cd"] {
///         received.extend(chunk);
///         attempt::progress(received.len() as u64);
///     }
///     Ok(())
/// }
/// ```
pub fn progress(position: u64) {
    if current(|notes| notes.progress(position)) == Some(true) {
        let now = Time::now();
        context::for_each(|scope| scope.notes.seldom().moved_at = Some(now));
    }
}

/// Corrects the option `cost` for this attempt, once the real figure is known. The rate limit gets back what was
/// paid too much, and later attempts wait for what was paid too little. It works in the body, `retry_if` and `retry_ok_if`.
///
/// ```
/// #[resilience_core::resilient(rate_limit = "tokens", cost = prompt.len() / 4 + 500)]
/// async fn complete(prompt: &str) -> std::io::Result<()> {
///     let used = 120; // from the reply
///     resilience_core::attempt::set_cost(used);
///     Ok(())
/// }
/// ```
pub fn set_cost(permits: u32) {
    current(|notes| notes.seldom().cost = Some(permits));
}

/// The priority in force. `send_checked()` and `grpc::request` pass it on by themselves. With another client,
/// send it as the header `x-request-priority`.
pub fn priority() -> Priority {
    context::priority()
}
