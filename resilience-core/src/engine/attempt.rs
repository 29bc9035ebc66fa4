//! The state of one attempt, from its admission until it is settled.

use super::gates::{self, Passes};
use super::holding::{HoldsPlan, limits};
use super::timer::Timer;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::transient::{Class, Outcome, Verdict};
use crate::context::waits::Waits;
use crate::context::{self, Frame, Role, Scope};
use crate::mechanism::gate::{Allowance, Ending, Timing};
use crate::options::plan::Plan;

/// A proxy may give up this much sooner than the deadline that it was told.
const PROXY_MARGIN: Nanos = Nanos::from_millis(100);
/// With less than this left, any error may be a proxy's way of saying so.
const LEAST_PROXY_MARGIN: Nanos = Nanos::from_millis(25);

/// It holds nothing of its call's, so a call can run two at once.
pub(super) struct Attempt {
    /// From 1. A call that has not been admitted holds its first attempt in readiness.
    pub(super) number: u32,
    /// The end of `timeout` or of `total_timeout`, whichever is first.
    pub(super) deadline: Time,
    /// When it joined a queue and then when its body began, or `NEVER` if nothing needs that.
    pub(super) began: Time,
    /// A queue took most of its time, so a timeout is not the body's fault.
    pub(super) starved: bool,
    /// It had no time at all, so the body gets one poll.
    pub(super) born_late: bool,
    /// Its call has `hedge_after`.
    pub(super) may_hedge: bool,
    /// Only while serving a request.
    pub(super) allowance: Option<Allowance>,
    pub(super) passes: Passes,
    pub(super) timer: Timer,
    pub(super) waits: Waits,
}

impl Attempt {
    #[inline]
    pub(super) fn first() -> Self {
        Self {
            number: 1,
            deadline: Time::NEVER,
            began: Time::NEVER,
            starved: false,
            born_late: false,
            may_hedge: false,
            allowance: None,
            passes: Passes::default(),
            timer: Timer::default(),
            waits: Waits::NONE,
        }
    }

    #[inline(always)]
    pub(super) fn frame(&self, plan: &impl HoldsPlan) -> Frame {
        Frame {
            role: Role::Attempt(self.number),
            deadline: self.deadline,
            limit: if self.deadline == Time::NEVER { Nanos::MAX } else { shortest_limit(plan) },
            caller: None,
            shared: self.passes.shared(limits(plan)),
            cut_off: None,
            endpoint: None,
            may_hedge: self.may_hedge,
            is_idempotent: plan.settings().safety.idempotent == Some(true),
        }
    }

    /// The clock is read only where the attempt's duration can matter.
    #[inline(always)]
    pub(super) fn begin(&mut self, plan: &impl HoldsPlan, clock: &mut Clock) {
        let is_limited = || {
            let limits = |frame: Frame| frame.deadline != Time::NEVER || frame.caller.is_some();
            self.deadline != Time::NEVER || context::enclosing().is_some_and(limits)
        };
        self.began = Time::NEVER;
        if plan.function.latency.is_enabled() || gates::need_time(limits(plan), is_limited) {
            self.began = clock.now();
            self.allowance = context::innermost(|Scope { frame, .. }| {
                let from_caller = frame.caller? - self.began;
                Some(Allowance::new(from_caller, frame.limit.min(shortest_limit(plan))))
            })
            .flatten();
        }
    }

    pub(super) fn took(&self) -> Nanos {
        Time::now() - self.began
    }

    /// Notes the latency of an attempt that was answered, or that it timed out.
    #[inline]
    pub(super) fn note_latency(&self, plan: &Plan, answered: bool) {
        if plan.function.latency.is_enabled() && self.began != Time::NEVER {
            plan.function.latency.record(answered.then(|| self.took()));
        }
    }

    /// How a failure counts. An impatient caller must not shut a gate for everyone, so what its
    /// deadline may have caused is left to the gates to judge.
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

    /// Hands back what it holds, and tells the gates how it went.
    #[inline]
    pub(super) fn settle(&mut self, plan: &impl HoldsPlan, ending: Ending) {
        let began = self.began;
        self.allowance = None;
        self.passes.settle(limits(plan), ending, || Timing {
            took: Time::now() - began,
            limit: context::enclosing()
                .map_or(Nanos::MAX, |frame| frame.limit)
                .min(shortest_limit(plan)),
        });
    }
}

#[inline]
fn shortest_limit(plan: &impl HoldsPlan) -> Nanos {
    let [attempt, call] = limits(plan).settings.time_limits();
    attempt.unwrap_or(Nanos::MAX).min(call.unwrap_or(Nanos::MAX))
}
