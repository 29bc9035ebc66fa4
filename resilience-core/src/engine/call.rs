//! The state of one call, from its first attempt until it is dropped.

use std::fmt;

use tokio::sync::OwnedSemaphorePermit;

use super::context::{self, Effect, Frame};
use super::timer::Timer;
use crate::mechanism::bulkhead::Queued;
use crate::mechanism::counters::Counter;
use crate::mechanism::machine::Ticket;
use crate::registry::function::Function;
use crate::registry::plan::Plan;
use crate::registry::report::report;
use crate::value::backoff::Progress;
use crate::value::name::Ref;
use crate::value::settings::Safety;
use crate::value::time::Time;
use crate::value::transient::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    New,
    /// A wait of zero, which still lets other tasks run.
    Yielding,
    /// Until `Call::moment`.
    Waiting,
    Admitting,
    /// In the bulkhead's queue.
    Queued,
    Running,
    Succeeded,
    GaveUp,
}

pub(super) enum Slot {
    None,
    Queued(Queued),
    Held(#[allow(dead_code, reason = "held for its drop")] OwnedSemaphorePermit),
}

/// The time, read at most once and only if asked for.
#[derive(Default)]
pub(super) struct Clock(Option<Time>);

impl Clock {
    #[inline]
    pub(super) fn now(&mut self) -> Time {
        *self.0.get_or_insert_with(Time::now)
    }
}

/// One call. Dropping it at any point hands back whatever it holds.
pub struct Call {
    pub(crate) function: Ref<Function>,
    pub(crate) plan: Plan,
    pub(crate) safety: Safety,
    pub(super) phase: Phase,
    pub(super) frame: Frame,
    pub(super) timer: Timer,
    /// The end of `total_timeout`.
    pub(super) deadline: Time,
    /// When the wait ends, or when the running body began; `NEVER` if nothing needs that.
    pub(super) moment: Time,
    pub(super) ticket: Option<Ticket>,
    pub(super) slot: Slot,
    pub(super) progress: Progress,
    pub(super) last_failure: Option<&'static str>,
    /// This call's mark on the attempt that encloses it.
    effect: Option<Effect>,
    pub(super) may_have_had_effect: bool,
    pub(super) owes_token: bool,
    /// The bulkhead's queue took most of this attempt's time, so a timeout is not the body's fault.
    pub(super) starved: bool,
    /// The call gave up in a way that its caller must not multiply.
    pub(super) stops_caller: bool,
}

impl Call {
    #[inline(always)]
    pub(crate) fn with(function: Ref<Function>, plan: Plan, safety: Safety) -> Self {
        Self {
            function,
            plan,
            safety,
            phase: Phase::New,
            frame: Frame::new(Time::NEVER),
            timer: Timer::default(),
            deadline: Time::NEVER,
            moment: Time::NEVER,
            ticket: None,
            slot: Slot::None,
            progress: Progress::default(),
            last_failure: None,
            effect: None,
            may_have_had_effect: false,
            owes_token: false,
            starved: false,
            stops_caller: false,
        }
    }

    /// Runs user code inside this call's context.
    #[inline]
    pub fn hook<R>(&mut self, code: impl FnOnce() -> R) -> R {
        let result = self.frame.enter(code);
        if self.frame.checkpoints > 0 {
            self.pass_checkpoints();
        }
        if self.effect.is_some() || self.shows_effect() {
            self.update_effect();
        }
        result
    }

    /// Ends the call with the attempt that just returned.
    #[inline]
    pub fn succeed(&mut self) {
        self.time_attempt(true);
        self.count_success();
        self.function.count(Counter::Successes);
        if self.frame.number > 1 {
            self.function.count(Counter::SavedByRetry);
        }
        self.phase = Phase::Succeeded;
    }

    #[inline]
    fn count_success(&mut self) {
        self.settle_ticket(Outcome::Success);
        if let Some(budget) = self.plan.budget(&self.function) {
            budget.bucket.earn();
        }
    }

