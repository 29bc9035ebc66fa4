//! The loop of a `Run`, async or blocking.

use std::fmt;
use std::future::{Future, IntoFuture};
use std::pin::{Pin, pin};
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use super::Run;
use super::parts::{Blocking, Check, Classify, Convert, Delay, Notify, Stop};
use crate::context::waits;
use crate::engine::judgement::{Failed, Next};

/// A run that has started, and so has handed over its `stop_on`.
type Started<F, C, M, N, K, D> = Run<F, C, M, (N, K, D)>;

impl<F, C, M, N, K, D, S: Stop> Run<F, C, M, (N, K, D, S)> {
    #[allow(clippy::type_complexity)]
    fn start(self) -> (Started<F, C, M, N, K, D>, Option<S::Signal>) {
        let Self { call, attempt, classify, convert, hooks: (notify, check, delay, stop) } = self;
        (Run { call, attempt, classify, convert, hooks: (notify, check, delay) }, stop.signal())
    }
}

impl<F, C, M, N, K, D: Delay> Started<F, C, M, N, K, D> {
    /// Judges an attempt.
    fn conclude<T, E>(&mut self, attempted: Result<T, Failed<E>>) -> Step<T, E>
    where
        C: Classify<E>,
        M: Convert<E>,
        N: Notify<E>,
        K: Check<T>,
    {
        let Self { call, classify, convert, hooks: (_, check, delay), .. } = self;
        let failed = match attempted {
            Ok(value) => {
                if !check.hook().is_some_and(|turns_down| call.hook(|| turns_down(&value))) {
                    call.succeed();
                } else if call.retries_value(delay.schedule()) {
                    return Step::Again;
                }
                return Step::Done(Ok(value));
            }
            Err(failed) => failed,
        };
        let mut delay = delay.schedule().map(|delay| move |retry, _: &E| delay(retry));
        let (error, next) = call.judge(
            failed,
            |error| classify.classify(error),
            |error| convert.convert(error),
            delay.as_mut().map(|delay| delay as _),
        );
        self.follow(error, next)
    }

    fn follow<T, E>(&mut self, error: E, next: Next) -> Step<T, E>
    where
        C: Classify<E>,
        N: Notify<E>,
    {
        let retry = match next {
            Next::Retry(retry) => retry,
            Next::Wait => return Step::Wait(error),
            Next::GiveUp(_) | Next::Return => return Step::Done(Err(error)),
        };
        self.call.keep_text(self.classify.text(&error));
        if let Some(notify) = self.hooks.0.hook() {
            self.call.hook(|| notify(&error, &retry));
        }
        Step::Again
    }
}

enum Step<T, E> {
    Again,
    /// For a token.
    Wait(E),
    Done(Result<T, E>),
}

impl<F, C, M, N, K, D, S> Run<Blocking<F>, C, M, (N, K, D, S)> {
    /// Makes a [blocking](crate::Policy::blocking) call, on this thread.
    pub fn call<T, E>(self) -> Result<T, E>
    where
        F: FnMut() -> Result<T, E>,
        C: Classify<E>,
        M: Convert<E>,
        N: Notify<E>,
        K: Check<T>,
        D: Delay,
        S: Stop,
    {
        let (mut run, stop) = self.start();
        let mut stop = pin!(stop);
        loop {
            let attempted = run.call.run_attempt(stop.as_mut(), &mut run.attempt.0);
            let mut step = run.conclude(attempted);
            if let Step::Wait(error) = step {
                let next = run.call.sit_out_budget(stop.as_mut());
                step = run.follow(error, next);
            }
            if let Step::Done(result) = step {
                return result;
            }
        }
    }
}

pin_project_lite::pin_project! {
    /// The future of a [`Run`].
    pub struct Running<R, Fut, S, E> {
        // Before `run`, so that it is dropped first, as a body is under the attribute.
        #[pin]
        body: Option<Fut>,
        #[pin]
        stop: Option<S>,
        run: Option<R>,
        // While the call waits for a token. The lock lets this be `Sync` if `E` is not.
        failure: Option<Box<Mutex<E>>>,
    }
}

impl<R: fmt::Debug, Fut, S, E> fmt::Debug for Running<R, Fut, S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Running").field(&self.run).finish()
    }
}

// Where these bounds fail, rustc says "not a future" and quotes the last two, so they carry the advice.
impl<F, C, M, N, K, D, S, Fut, T, E> IntoFuture for Run<F, C, M, (N, K, D, S)>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
    N: Notify<E>,
    K: Check<T>,
    D: Delay,
    S: Stop,
    C: Classify<E>, // `E` needs `Transient`, or else add `.retry_if(..)`
    M: Convert<E>,  // `E` needs `From<resilience_core::Error>`, or else add `.into_error(..)`
{
    type Output = Result<T, E>;
    type IntoFuture = Running<Started<F, C, M, N, K, D>, Fut, S::Signal, E>;

    fn into_future(self) -> Self::IntoFuture {
        let (run, stop) = self.start();
        Running { body: None, stop, run: Some(run), failure: None }
    }
}

impl<F, C, M, N, K, D, S, Fut, T, E> Future for Running<Started<F, C, M, N, K, D>, Fut, S, E>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
    C: Classify<E>,
    M: Convert<E>,
    N: Notify<E>,
    K: Check<T>,
    D: Delay,
    S: Future,
{
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let run = this.run.as_mut().expect("polled after completion");
        let result = loop {
            let Run { call, attempt, .. } = &mut *run;
            call.watch(cx, this.stop.as_mut());
            let step = if let Some(error) = this.failure.take() {
                let Poll::Ready(next) = call.poll_budget(cx) else {
                    *this.failure = Some(error);
                    return Poll::Pending;
                };
                run.follow(error.into_inner().unwrap_or_else(PoisonError::into_inner), next)
            } else {
                let make = |mut body: Pin<&mut Option<Fut>>| body.set(Some(attempt()));
                let polled = call.poll_attempt(cx, this.body.as_mut(), make, |result| result);
                waits::account(polled.is_pending());
                let attempted = ready!(polled);
                call.watch(cx, this.stop.as_mut());
                run.conclude(attempted)
            };
            match step {
                Step::Again => {}
                Step::Wait(error) => *this.failure = Some(Box::new(Mutex::new(error))),
                Step::Done(result) => break result,
            }
        };
        // The enclosing attempt learns how the call ended when it is dropped.
        *this.run = None;
        Poll::Ready(result)
    }
}
