//! The loop of a `Run`, async or blocking.

use std::fmt;
use std::future::{Future, IntoFuture};
use std::pin::{Pin, pin};
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::parts::{Blocking, Classify, Convert};
use super::run::Run;
use crate::call::blocking;
use crate::call::halt::{Failed, Next};
use crate::context::waits;
use crate::report::hooks::Retry;

impl<F, T, E, C, M, N, K, D, S> Run<F, T, E, C, M, N, K, D, S>
where
    C: Classify<E>,
    M: Convert<E>,
    N: FnMut(&E, &Retry),
    K: FnMut(&T) -> bool,
    D: FnMut(u32) -> Duration,
{
    /// Judges an attempt.
    fn conclude(&mut self, attempted: Result<T, Failed<E>>) -> Step<T, E> {
        let Self { call, classify, convert, check, delay, .. } = self;
        let failed = match attempted {
            Ok(value) => {
                if !check.as_mut().is_some_and(|turns_down| call.hook(|| turns_down(&value))) {
                    call.succeed();
                } else if call.retries_value(delay.as_mut().map(|delay| delay as _)) {
                    return Step::Again;
                }
                return Step::Done(Ok(value));
            }
            Err(failed) => failed,
        };
        let mut delay = delay.as_mut().map(|delay| move |retry, _: &E| delay(retry));
        let (error, next) = call.judge(
            failed,
            |error| classify.classify(error),
            |error| convert.convert(error),
            delay.as_mut().map(|delay| delay as _),
        );
        self.follow(error, next)
    }

    fn follow(&mut self, error: E, next: Next) -> Step<T, E> {
        let retry = match next {
            Next::Retry(retry) => retry,
            Next::Wait => return Step::Wait(error),
            Next::GiveUp(_) | Next::Return => return Step::Done(Err(error)),
        };
        self.call.keep_text(self.classify.text(&error));
        if let Some(notify) = &mut self.notify {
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

impl<F, T, E, C, M, N, K, D, S> Run<Blocking<F>, T, E, C, M, N, K, D, S> {
    /// Makes a [blocking](crate::Policy::blocking) call, on this thread.
    pub fn call(mut self) -> Result<T, E>
    where
        F: FnMut() -> Result<T, E>,
        C: Classify<E>,
        M: Convert<E>,
        N: FnMut(&E, &Retry),
        K: FnMut(&T) -> bool,
        D: FnMut(u32) -> Duration,
        S: Future,
    {
        let mut stop = pin!(self.stop.take());
        loop {
            let attempted =
                blocking::run_attempt(&mut self.call, stop.as_mut(), &mut self.attempt.0);
            let mut step = self.conclude(attempted);
            if let Step::Wait(error) = step {
                let next = blocking::wait_for_token(&mut self.call, stop.as_mut());
                step = self.follow(error, next);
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
impl<F, C, M, N, K, D, S, Fut, T, E> IntoFuture for Run<F, T, E, C, M, N, K, D, S>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
    N: FnMut(&E, &Retry),
    K: FnMut(&T) -> bool,
    D: FnMut(u32) -> Duration,
    S: Future,
    C: Classify<E>, // `E` needs `Transient`, or else add `.retry_if(..)`
    M: Convert<E>,  // `E` needs `From<resilience_core::Error>`, or else add `.into_error(..)`
{
    type Output = Result<T, E>;
    type IntoFuture = Running<Run<F, T, E, C, M, N, K, D>, Fut, S, E>;

    fn into_future(mut self) -> Self::IntoFuture {
        Running {
            body: None,
            stop: self.stop.take(),
            run: Some(self.with_stop(None)),
            failure: None,
        }
    }
}

impl<F, C, M, N, K, D, S, Fut, T, E> Future for Running<Run<F, T, E, C, M, N, K, D>, Fut, S, E>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
    C: Classify<E>,
    M: Convert<E>,
    N: FnMut(&E, &Retry),
    K: FnMut(&T) -> bool,
    D: FnMut(u32) -> Duration,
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
