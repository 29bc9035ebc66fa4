//! The state of one call, from its first attempt until it is dropped.

use std::fmt;
use std::sync::Arc;

use super::attempt::Attempt;
use super::holding::limits;
pub(crate) use super::holding::{HoldsPlan, OwnPlan};
use super::quota::Paying;
use super::tokens::Owed;
use crate::base::time::{Clock, Time};
use crate::classify::transient::Outcome;
use crate::context::key::CallKey;
use crate::context::pending::PendingEffect;
use crate::context::{self, Frame, Notebook, waits};
use crate::mechanism::breaker::Waiter;
use crate::mechanism::gate::Ending;
use crate::mechanism::rate_limit::Promise;
use crate::observe::counters::Counter;
use crate::options::backoff::Progress;
use crate::options::plan::Route;
use crate::outcome::error::LastFailure;
use crate::outcome::event::GiveUpReason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    New,
    /// A wait of zero, which still lets other tasks run.
    Yielding,
    /// Until `Rare::wait_ends`.
    Waiting,
    Admitting,
    /// Admitted, and waiting its turn at a gate.
    Queued,
    Running,
    Succeeded,
    GaveUp,
}

/// What only a call that has had to wait, has endpoints, or is being timed, needs.
#[derive(Default)]
pub(super) struct Rare {
    pub(super) wait_ends: Time,
    pub(super) progress: Progress,
    pub(super) last_failure: Option<Arc<LastFailure>>,
    /// The library ended the attempt that was last retried.
    pub(super) last_was_ours: bool,
    pub(super) owed: Option<Owed>,
    /// Its place in the breaker's line.
    pub(super) held: Option<Waiter>,
    pub(super) paying: Paying,
    pub(super) promise: Option<Promise>,
    /// The attempt was admitted once before, and a pause sent it back to wait for quota.
    pub(super) is_counted: bool,
    pub(super) route: Option<Box<Route>>,
    /// The future of `stop_on` was ready.
    pub(super) stopped: bool,
    pub(super) hedged: bool,
    /// Nothing says what the fallback did before it failed.
    pub(super) fallback_failed: bool,
    /// When the call began, if latency is tracked.
    #[cfg(feature = "metrics")]
    pub(super) timed_from: Option<Time>,
}

/// One call. Dropping it at any point hands back whatever it holds.
pub struct Call<P: HoldsPlan> {
    pub(crate) plan: P,
    pub(super) phase: Phase,
    /// The latest attempt, in whose context hooks run too.
    pub(super) attempt: Attempt,
    /// Whether any attempt has been admitted.
    pub(super) admitted: bool,
    pub(super) notes: Notebook,
    /// `NEVER` unless `retry_for` or a hook needs it.
    pub(super) began: Time,
    /// Once it has given up, why.
    pub(super) reason: GiveUpReason,
    /// The end of `total_timeout`.
    pub(super) deadline: Time,
    /// Made on first need, which keeps a healthy call small.
    pub(super) rare: Option<Box<Rare>>,
    /// This call, as an effect of the attempt that encloses it.
    pub(super) effect_above: Option<PendingEffect>,
    /// The call gave up in a way that its caller must not multiply.
    pub(super) stops_caller: bool,
}

impl<P: HoldsPlan> Call<P> {
    /// Inlined so that it is built in its place in the future, since moving it there would cost
    /// more than the rest of a healthy call.
    #[inline(always)]
    pub fn new(plan: P) -> Self {
        Self {
            plan,
            phase: Phase::New,
            attempt: Attempt::first(),
            admitted: false,
            notes: Notebook::default(),
            began: Time::NEVER,
            reason: GiveUpReason::Permanent,
            deadline: Time::NEVER,
            rare: None,
            effect_above: None,
            stops_caller: false,
        }
    }

    /// The attempts that have been admitted.
    #[inline]
    pub(super) fn attempts(&self) -> u32 {
        if self.admitted { self.attempt.number } else { 0 }
    }

    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub(super) fn progress(&self) -> Progress {
        self.rare.as_ref().map(|rare| rare.progress).unwrap_or_default()
    }

    /// The option `idempotency_key`.
    pub(crate) fn derive_key(&mut self, text: &str) {
        self.notes.effects.key = CallKey::derived_from(text);
    }

    /// Runs user code inside this call's context.
    #[inline]
    pub fn hook<R>(&mut self, code: impl FnOnce() -> R) -> R {
        self.enter(self.frame(), code)
    }

