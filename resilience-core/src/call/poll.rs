//! The async driver: waits as admission asks, and polls a body inside the call's
//! context and under its time limits.

use std::pin::Pin;
use std::task::Context;
use std::task::Poll;
use std::task::ready;

use super::halt::{Failed, Halt, Hold, Next};
use super::state::{Call, Phase};
use crate::base::time::Time;
use crate::context::waits;

impl Call {
    /// Drives one attempt to its end, which is the body's output or the limit that stopped it.
    ///
    /// If `body` is empty, `make` fills it once the attempt is admitted.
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
        #[cfg(feature = "test-util")]
        if let Some(obstacle) = self.under_test().and_then(|test| test.obstacle(true)) {
            self.hook(|| body.set(None));
            let halt = match obstacle {
                super::faults::Obstacle::Halt(halt) => halt,
                super::faults::Obstacle::Hang => {
                    ready!(self.attempt.poll_deadline(&self.plan, cx))
                }
            };
            self.end_attempt();
            return Poll::Ready(Err(Failed::Halted(halt)));
        }
        // Kept apart, so that a small value is not copied about with the room for a large error.
        let (mut value, mut error) = (None, None);
        self.attempt.poll_body(&self.plan, cx, body.as_mut(), make, |output| {
            match into_result(output) {
                Ok(returned) => value = Some(returned),
                Err(returned) => error = Some(returned),
            }
        });
        self.take_note();
        #[cfg(feature = "test-util")]
        if (value.is_some() || error.is_some())
            && self.under_test().is_some_and(|test| test.loses_reply())
        {
            self.end_attempt();
            return Poll::Ready(Err(Failed::Halted(super::faults::LOST)));
        }
        if let Some(value) = value {
            self.end_attempt();
            return Poll::Ready(Ok(value));
        }
        let failed = match error {
            Some(error) => Failed::Own(error),
            None => {
                let halt = ready!(self.attempt.poll_deadline(&self.plan, cx));
                self.attempt.cut_off(&self.plan, &mut || body.set(None));
                self.take_note();
                Failed::Halted(halt)
            }
        };
        self.end_attempt();
        Poll::Ready(Err(failed))
    }

    /// Ready when the body may run, or a limit says that it may not.
    #[inline(always)]
    fn poll_admission(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Halt>> {
        if self.phase == Phase::Running {
            return Poll::Ready(Ok(()));
        }
        match self.advance(cx) {
            Ok(()) => Poll::Ready(Ok(())),
            Err(Hold::Halt(halt)) => Poll::Ready(Err(halt)),
            Err(hold) => self.sit_out(hold, cx),
        }
    }

    #[cold]
    fn sit_out(&mut self, first: Hold, cx: &mut Context<'_>) -> Poll<Result<(), Halt>> {
        let mut first = Some(first);
        while let Some(hold) = first.take().or_else(|| self.advance(cx).err()) {
            self.note_wait(&hold);
            match hold {
                Hold::Again => {}
                Hold::Halt(halt) => return Poll::Ready(Err(halt)),
                Hold::InQueue(alarm) if alarm >= self.attempt.limits.deadline => {
                    return self.attempt.limits.poll_deadline(Time::NEVER, cx).map(Err);
                }
                Hold::InLine(alarm) | Hold::InQueue(alarm) => {
                    ready!(self.attempt.limits.timer.poll(alarm, cx))
                }
                Hold::Yield => {
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Hold::Until(end) => {
                    ready!(self.attempt.limits.timer.poll(end, cx));
                    self.phase = Phase::Admitting;
                }
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Polls an async hook, which only the end of the whole call cuts short.
    pub(crate) fn poll_hook(
        &mut self,
        cx: &mut Context<'_>,
        mut hook: Pin<&mut Option<impl Future<Output = ()>>>,
    ) -> Poll<()> {
        let poll = || hook.as_mut().as_pin_mut().map_or(Poll::Ready(()), |hook| hook.poll(cx));
        let (polled, deadline) = (self.hook(|| waits::around_body(poll)), self.deadline());
        let is_pending =
            polled.is_pending() && self.attempt.limits.timer.poll_limit(deadline, cx).is_pending();
        waits::account(is_pending);
        if is_pending {
            return Poll::Pending;
        }
        self.attempt.limits.timer.clear();
        self.hook(|| hook.set(None));
        Poll::Ready(())
    }

    /// Waits for the token that a retry needs, and says what follows.
    pub(crate) fn poll_budget(&mut self, cx: &mut Context<'_>) -> Poll<Next> {
        let polled = loop {
            self.attempt.limits.timer.clear();
            match self.ask_for_token(cx.waker()) {
                Ok(next) => break Poll::Ready(next),
                Err(alarm) if self.attempt.limits.timer.poll(alarm, cx).is_pending() => {
                    break Poll::Pending;
                }
                Err(_) => {}
            }
        };
        waits::account(polled.is_pending());
        polled
    }

    /// Polls the future of `stop_on`, and drops it once it is ready.
    #[inline]
    pub(crate) fn watch(&mut self, cx: &mut Context<'_>, mut stop: Pin<&mut Option<impl Future>>) {
        if stop.as_mut().as_pin_mut().is_some_and(|stop| stop.poll(cx).is_ready()) {
            stop.set(None);
            self.rare().stopped = true;
        }
    }
}