    /// Notes the latency of an attempt that was answered, or that one timed out.
    #[inline]
    pub(super) fn time_attempt(&self, answered: bool) {
        if self.function.latency.is_enabled() && self.moment != Time::NEVER {
            self.function.latency.record(answered.then(|| Time::now() - self.moment));
        }
    }

    /// Tells the breaker how the attempt went.
    #[inline]
    pub(super) fn settle_ticket(&mut self, outcome: Outcome) {
        if let Some(ticket) = self.ticket.take() {
            self.settle(ticket, outcome);
        }
    }

    fn settle(&mut self, ticket: Ticket, outcome: Outcome) {
        self.frame.probe_of = 0;
        let Some(breaker) = &self.plan.breaker else { return };
        let circuit = &breaker.circuit;
        let took = circuit.counts_slow_calls().then(|| Time::now() - self.moment);
        let transitions = circuit.settle(ticket, outcome, took, Time::now);
        if !matches!(transitions, [None, None]) {
            breaker.record(transitions).for_each(report);
        }
    }

    #[cold]
    fn pass_checkpoints(&mut self) {
        let mut clock = Clock::default();
        for _ in 0..std::mem::take(&mut self.frame.checkpoints) {
            if self.phase == Phase::Running {
                // The time between checkpoints is mostly idle, and does not make a slow call.
                self.moment = Time::now();
            }
            self.count_success();
            // The body runs on either way; a ticket only lets its next outcome count.
            if self.phase == Phase::Running {
                self.ask_breaker(&mut clock);
            }
        }
        self.progress = Progress::default();
        self.may_have_had_effect = true;
    }

    /// Whether a repeat from above could duplicate something. A key always shows, because
    /// a repeat of the whole call would make a new one.
    #[inline]
    fn shows_effect(&self) -> bool {
        !self.frame.key.is_nil()
            || match self.safety.idempotent {
                Some(true) => false,
                Some(false) => self.frame.number > 0,
                None => self.frame.ever_marked || self.frame.marks.open_effects > 0,
            }
    }

    fn lift_effect(&mut self) {
        if let Some(effect) = self.effect.take() {
            effect.lift();
        }
    }

    fn update_effect(&mut self) {
        if !self.shows_effect() {
            self.lift_effect();
        } else if !self.effect.as_ref().is_some_and(Effect::is_current) {
            self.effect = Effect::open();
        }
    }

    /// The call was dropped, or its body or a hook panicked.
    fn abandon(&mut self) {
        self.function.count(Counter::Cancelled);
        // Whatever dropped it, retries made here or below must not be multiplied from above.
        self.stops_caller = self.progress.retries > 0 || self.frame.marks.nested_gave_up;
        // A hung dependency must open its breaker even when the timeout is a layer up.
        let limit =
            context::find(|frame| frame.marks.cut_off).filter(|_| self.phase == Phase::Running);
        let hung = limit.is_some_and(|limit| Time::now() - self.moment > limit.divided_by(2));
        if hung {
            self.time_attempt(false);
        }
        self.settle_ticket(if hung { Outcome::Failure } else { Outcome::Ignore });
    }

    fn conclude(&mut self) {
        match self.phase {
            Phase::New | Phase::Succeeded | Phase::GaveUp => {}
            _ => self.abandon(),
        }
        self.update_effect();
        if self.phase == Phase::GaveUp && !self.may_have_had_effect {
            self.lift_effect();
        }
        if self.stops_caller {
            context::innermost(|caller| caller.marks.nested_gave_up = true);
        }
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if self.phase != Phase::Succeeded {
            self.conclude();
        }
        if self.frame.number > 0 && (self.phase != Phase::GaveUp || self.may_have_had_effect) {
            // It may have written under a key that was passed down to it.
            context::for_each(|frame| frame.wrote |= !frame.key.is_nil());
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("function", &self.function.name)
            .field("phase", &self.phase)
            .field("attempt", &self.frame.number)
            .finish_non_exhaustive()
    }
}