    #[inline(always)]
    pub(super) fn frame(&self) -> Frame {
        Frame { endpoint: self.route().map(Route::current), ..self.attempt.frame(&self.plan) }
    }

    #[inline]
    pub(super) fn enter<R>(&mut self, frame: Frame, code: impl FnOnce() -> R) -> R {
        let result = frame.enter(&mut self.notes, &mut self.attempt.waits, code);
        if !self.notes.is_blank() {
            self.notes.catch_up();
            if self.notes.checkpoints > 0 {
                self.pass_checkpoints();
            }
            if self.attempt.waits.take_news() {
                self.pass_on_news();
            }
        }
        if context::is_open() {
            self.update_effect_above();
        }
        result
    }

    /// Ends the call with the attempt that just returned.
    #[inline]
    pub fn succeed(&mut self) {
        let plan = &self.plan;
        self.attempt.note_latency(plan, true);
        let ending = Ending { allowance: self.attempt.allowance, ..Ending::of(Outcome::Success) };
        self.attempt.settle(plan, ending);
        self.tell_route(Outcome::Success);
        plan.credit_success();
        limits(plan).rate_limit.get().inspect(|limit| limit.note_success());
        plan.function.count(Counter::Successes);
        if self.attempt.number > 1 {
            self.credit_retry();
        }
        self.phase = Phase::Succeeded;
    }

    #[cold]
    fn credit_retry(&self) {
        if self.attempt.number > 1 + u32::from(self.was_hedged()) {
            self.plan.function.count(Counter::SavedByRetry);
        }
    }

    #[cold]
    fn pass_checkpoints(&mut self) {
        let running = self.phase == Phase::Running;
        for _ in 0..std::mem::take(&mut self.notes.checkpoints) {
            self.attempt.passes.checkpoint(&self.plan.options, running);
            self.tell_route(Outcome::Success);
            self.plan.credit_success();
        }
        if running {
            self.attempt.begin(&self.plan, &mut Clock::default());
        }
        if let Some(rare) = &mut self.rare {
            rare.progress = Progress::default();
        }
    }

    /// The call was dropped, or its body or a hook panicked.
    fn abandon(&mut self) {
        self.plan.function.count(Counter::Cancelled);
        self.tell_line_of_drop();
        waits::abandon();
        // A panic skips the end of `enter`.
        self.notes.take_back();
        // Whatever dropped it, retries made here or below must not be multiplied from above.
        self.stops_caller = self.progress().retries > 0 || self.notes.nested_gave_up;
        let running = self.phase == Phase::Running;
        let ending = if running { self.attempt.dropped() } else { Ending::of(Outcome::Ignore) };
        if ending.outcome == Outcome::Failure {
            self.attempt.note_latency(&self.plan, false);
        }
        self.attempt.settle(&self.plan, ending);
        self.tell_route(ending.outcome);
    }

    fn conclude(&mut self) {
        match self.phase {
            Phase::New | Phase::Succeeded | Phase::GaveUp => {}
            Phase::Yielding
            | Phase::Waiting
            | Phase::Admitting
            | Phase::Queued
            | Phase::Running => {
                self.abandon();
            }
        }
        if !context::is_open() {
            return;
        }
        if self.is_proven_harmless() {
            self.lift_effect_above();
        } else {
            self.update_effect_above();
        }
        if self.stops_caller {
            context::innermost(|caller| caller.notes.nested_gave_up = true);
        }
    }
}

impl<P: HoldsPlan> Drop for Call<P> {
    #[inline]
    fn drop(&mut self) {
        if self.phase != Phase::Succeeded {
            self.conclude();
        }
        if context::is_open() && self.has_started() && !self.is_proven_harmless() {
            context::note_ended_call();
            // A call that is safe to repeat has still written, which a server must not deny.
            if self.notes.effects.imply_a_write() {
                context::innermost(|caller| caller.notes.effects.note_write());
            }
        }
        #[cfg(feature = "metrics")]
        if let Some(start) = self.rare.as_ref().and_then(|rare| rare.timed_from) {
            let outcome = match self.phase {
                Phase::Succeeded => "success",
                Phase::GaveUp => "give_up",
                _ => "cancelled",
            };
            crate::observe::metrics::time_call(
                &self.plan.function.name,
                outcome,
                Time::now() - start,
            );
        }
    }
}

impl<P: HoldsPlan> fmt::Debug for Call<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("function", &self.plan.function.name)
            .field("phase", &self.phase)
            .field("attempt", &self.attempts())
            .finish_non_exhaustive()
    }
}
