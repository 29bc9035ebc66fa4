//! What ends a call early, and what may follow its end.

use std::future::Future;
use std::pin::Pin;
use std::task::Context;

use super::call::{Call, HoldsPlan, Phase};
use crate::base::time::{Nanos, Time};
use crate::context;
use crate::context::waits::Waits;
use crate::outcome::hooks::GiveUp;

impl<P: HoldsPlan> Call<P> {
    /// Polls the future of `stop_on`, and drops it once it is ready.
    #[inline]
    pub(crate) fn watch(&mut self, cx: &mut Context<'_>, mut stop: Pin<&mut Option<impl Future>>) {
        if stop.as_mut().as_pin_mut().is_some_and(|stop| stop.poll(cx).is_ready()) {
            stop.set(None);
            self.rare().stopped = true;
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.stopped)
    }

    /// No wait may reach this time, or a deadline of the call's own.
    pub(super) fn end_of_patience(&self) -> Time {
        // A wait may end on the stroke of `retry_for`, since the attempt after it is not cut short.
        let retry_for =
            self.plan.settings().retry_for.map(|limit| self.began + limit + Nanos::new(1));
        context::deadline().min(retry_for.unwrap_or(Time::NEVER))
    }

    /// For a call whose hooks can ask how long it took. No other has to read the clock.
    #[inline]
    pub fn start_clock(&mut self) {
        self.began = Time::now();
    }

    /// How the call ended, as of now.
    #[inline]
    pub(crate) fn why(&self) -> GiveUp {
        let elapsed =
            if self.began == Time::NEVER { Nanos::ZERO } else { Time::now() - self.began };
        GiveUp {
            reason: self.reason,
            attempts: self.attempts(),
            may_have_had_effect: self.may_have_happened()
                || self.rare.as_ref().is_some_and(|rare| rare.fallback_failed),
            elapsed,
        }
    }

    /// A fallback is outside the call's own time limits.
    pub(crate) fn start_fallback(&mut self) {
        self.attempt.deadline = Time::NEVER;
        self.renew_notes();
        self.attempt.waits = Waits::NONE;
        self.notes.effects.start_fallback();
    }

    /// Runs a fallback, or one poll of it.
    pub(crate) fn in_fallback<R>(&mut self, code: impl FnOnce() -> R) -> R {
        debug_assert_eq!(self.phase, Phase::GaveUp);
        let idempotent = self.declared();
        let result = self.hook(code);
        self.notes.edit_the_real_ones(|notes| notes.effects.note_fallback(idempotent));
        result
    }

    pub(crate) fn end_fallback(&mut self, rescued: bool) {
        self.stops_caller = !rescued && (self.stops_caller || self.notes.nested_gave_up);
        if !rescued {
            self.rare().fallback_failed = true;
        }
    }
}
