//! The async driver: waits as admission asks, and polls a body inside the call's
//! context and under its time limits.

use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::admission::Hold;
use super::call::{Call, HoldsPlan, Phase};
use super::holding::limits;
use super::judgement::{Failed, Halt, Next};
use crate::context::{Frame, waits};
use crate::outcome::error::Expiry;

impl<P: HoldsPlan> Call<P> {
    /// Drives one attempt to its end, which is the body's output or the limit that stopped it.
    ///
    /// If `body` is empty, `make` fills it once the attempt is admitted. A body that has
    /// started is dropped inside the context, where nested calls can see why.
    #[inline]
    pub(crate) fn poll_attempt<F: Future, T, E>(
        &mut self,
        cx: &mut Context<'_>,
        mut body: Pin<&mut Option<F>>,
        make: impl FnOnce(Pin<&mut Option<F>>),
        into_result: impl FnOnce(F::Output) -> Result<T, E>,
    ) -> Poll<Result<T, Failed<E>>> {
        if let Err(halt) = ready!(self.poll_admission(cx)) {
            self.end_attempt();
            return Poll::Ready(Err(Failed::Halted(halt)));
        }
        // Kept apart, so that a small value is not copied about with the room for a large error.
        let (mut value, mut error) = (None, None);
        self.hook(|| {
            if body.is_none() {
                make(body.as_mut());
            }
            let Some(running) = body.as_mut().as_pin_mut() else { return };
            let Poll::Ready(output) = waits::around_body(|| running.poll(cx)) else { return };
            match into_result(output) {
                Ok(returned) => value = Some(returned),
                Err(returned) => error = Some(returned),
            }
            body.set(None);
        });
        if let Some(value) = value {
            self.end_attempt();
            return Poll::Ready(Ok(value));
        }
        let failed = match error {
            Some(error) => Failed::Own(error),
            None => {
                let limit = ready!(self.poll_time_limit(cx));
                self.cut_off(limit, &mut || body.set(None));
                Failed::Halted(Halt::Expired(limit))
            }
        };
        self.end_attempt();
        Poll::Ready(Err(failed))
    }

    /// Polls an async hook, which only the end of the whole call cuts short.
    pub(crate) fn poll_hook(
        &mut self,
        cx: &mut Context<'_>,
        mut hook: Pin<&mut Option<impl Future<Output = ()>>>,
    ) -> Poll<()> {
        let poll = || hook.as_mut().as_pin_mut().map_or(Poll::Ready(()), |hook| hook.poll(cx));
        let polled = self.hook(|| waits::around_body(poll));
        let is_pending =
            polled.is_pending() && self.attempt.timer.poll_limit(self.deadline, cx).is_pending();
        waits::account(is_pending);
        if is_pending {
            return Poll::Pending;
        }
        self.attempt.timer.clear();
        self.hook(|| hook.set(None));
        Poll::Ready(())
    }

    /// Waits for the token that a retry needs, and says what follows.
    pub(crate) fn poll_budget(&mut self, cx: &mut Context<'_>) -> Poll<Next> {
        let polled = loop {
            self.attempt.timer.clear();
            match self.ask_for_token(cx.waker()) {
                Ok(next) => break Poll::Ready(next),
                Err(alarm) if self.attempt.timer.poll(alarm, cx).is_pending() => {
                    break Poll::Pending;
                }
                Err(_) => {}
            }
        };
        waits::account(polled.is_pending());
        polled
    }

    /// Ready when the body may run, or a limit says that it may not.
    #[inline]
    fn poll_admission(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Halt>> {
        if self.phase == Phase::Running {
            return Poll::Ready(Ok(()));
        }
        match self.advance(cx) {
            Ok(()) => Poll::Ready(Ok(())),
            Err(Hold::Halt(halt)) => Poll::Ready(Err(halt)),
            Err(hold) => self.poll_hold(hold, cx),
        }
    }

    #[cold]
    fn poll_hold(&mut self, first: Hold, cx: &mut Context<'_>) -> Poll<Result<(), Halt>> {
        let mut first = Some(first);
        while let Some(hold) = first.take().or_else(|| self.advance(cx).err()) {
            match hold {
                Hold::Halt(halt) => return Poll::Ready(Err(halt)),
                Hold::Turn(alarm) if alarm < self.attempt.deadline => {
                    ready!(self.attempt.timer.poll(alarm, cx))
                }
                Hold::Turn(_) => return self.poll_time_limit(cx).map(Halt::Expired).map(Err),
                Hold::Yield => {
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Hold::Token(due) => ready!(self.attempt.timer.poll(due, cx)),
                Hold::Until(end) => {
                    ready!(self.attempt.timer.poll(end, cx));
                    self.end_wait();
                }
            }
        }
        Poll::Ready(Ok(()))
    }

    #[cold]
    fn cut_off(&mut self, limit: Expiry, drop_body: &mut dyn FnMut()) {
        let frame = Frame { cut_off: Some(self.length_of(limit)), ..self.frame() };
        self.enter(frame, drop_body);
    }

    #[inline]
    fn poll_time_limit(&mut self, cx: &mut Context<'_>) -> Poll<Expiry> {
        if self.attempt.born_late {
            return Poll::Ready(self.nearest_limit());
        }
        self.attempt.timer.poll_limit(self.attempt.deadline, cx).map(|()| self.nearest_limit())
    }

    #[inline]
    pub(super) fn end_attempt(&mut self) {
        self.attempt.timer.clear();
        self.attempt.passes.release(limits(&self.plan));
        self.attempt.deadline = self.deadline;
    }
}
