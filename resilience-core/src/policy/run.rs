//! A policy applied to part of a function: the setters. The loop is in `running`.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::future::Pending;
use std::marker::PhantomData;
use std::time::Duration;

use super::parts::{Blocking, ByTrait, Conversion, Predicate};
use super::value::Policy;
use crate::call::Call;
use crate::options::shape::Shape;
use crate::report::error::Error;
use crate::report::hooks::Retry;

impl Policy {
    /// Runs the future that `attempt` makes, again and again as the policy allows.
    ///
    /// The error needs [`Transient`](crate::Transient) unless [`retry_if`](Run::retry_if) is given, and
    /// `From<resilience_core::Error>` unless [`into_error`](Run::into_error) is.
    pub fn run<F, Fut, T, E>(&self, attempt: F) -> Run<F, T, E>
    where
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        self.prepare(attempt, false)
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
    pub fn blocking<F, T, E>(&self, attempt: F) -> Run<Blocking<F>, T, E>
    where
        F: FnMut() -> Result<T, E>,
    {
        self.prepare(Blocking(attempt), true)
    }

    fn prepare<F, T, E>(&self, attempt: F, blocks: bool) -> Run<F, T, E> {
        Run {
            call: Call::with_plan(
                Cow::Owned(self.plan()),
                Shape { converts: true, blocks, ..Shape::PLAIN },
            ),
            attempt,
            classify: ByTrait,
            convert: ByTrait,
            notify: None,
            check: None,
            delay: None,
            stop: None,
            output: PhantomData,
        }
    }
}

/// A call that [`Policy::run`] or [`Policy::blocking`] has prepared. Await the first to start it,
/// and [`call`](Self::call) the second.
///
/// The setters mean what the [attribute's options](macro@crate::resilient) mean. The parameters
/// after `E` record which were called. They are not meant to be named: to store or return one,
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
pub struct Run<
    F,
    T,
    E,
    C = ByTrait,
    M = ByTrait,
    N = fn(&E, &Retry),
    K = fn(&T) -> bool,
    D = fn(u32) -> Duration,
    S = Pending<()>,
> {
    pub(super) call: Call,
    pub(super) attempt: F,
    pub(super) classify: C,
    pub(super) convert: M,
    pub(super) notify: Option<N>,
    pub(super) check: Option<K>,
    pub(super) delay: Option<D>,
    pub(super) stop: Option<S>,
    output: PhantomData<fn() -> (T, E)>,
}

impl<F, T, E, C, M, N, K, D, S> Run<F, T, E, C, M, N, K, D, S> {
    /// Decides retries and breaker failures, so that the error needs no [`Transient`](crate::Transient).
    /// The hints of an error type that the library knows still apply.
    pub fn retry_if<G: FnMut(&E) -> bool>(
        self,
        predicate: G,
    ) -> Run<F, T, E, Predicate<G>, M, N, K, D, S> {
        let Self { call, attempt, convert, notify, check, delay, stop, output, .. } = self;
        let classify = Predicate(predicate);
        Run { call, attempt, classify, convert, notify, check, delay, stop, output }
    }

    /// Converts the library's error, for an error type with no `From`.
    pub fn into_error<G: FnMut(Error) -> E>(
        self,
        convert: G,
    ) -> Run<F, T, E, C, Conversion<G>, N, K, D, S> {
        let Self { call, attempt, classify, notify, check, delay, stop, output, .. } = self;
        let convert = Conversion(convert);
        Run { call, attempt, classify, convert, notify, check, delay, stop, output }
    }

    /// Runs before each wait that follows an `Err`.
    pub fn on_retry<G: FnMut(&E, &Retry)>(self, hook: G) -> Run<F, T, E, C, M, G, K, D, S> {
        let Self { call, attempt, classify, convert, check, delay, stop, output, .. } = self;
        Run { call, attempt, classify, convert, notify: Some(hook), check, delay, stop, output }
    }

    /// Treats the `Ok` values that it picks as transient failures. The last one is returned.
    pub fn retry_ok_if<G: FnMut(&T) -> bool>(self, check: G) -> Run<F, T, E, C, M, N, G, D, S> {
        let Self { call, attempt, classify, convert, notify, delay, stop, output, .. } = self;
        Run { call, attempt, classify, convert, notify, check: Some(check), delay, stop, output }
    }

    /// Gives the wait before each retry, from retry 0, in place of the policy's backoff.
    pub fn delay<G: FnMut(u32) -> Duration>(self, delay: G) -> Run<F, T, E, C, M, N, K, G, S> {
        let Self { mut call, attempt, classify, convert, notify, check, stop, output, .. } = self;
        let settings = &mut call.plan_mut().options.settings;
        (settings.backoff, settings.base_delay, settings.max_delay) = (None, None, None);
        Run { call, attempt, classify, convert, notify, check, delay: Some(delay), stop, output }
    }

    /// Once `signal` is ready, a running attempt finishes, a wait ends, and no retry starts.
    pub fn stop_on<G: IntoFuture>(self, signal: G) -> Run<F, T, E, C, M, N, K, D, G::IntoFuture> {
        self.with_stop(Some(signal.into_future()))
    }

    pub(super) fn with_stop<G>(self, stop: Option<G>) -> Run<F, T, E, C, M, N, K, D, G> {
        let Self { call, attempt, classify, convert, notify, check, delay, output, .. } = self;
        Run { call, attempt, classify, convert, notify, check, delay, stop, output }
    }

    /// `false` repeats only failures known to have had no effect; `true` says that the closure
    /// is safe to run twice, whatever it waits for.
    pub fn idempotent(mut self, idempotent: bool) -> Self {
        self.call.plan_mut().options.settings.idempotent = Some(idempotent);
        self
    }

    /// `true` retries even after a nested call gave up.
    pub fn retry_nested(mut self, retry_nested: bool) -> Self {
        self.call.plan_mut().options.settings.retry_nested = Some(retry_nested);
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
        self.call.take_overrides();
        self.call.plan_mut().narrow_to(key.as_ref());
        self
    }
}

impl<F, T, E, C, M, N, K, D, S> fmt::Debug for Run<F, T, E, C, M, N, K, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.call).finish()
    }
}
