//! One attempt: its number, its limits and what its body has told it.

use std::pin::Pin;
use std::task::Context;
use std::task::Poll;

use super::halt::Halt;
use super::limits::Limits;
use super::quota;
use crate::base::on_demand::OnDemand;
use crate::base::time::Time;
use crate::classify::verdict::{Class, Outcome, Verdict};
use crate::context::effects::{Effect, Proof};
use crate::context::waits::{self, WaitLog};
use crate::context::{Frame, Notebook, Role};
use crate::registry::function::Plan;

/// It holds nothing of its call's, so a call can run two at once.
pub(super) struct Attempt {
    /// From 1, or 0 until the call's first is admitted.
    pub(super) number: u32,
    /// Its call has `hedge_after`.
    pub(super) may_hedge: bool,
    pub(super) limits: OnDemand<Limits>,
    pub(super) notes: Notebook,
    pub(super) waits: WaitLog,
}

impl Attempt {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self {
            number: 0,
            may_hedge: false,
            limits: OnDemand::new(),
            notes: Notebook::new(),
            waits: WaitLog::NONE,
        }
    }

    #[inline(always)]
    fn frame(&self, plan: &Plan) -> Frame {
        let settings = plan.settings();
        let mut frame = Frame {
            function: plan.function.number,
            may_hedge: self.may_hedge,
            priority: settings.priority.unwrap_or_default(),
            is_idempotent: settings.idempotent == Some(true),
            ..Frame::unlimited(Role::Attempt(self.number.max(1)))
        };
        if let Some(limits) = self.limits.made() {
            limits.show_in(&mut frame, settings);
        }
        frame
    }

    /// Runs user code inside its context.
    #[inline(always)]
    pub(super) fn enter<R>(&mut self, plan: &Plan, code: impl FnOnce() -> R) -> R {
        let _in_span = self.limits.made().and_then(|it| Some(it.trace.as_ref()?.span.enter()));
        self.frame(plan).enter(&mut self.notes, &mut self.waits, code)
    }

    /// Polls the body once, if `make` has filled it. A body that ends is dropped inside the context.
    #[inline(always)]
    pub(super) fn poll_body<F: Future>(
        &mut self,
        plan: &Plan,
        cx: &mut Context<'_>,
        mut body: Pin<&mut Option<F>>,
        make: impl FnOnce(Pin<&mut Option<F>>),
        ended: impl FnOnce(F::Output),
    ) {
        self.enter(plan, || {
            if body.is_none() {
                make(body.as_mut());
            }
            let Some(running) = body.as_mut().as_pin_mut() else { return };
            if let Poll::Ready(output) = waits::around_body(|| running.poll(cx)) {
                ended(output);
                body.set(None);
            }
        });
    }

    /// Ready once one of its own time limits has passed.
    #[inline]
    pub(super) fn poll_deadline(&mut self, plan: &Plan, cx: &mut Context<'_>) -> Poll<Halt> {
        let Some(limits) = self.limits.made_mut() else { return Poll::Pending };
        let idle_ends = |limit| limits.began.max(self.notes.moved_at()) + limit;
        limits.poll_deadline(plan.settings().idle_timeout.map_or(Time::NEVER, idle_ends), cx)
    }

    /// A stream is slow or hung only by the time since it last moved.
    pub(super) fn follow_progress(&mut self) {
        if let Some(limits) = self.limits.made_mut() {
            limits.began = limits.began.max(self.notes.moved_at());
        }
    }

    /// Tells the rate limit what the body has said that it really cost.
    pub(super) fn correct_cost(&mut self, plan: &Plan, estimate: u32) {
        let correction = self.notes.take_correction(estimate);
        if let Some(((paid, used), limit)) = correction.zip(plan.options.rate_limit.as_ref()) {
            limit.correct(paid, used, Time::now());
        }
    }

    /// Drops a body whose time is up, where nested calls can see why.
    #[cold]
    pub(super) fn cut_off(&mut self, plan: &Plan, drop_body: &mut dyn FnMut()) {
        let frame = Frame {
            cut_off: Some(plan.settings().length_of(self.limits.expiry)),
            ..self.frame(plan)
        };
        frame.enter(&mut self.notes, &mut self.waits, drop_body);
    }

    /// The body is gone. Hooks run before the attempt is settled, so this frees what others wait for.
    #[inline(always)]
    pub(super) fn end(&mut self, call_ends: impl FnOnce() -> Time) {
        if let Some(limits) = self.limits.made_mut() {
            limits.end(call_ends());
        }
        if let Some(notes) = self.notes.made_mut() {
            notes.end_loan();
        }
    }

    /// What it may have done so far, as far as its notes and its waits show.
    #[inline]
    pub(super) fn may_have_happened(&self) -> bool {
        self.notes.effects.may_have_happened() || self.waits.effect(Proof::None) != Effect::None
    }

    /// Readies the notes for another attempt, or for the fallback. A hook may have waited.
    pub(super) fn renew_notes(&mut self) {
        self.notes.take_back();
        self.notes.effects.raise(self.waits.take(Proof::None));
        self.notes.start_attempt();
    }

    /// Ends its notes, so that they hold all that it may have done.
    pub(super) fn note_failure(&mut self, proof: Proof, is_unanswered: bool) {
        self.notes.take_back();
        self.notes.effects.fail_attempt(proof, self.waits.take(proof));
        if is_unanswered && self.notes.effects.may_include_a_write() {
            self.notes.effects.leave_in_doubt(Effect::None);
        }
    }

    /// Reports that the library ended it, and says how that counts.
    pub(super) fn verdict_on(&self, plan: &Plan, halt: Halt, was_running: bool) -> Verdict {
        halt.report(plan, self.number);
        if self.limits.hung(was_running) {
            self.limits.note_latency(plan, false);
        }
        let outcome = if self.limits.hung(was_running) || halt.is_injected() {
            Outcome::Failure
        } else {
            Outcome::Ignore
        };
        let class = if matches!(halt, Halt::Expired(_)) { Class::Timeout } else { Class::Other };
        let verdict = Verdict::transient(halt.kind().as_str()).counting_as(outcome).of_class(class);
        Verdict { no_effect: !was_running, ..verdict }
    }

    /// Tells the guards, the endpoint and the notes that it has failed.
    pub(super) fn fail(&mut self, plan: &Plan, verdict: &Verdict, timed_out: bool, now: Time) {
        let mut ending = self.limits.failed(verdict, timed_out, now);
        self.notes.take_back();
        if quota::pause_for(plan, verdict, self.notes.hint, now) {
            (ending.outcome, ending.unanswered) = (Outcome::Ignore, false);
        }
        self.limits.settle(plan, ending);
        self.note_failure(verdict.proof(), verdict.leaves_doubt());
        plan.function.note_failure(verdict.label, now);
        if let Some(trace) = self.limits.trace.take() {
            trace.fail(verdict.label);
        }
    }
}

impl Verdict {
    pub(super) fn proof(&self) -> Proof {
        match (self.no_effect, self.vouched) {
            (false, _) => Proof::None,
            (true, false) => Proof::Rules,
            (true, true) => Proof::Authors,
        }
    }
}
