//! One attempt: its permits, its endpoint, its time limit and what its body has told it.

use std::pin::Pin;
use std::task::Context;
use std::task::Poll;
use std::task::Waker;
use std::task::ready;

use super::halt::Halt;
use super::quota;
use super::timer::Timer;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::verdict::{Class, Outcome, Verdict};
use crate::context::effects::{Effect, Proof};
use crate::context::waits::{self, WaitLog};
use crate::context::{self, Frame, Notebook, Role};
use crate::guard::breaker::{BreakerPermit, Destination};
use crate::guard::bulkhead::BulkheadPermit;
use crate::guard::ending::{Allowance, Ending, Timing};
use crate::guard::line::Turn;
use crate::options::settings::Settings;
use crate::registry::resolved::Plan;
use crate::report::error::{Expiry, Refusal};

/// A proxy may give up this much sooner than the deadline that it was told.
const PROXY_MARGIN: Nanos = Nanos::from_millis(100);
/// With less than this left, any error may be a proxy's way of saying so.
const LEAST_PROXY_MARGIN: Nanos = Nanos::from_millis(25);

/// It holds nothing of its call's, so a call can run two at once.
pub(super) struct Attempt {
    /// From 1, or 0 until the call's first is admitted.
    pub(super) number: u32,
    /// The end of `timeout` or of `total_timeout`, whichever is first, and which that is.
    pub(super) deadline: Time,
    pub(super) expiry: Expiry,
    /// When it joined a queue and then when its body began, or `NEVER` if nothing needs that.
    pub(super) began: Time,
    /// A line took most of its time, so a timeout is not the body's fault.
    starved: bool,
    /// It had no time at all, so the body gets one poll.
    born_late: bool,
    /// Its call has `hedge_after`.
    pub(super) may_hedge: bool,
    /// Only while serving a request.
    allowance: Option<Allowance>,
    pub(super) breaker: Option<BreakerPermit>,
    pub(super) bulkhead: Option<BulkheadPermit>,
    pub(super) endpoint: Option<Destination>,
    pub(super) timer: Timer,
    pub(super) notes: Notebook,
    pub(super) waits: WaitLog,
}

// Starting.
impl Attempt {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self {
            number: 0,
            deadline: Time::NEVER,
            expiry: Expiry::Attempt,
            began: Time::NEVER,
            starved: false,
            born_late: false,
            may_hedge: false,
            allowance: None,
            breaker: None,
            bulkhead: None,
            endpoint: None,
            timer: Timer::default(),
            notes: Notebook::default(),
            waits: WaitLog::NONE,
        }
    }

    /// Before it is admitted, it has one only if a line has let it in.
    pub(super) fn has_a_permit(&self) -> bool {
        self.breaker.as_ref().is_some_and(BreakerPermit::has_ticket) || self.bulkhead.is_some()
    }

    #[inline]
    pub(super) fn is_held(&self) -> bool {
        self.bulkhead.as_ref().is_some_and(BulkheadPermit::is_held)
    }

    #[inline]
    pub(super) fn is_queued(&self) -> bool {
        self.bulkhead.as_ref().is_some_and(BulkheadPermit::is_queued)
    }

    /// While it waits for a slot, gives the time to ask again if it is not woken before.
    pub(super) fn poll_slot(&mut self, waker: &Waker, now: Time) -> Result<Option<Time>, Refusal> {
        self.timer.clear();
        match self.bulkhead.as_mut().map(|permit| permit.poll(waker, now)) {
            None | Some(Turn::Served(())) => Ok(None),
            Some(Turn::Wait(alarm)) => Ok(Some(alarm)),
            Some(Turn::Refused) => Err(Refusal::Bulkhead),
        }
    }

    /// Whether the breaker has opened since it gave its permit.
    pub(super) fn is_outdated(&self, now: Time) -> bool {
        self.breaker.as_ref().is_some_and(|permit| permit.is_outdated(now))
    }

    /// Its timeout starts now. `call_ends` is the end of `total_timeout`.
    #[inline(always)]
    pub(super) fn set_deadline(&mut self, settings: &Settings, call_ends: Time, clock: &mut Clock) {
        let own = settings.timeout.map_or(Time::NEVER, |limit| clock.now() + limit);
        (self.deadline, self.expiry) =
            if own < call_ends { (own, Expiry::Attempt) } else { (call_ends, Expiry::Call) };
        (self.starved, self.born_late) =
            (false, self.deadline != Time::NEVER && self.deadline <= clock.now());
    }

    /// After a wait in any line.
    pub(super) fn note_if_starved(&mut self, settings: &Settings, now: Time) {
        let half = settings.length_of(self.expiry).divided_by(2);
        self.starved = self.deadline != Time::NEVER && self.deadline - now < half;
    }

    /// The body starts. The clock is read only where the attempt's duration can matter.
    #[inline(always)]
    pub(super) fn begin(&mut self, plan: &Plan, clock: &mut Clock) {
        let is_limited = || {
            let limits = |frame: Frame| frame.deadline != Time::NEVER || frame.caller.is_some();
            self.deadline != Time::NEVER || context::enclosing().is_some_and(limits)
        };
        let needs_time = plan.function.latency.is_enabled()
            || self.breaker.as_ref().is_some_and(|permit| permit.needs_time(is_limited))
            || plan.options.bulkhead.as_ref().is_some_and(|it| it.adapts() || is_limited());
        self.began = Time::NEVER;
        if needs_time {
            self.began = clock.now();
            self.allowance = context::enclosing().and_then(|frame| {
                let configured = frame.limit.min(plan.settings().shortest_limit());
                Some(Allowance::new(frame.caller? - self.began, configured))
            });
        }
    }
}

