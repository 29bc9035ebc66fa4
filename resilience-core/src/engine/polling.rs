//! Polls a body or a fallback inside the call's context, and under its time limits.

use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::call::{Call, Phase, Slot};
use super::context::Marks;
use super::judgement::Failed;
use crate::value::error::ErrorKind;
use crate::value::time::{Span, Time};

impl Call {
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
        if let Err(kind) = ready!(self.poll_admission(cx)) {
            self.end_attempt();
            return Poll::Ready(Err(Failed::Limit(kind)));
        }
        // Kept apart, so that a small value is not copied about with the room for a large error.
        let (mut value, mut error) = (None, None);
        self.hook(|| {
            if body.is_none() {
                make(body.as_mut());
            }
            let Some(running) = body.as_mut().as_pin_mut() else { return };
            let Poll::Ready(output) = running.poll(cx) else { return };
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
                let kind = ready!(self.poll_time_limit(cx));
                self.cut_off(kind, &mut || body.set(None));
                Failed::Limit(kind)
            }
        };
        self.end_attempt();
        Poll::Ready(Err(failed))
    }

    #[cold]
    fn cut_off(&mut self, limit: ErrorKind, drop_body: &mut dyn FnMut()) {
        self.frame.marks.cut_off = Some(self.length_of(limit));
        self.hook(drop_body);
        self.frame.marks.cut_off = None;
    }

    #[inline]
    pub(super) fn poll_time_limit(&mut self, cx: &mut Context<'_>) -> Poll<ErrorKind> {
        self.timer.poll(self.frame.deadline, cx).map(|()| self.nearest_limit())
    }

    pub(super) fn nearest_limit(&self) -> ErrorKind {
        if self.frame.deadline == self.deadline {
            ErrorKind::TotalTimeout
        } else {
            ErrorKind::Timeout
        }
    }

    pub(super) fn length_of(&self, limit: ErrorKind) -> Span {
        let settings = &self.plan.settings;
        let length =
            if limit == ErrorKind::Timeout { settings.timeout } else { settings.total_timeout };
        length.unwrap_or(Span::MAX)
    }

    #[inline]
    fn end_attempt(&mut self) {
        self.timer.clear();
        self.slot = Slot::None;
        self.frame.slot_in = 0;
        self.frame.deadline = self.deadline;
    }

    /// A fallback is outside the call's own time limits.
    pub(crate) fn start_fallback(&mut self) {
        self.frame.deadline = Time::NEVER;
        self.frame.marks = Marks::default();
    }

    pub(crate) fn poll_fallback<F: Future>(
        &mut self,
        cx: &mut Context<'_>,
        fallback: Pin<&mut F>,
        rescued: impl FnOnce(&F::Output) -> bool,
    ) -> Poll<F::Output> {
        debug_assert_eq!(self.phase, Phase::GaveUp);
        // Until it ends, nothing proves that the fallback has had no effect.
        let before = std::mem::replace(&mut self.may_have_had_effect, true);
        let polled = self.hook(|| fallback.poll(cx));
        self.may_have_had_effect = before || self.frame.has_effect() || self.frame.marks.used_key;
        // The fallback of a write may well be the same write, made elsewhere.
        self.may_have_had_effect |= self.safety.idempotent == Some(false);
        let output = ready!(polled);
        self.stops_caller =
            !rescued(&output) && (self.stops_caller || self.frame.marks.nested_gave_up);
        Poll::Ready(output)
    }
}
