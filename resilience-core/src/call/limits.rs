//! What holds an attempt in: its permits, its endpoint, its time limit and its span. A call with retries alone has none.

use std::task::Context;
use std::task::Poll;
use std::task::Waker;
use std::task::ready;

use super::halt::Halt;
use super::timer::Timer;
use crate::base::on_demand::Blank;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::verdict::{Class, Outcome, Verdict};
use crate::context::{self, Frame};
use crate::guard::breaker::{BreakerPermit, Destination};
use crate::guard::bulkhead::BulkheadPermit;
use crate::guard::ending::{Allowance, Ending, Timing};
use crate::guard::line::Turn;
use crate::options::settings::Settings;
use crate::registry::function::Plan;
use crate::report::error::{Expiry, Refusal};
use crate::report::spans::AttemptTrace;

/// A proxy may give up this much sooner than the deadline that it was told.
const PROXY_MARGIN: Nanos = Nanos::from_millis(100);
/// With less than this left, any error may be a proxy's way of saying so.
const LEAST_PROXY_MARGIN: Nanos = Nanos::from_millis(25);

pub(super) struct Limits {
    /// The end of `timeout` or of `total_timeout`, whichever is first, and which that is.
    pub(super) deadline: Time,
    pub(super) expiry: Expiry,
    /// When it joined a queue and then when its body began or last moved on, or `NEVER` if nothing needs that.
    pub(super) began: Time,
    /// A line took most of its time, so a timeout is not the body's fault.
    starved: bool,
    /// It had no time at all, so the body gets one poll.
    born_late: bool,
    /// Its body is gone, so its permits are no longer lent.
    has_ended: bool,
    /// Only while serving a request.
    allowance: Option<Allowance>,
    pub(super) breaker: Option<BreakerPermit>,
    pub(super) bulkhead: Option<BulkheadPermit>,
    pub(super) endpoint: Option<Box<Destination>>,
    pub(super) timer: Timer,
    /// From the start of its body until it is judged, if anyone is watching.
    pub(super) trace: Option<Box<AttemptTrace>>,
}

impl Limits {
    #[inline(always)]
    const fn new() -> Self {
        Self {
            deadline: Time::NEVER,
            expiry: Expiry::Attempt,
            began: Time::NEVER,
            starved: false,
            born_late: false,
            has_ended: false,
            allowance: None,
            breaker: None,
            bulkhead: None,
            endpoint: None,
            timer: Timer::UNSET,
            trace: None,
        }
    }
}

impl Blank for Limits {
    #[inline(always)]
    fn make() -> Self {
        Self::new()
    }

    #[inline]
    fn blank() -> &'static Self {
        static BLANK: Limits = Limits::new();
        &BLANK
    }
}

// Starting.
impl Limits {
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
            || plan.settings().idle_timeout.is_some()
            || self.breaker.as_ref().is_some_and(|permit| permit.needs_time(is_limited))
            || plan.options.bulkhead.as_ref().is_some_and(|it| it.adapts() || is_limited());
        (self.began, self.has_ended) = (Time::NEVER, false);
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
impl Limits {
    #[inline(always)]
    pub(super) fn show_in(&self, frame: &mut Frame, settings: &Settings) {
        if self.deadline != Time::NEVER {
            (frame.deadline, frame.limit) = (self.deadline, settings.shortest_limit());
        }
        if !self.has_ended {
            frame.lent = [
                self.breaker.as_ref().map_or(0, BreakerPermit::lent),
                self.bulkhead.as_ref().map_or(0, BulkheadPermit::lent),
            ];
        }
        frame.endpoint = self.endpoint.as_ref().map(|endpoint| endpoint.at);
    }

    /// `idle_ends` only ever moves later, which the timer finds out when it is woken.
    #[inline]
    pub(super) fn poll_deadline(&mut self, idle_ends: Time, cx: &mut Context<'_>) -> Poll<Halt> {
        if !self.born_late {
            ready!(self.timer.poll_limit(self.deadline.min(idle_ends), cx));
        }
        if idle_ends < self.deadline {
            (self.expiry, self.starved) = (Expiry::Idle, false);
        }
        Poll::Ready(Halt::Expired(self.expiry))
    }

    /// Only the end of the whole call holds from here on.
    #[inline]
    pub(super) fn end(&mut self, call_ends: Time) {
        self.timer.clear();
        if let Some(permit) = &mut self.bulkhead {
            permit.release();
        }
        (self.deadline, self.has_ended) = (call_ends, true);
    }
}

// Settling.
impl Limits {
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

    /// How a failure counts. An impatient caller must not shut a breaker for everyone, so what its
    /// deadline may have caused is left to the guards to judge.
    pub(super) fn failed(&self, verdict: &Verdict, timed_out: bool, now: Time) -> Ending {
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
        if let Some(trace) = self.trace.take() {
            trace.succeed();
        }
    }

    /// Hands back its permits unused.
    pub(super) fn withdraw(&mut self, plan: &Plan) {
        self.settle(plan, Ending::of(Outcome::Ignore));
    }

    /// Hands back its permits, and tells the guards and the endpoint how it went.
    #[inline(always)]
    pub(super) fn settle(&mut self, plan: &Plan, ending: Ending) {
        self.settle_within(plan.settings().shortest_limit(), ending);
    }

    #[inline(always)]
    fn settle_within(&mut self, limit: Nanos, ending: Ending) {
        let began = self.began;
        let timing = || {
            let outer = context::enclosing().map_or(Nanos::MAX, |frame| frame.limit);
            Timing { took: Time::now() - began, limit: outer.min(limit) }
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

/// A panic can skip the settling, and a permit must still go back.
impl Drop for Limits {
    #[inline]
    fn drop(&mut self) {
        if self.breaker.is_some() || self.bulkhead.is_some() {
            self.settle_within(Nanos::MAX, Ending::of(Outcome::Ignore));
        }
    }
}