// Running.
impl Attempt {
    #[inline(always)]
    fn frame(&self, settings: &Settings) -> Frame {
        Frame {
            role: Role::Attempt(self.number.max(1)),
            deadline: self.deadline,
            limit: if self.deadline == Time::NEVER {
                Nanos::MAX
            } else {
                settings.shortest_limit()
            },
            caller: None,
            lent: [
                self.breaker.as_ref().map_or(0, BreakerPermit::lent),
                self.bulkhead.as_ref().map_or(0, BulkheadPermit::lent),
            ],
            cut_off: None,
            endpoint: self.endpoint.as_ref().map(|endpoint| endpoint.at),
            may_hedge: self.may_hedge,
            is_idempotent: settings.idempotent == Some(true),
        }
    }

    /// Runs user code inside its context.
    #[inline(always)]
    pub(super) fn enter<R>(&mut self, settings: &Settings, code: impl FnOnce() -> R) -> R {
        self.frame(settings).enter(&mut self.notes, &mut self.waits, code)
    }

    /// Polls the body once, if `make` has filled it. A body that ends is dropped inside the context.
    #[inline(always)]
    pub(super) fn poll_body<F: Future>(
        &mut self,
        settings: &Settings,
        cx: &mut Context<'_>,
        mut body: Pin<&mut Option<F>>,
        make: impl FnOnce(Pin<&mut Option<F>>),
        ended: impl FnOnce(F::Output),
    ) {
        self.enter(settings, || {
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

    #[inline]
    pub(super) fn poll_deadline(&mut self, cx: &mut Context<'_>) -> Poll<Halt> {
        if !self.born_late {
            ready!(self.timer.poll_limit(self.deadline, cx));
        }
        Poll::Ready(Halt::Expired(self.expiry))
    }

    /// Drops a body whose time is up, where nested calls can see why.
    #[cold]
    pub(super) fn cut_off(&mut self, settings: &Settings, drop_body: &mut dyn FnMut()) {
        let frame =
            Frame { cut_off: Some(settings.length_of(self.expiry)), ..self.frame(settings) };
        frame.enter(&mut self.notes, &mut self.waits, drop_body);
    }

    /// The body is gone. Hooks run before the attempt is settled, so this frees what others wait for.
    #[inline]
    pub(super) fn end(&mut self, call_ends: Time) {
        self.timer.clear();
        if let Some(permit) = &mut self.bulkhead {
            permit.release();
        }
        self.notes.end_loan();
        self.deadline = call_ends;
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
    pub(super) fn note_failure(&mut self, proof: Proof) {
        self.notes.take_back();
        self.notes.effects.fail_attempt(proof, self.waits.take(proof));
    }
}

// Settling.
impl Attempt {
    fn took(&self) -> Nanos {
        Time::now() - self.began
    }

    /// Notes the latency of an attempt that was answered, or that it timed out.
    #[inline]
    pub(super) fn note_latency(&self, plan: &Plan, answered: bool) {
        if plan.function.latency.is_enabled() && self.began != Time::NEVER {
            plan.function.latency.record(answered.then(|| self.took()));
        }
    }

    /// Whether the library's ending it says that the dependency hung.
    #[inline]
    pub(super) fn hung(&self, was_running: bool) -> bool {
        was_running && !self.starved
    }

    /// Reports that the library ended it, and says how that counts.
    pub(super) fn verdict_on(&self, plan: &Plan, halt: Halt, was_running: bool) -> Verdict {
        halt.report(plan, self.number);
        if self.hung(was_running) {
            self.note_latency(plan, false);
        }
        let outcome = if self.hung(was_running) { Outcome::Failure } else { Outcome::Ignore };
        let class = if matches!(halt, Halt::Expired(_)) { Class::Timeout } else { Class::Other };
        let verdict = Verdict::transient(halt.kind().as_str()).counting_as(outcome).of_class(class);
        Verdict { no_effect: !was_running, ..verdict }
    }

    /// How a failure counts. An impatient caller must not shut a breaker for everyone, so what its
    /// deadline may have caused is left to the guards to judge.
    fn failed(&self, verdict: &Verdict, timed_out: bool, now: Time) -> Ending {
        let caller = context::enclosing().and_then(|frame| frame.caller);
        let left = caller.map_or(Nanos::MAX, |deadline| deadline - now);
        let near_deadline = self.allowance.is_some_and(|had| {
            let half = had.callers().divided_by(2);
            let margin = if verdict.class == Class::Timeout {
                half.max(PROXY_MARGIN)
            } else {
                half.clamp(LEAST_PROXY_MARGIN, PROXY_MARGIN)
            };
            had.callers() < had.configured() && left <= margin
        });
        let callers_doing = left == Nanos::ZERO
            || near_deadline
                && verdict.outcome == Outcome::Failure
                && !verdict.no_effect
                && !timed_out;
        Ending {
            outcome: if callers_doing { Outcome::Ignore } else { verdict.outcome },
            unanswered: timed_out || callers_doing && verdict.outcome == Outcome::Failure,
            allowance: self.allowance,
        }
    }

    /// How a running attempt counts when it is dropped. A hung dependency must count as failing
    /// even when the timeout is a layer up.
    pub(super) fn dropped(&self) -> Ending {
        let (cut_off, took) = (context::enclosing().and_then(|frame| frame.cut_off), self.took());
        let hung = cut_off.is_some_and(|limit| took > limit.divided_by(2));
        let had_time = |had: Allowance| took >= had.callers().min(had.configured()).divided_by(2);
        Ending {
            outcome: if hung { Outcome::Failure } else { Outcome::Ignore },
            unanswered: cut_off.is_some() || self.allowance.is_some_and(had_time),
            allowance: self.allowance,
        }
    }

    #[inline(always)]
    pub(super) fn succeed(&mut self, plan: &Plan) {
        self.note_latency(plan, true);
        self.settle(plan, Ending { allowance: self.allowance, ..Ending::of(Outcome::Success) });
    }

    /// Tells the guards, the endpoint and the notes that it has failed.
    pub(super) fn fail(&mut self, plan: &Plan, verdict: &Verdict, timed_out: bool, now: Time) {
        let mut ending = self.failed(verdict, timed_out, now);
        self.notes.take_back();
        if quota::pause_for(plan, verdict, self.notes.hint, now) {
            (ending.outcome, ending.unanswered) = (Outcome::Ignore, false);
        }
        self.settle(plan, ending);
        self.note_failure(verdict.proof());
    }

    /// Hands back its permits unused.
    pub(super) fn withdraw(&mut self, plan: &Plan) {
        self.settle(plan, Ending::of(Outcome::Ignore));
    }

    /// Hands back its permits, and tells the guards and the endpoint how it went.
    #[inline(always)]
    pub(super) fn settle(&mut self, plan: &Plan, ending: Ending) {
        let began = self.began;
        let timing = || {
            let outer = context::enclosing().map_or(Nanos::MAX, |frame| frame.limit);
            Timing { took: Time::now() - began, limit: outer.min(plan.settings().shortest_limit()) }
        };
        self.allowance = None;
        if let Some(permit) = self.breaker.take() {
            permit.settle(ending, timing);
        }
        if let Some(permit) = self.bulkhead.take() {
            permit.settle(ending, timing);
        }
        if let Some(endpoint) = &self.endpoint {
            endpoint.record(ending.outcome);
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
