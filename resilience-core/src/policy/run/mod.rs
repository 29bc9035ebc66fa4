//! A policy applied to part of a function: the setters. The loop is in `running`.

mod parts;
mod running;

use std::fmt::{self, Display};
use std::future::{Future, IntoFuture};
use std::time::Duration;

use self::parts::{Absent, Attempts, Blocking, ByTrait, Given, NoHooks, Predicate};
use super::Policy;
use crate::engine::call::{Call, OwnPlan};
use crate::outcome::error::Error;
use crate::outcome::hooks::Retry;

impl Policy {
    /// Runs the future that `attempt` makes, again and again as the policy allows.
    ///
    /// The error needs [`Transient`](crate::Transient) unless [`retry_if`](Run::retry_if) is given, and
    /// `From<resilience_core::Error>` unless [`into_error`](Run::into_error) is.
    pub fn run<F, Fut, T, E>(&self, attempt: F) -> Run<F>
    where
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        self.prepare(attempt)
    }

    /// As [`run`](Self::run), for code that blocks. It needs no runtime, and starts at
    /// [`call`](Run::call).
    ///
    /// Nothing can interrupt `attempt`. The policy's time limits bound the waits and
    /// [`attempt::remaining`](crate::attempt::remaining), and a late success is returned.
    ///
    /// ```
    /// let policy = resilience_core::Policy::new().retries(3);
    /// let folder = policy.blocking(std::env::current_dir).call()?;
    /// assert!(folder.is_dir());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn blocking<F, T, E>(&self, attempt: F) -> Run<Blocking<F>>
    where
        F: FnMut() -> Result<T, E>,
    {
        self.prepare(Blocking(attempt))
    }

    fn prepare<F>(&self, attempt: F) -> Run<F> {
        let (call, hooks) = (Call::new(OwnPlan(self.plan())), (Absent, Absent, Absent, Absent));
        Run { call, attempt, classify: ByTrait, convert: ByTrait, hooks }
    }
}

/// A call that [`Policy::run`] or [`Policy::blocking`] has prepared. Await the first to start it,
/// and [`call`](Self::call) the second.
///
/// The setters mean what the [attribute's options](macro@crate::resilient) mean. The parameters
/// after `F` record which were called. They are not meant to be named: to store or return one,
/// use `impl IntoFuture`.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
/// let policy = resilience_core::Policy::new();
/// let run = policy.run(|| async { std::io::Result::Ok("sent") });
/// let run = run.idempotent(false).on_retry(|error, _| eprintln!("trying again after: {error}"));
/// assert_eq!(run.await?, "sent");
/// # Ok(()) }
/// ```
#[must_use = "nothing runs until this is awaited, or for a blocking one, until `.call()`"]
pub struct Run<F, C = ByTrait, M = ByTrait, H = NoHooks> {
    call: Call<OwnPlan>,
    attempt: F,
    classify: C,
    convert: M,
    /// `on_retry`, `retry_ok_if`, `delay` and `stop_on`.
    hooks: H,
}

impl<F: Attempts, C, M, H> Run<F, C, M, H> {
    /// Decides retries and breaker failures, so that the error needs no [`Transient`](crate::Transient).
    /// The hints of an error type that the library knows still apply.
    pub fn retry_if<P: FnMut(&F::Error) -> bool>(self, predicate: P) -> Run<F, Predicate<P>, M, H> {
        let Self { call, attempt, convert, hooks, .. } = self;
        Run { call, attempt, classify: Predicate(predicate), convert, hooks }
    }

    /// Converts the library's error, for an error type with no `From`.
    pub fn into_error<G: FnMut(Error) -> F::Error>(self, convert: G) -> Run<F, C, Given<G>, H> {
        let Self { call, attempt, classify, hooks, .. } = self;
        Run { call, attempt, classify, convert: Given(convert), hooks }
    }

    /// `false` repeats only failures known to have had no effect; `true` says that the closure
    /// is safe to run twice, whatever it waits for.
    pub fn idempotent(mut self, idempotent: bool) -> Self {
        self.call.plan.0.options.settings.safety.idempotent = Some(idempotent);
        self
    }

    /// `true` retries even after a nested call gave up.
    pub fn retry_nested(mut self, retry_nested: bool) -> Self {
        self.call.plan.0.options.settings.safety.retry_nested = retry_nested;
        self
    }

    /// Derives [`attempt::idempotency_key`](crate::attempt::idempotency_key) from this text alone.
    /// It must name the tenant and the operation, as in `format!("charge/{shop}/{order}")`.
    pub fn idempotency_key(mut self, text: impl Display) -> Self {
        self.call.derive_key(&text.to_string());
        self
    }

    /// Uses the breaker, the budget and the rate limit that belong to this key, such as a host. A
    /// run has one key, the first that it is given.
    pub fn per(mut self, key: impl AsRef<str>) -> Self {
        self.call.plan.0.narrow_to(key.as_ref());
        self
    }

    fn with_hooks<I>(self, change: impl FnOnce(H) -> I) -> Run<F, C, M, I> {
        let Self { call, attempt, classify, convert, hooks } = self;
        Run { call, attempt, classify, convert, hooks: change(hooks) }
    }
}

impl<F: Attempts, C, M, N, K, D, S> Run<F, C, M, (N, K, D, S)> {
    /// Runs before each wait that follows an `Err`.
    pub fn on_retry<G>(self, hook: G) -> Run<F, C, M, (Given<G>, K, D, S)>
    where
        G: FnMut(&F::Error, &Retry),
    {
        self.with_hooks(|(_, check, delay, stop)| (Given(hook), check, delay, stop))
    }

    /// Treats the `Ok` values that it picks as transient failures. The last one is returned.
    pub fn retry_ok_if<G>(self, predicate: G) -> Run<F, C, M, (N, Given<G>, D, S)>
    where
        G: FnMut(&F::Value) -> bool,
    {
        self.with_hooks(|(notify, _, delay, stop)| (notify, Given(predicate), delay, stop))
    }

    /// Gives the wait before each retry, from retry 0, in place of the policy's backoff.
    pub fn delay<G>(mut self, schedule: G) -> Run<F, C, M, (N, K, Given<G>, S)>
    where
        G: FnMut(u32) -> Duration,
    {
        self.call.plan.0.options.settings.unset_backoff();
        self.with_hooks(|(notify, check, _, stop)| (notify, check, Given(schedule), stop))
    }

    /// Once `signal` is ready, a running attempt finishes, a wait ends, and no retry starts.
    pub fn stop_on<G: IntoFuture>(self, signal: G) -> Run<F, C, M, (N, K, D, Given<G>)> {
        self.with_hooks(|(notify, check, delay, _)| (notify, check, delay, Given(signal)))
    }
}

impl<F, C, M, H> fmt::Debug for Run<F, C, M, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.call).finish()
    }
}
