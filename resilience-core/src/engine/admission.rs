//! From the end of one attempt to the start of the next body: the wait, the token, the quota, the gates.
//!
//! This only decides. The driver does the waiting, so nothing here needs a runtime.

use std::task::Context;

use super::call::{Call, HoldsPlan, Phase};
use super::gates;
use super::holding::limits;
use super::judgement::Halt;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::transient::Outcome;
use crate::context;
use crate::mechanism::gate::Ending;
use crate::observe::counters::Counter;
use crate::outcome::error::{Expiry, Refusal};
use crate::registry::Registry;

/// How often an unlimited call looks again at what is holding it up. The ceiling lets it
/// notice a manual reset or a new config.
const SHORTEST_PAUSE: Nanos = Nanos::from_millis(10);
const LONGEST_PAUSE: Nanos = Nanos::from_millis(1_000);

/// What the driver does before the body may run.
pub(super) enum Hold {
    /// Lets others run, then asks again.
    Yield,
    /// Sleeps, calls [`Call::end_wait`], then asks again.
    Until(Time),
    /// Asks again when woken, or at this time, unless the attempt's deadline comes first.
    Turn(Time),
    /// Asks again when woken, or at this time.
    Token(Time),
    /// The body may not run.
    Halt(Halt),
}

impl From<Refusal> for Hold {
    fn from(refusal: Refusal) -> Self {
        Self::Halt(Halt::Refused(refusal))
    }
}

impl<P: HoldsPlan> Call<P> {
    /// Moves on as far as it can. `Ok` means that the body may run.
    #[inline]
    pub(super) fn advance(&mut self, cx: &mut Context<'_>) -> Result<(), Hold> {
        if self.phase == Phase::New {
            self.start(cx)?;
        }
        while self.phase != Phase::Running {
            self.step(cx)?;
        }
        Ok(())
    }

    #[inline]
    fn start(&mut self, cx: &mut Context<'_>) -> Result<(), Hold> {
        let mut clock = Clock::default();
        self.plan.function.count(Counter::Calls);
        self.watch_for_news();
        if let Some(limit) = limits(&self.plan).settings.total_timeout {
            self.deadline = clock.now() + limit;
        }
        if self.plan.settings().retry_for.is_some() {
            self.began = clock.now();
        }
        #[cfg(feature = "metrics")]
        if self.plan.function.latency.is_enabled() {
            self.rare().timed_from = Some(clock.now());
        }
        self.phase = Phase::Admitting;
        self.pay_and_admit(&mut clock, cx)
    }

    pub(super) fn end_wait(&mut self) {
        self.phase = Phase::Admitting;
    }

    #[inline(never)]
    fn step(&mut self, cx: &mut Context<'_>) -> Result<(), Hold> {
        // A first attempt keeps its place in a queue, and the line for quota decides for itself.
        let keeps_place = self.phase == Phase::Queued && self.attempt.number == 1
            || !self.admitted && self.attempt.passes.is_held_by_bulkhead();
        if self.is_stopped() && !keeps_place && !self.is_in_line() {
            return Err(self.stop_waiting());
        }
        let mut clock = Clock::default();
        match self.phase {
            Phase::Yielding => {
                self.end_wait();
                Err(Hold::Yield)
            }
            Phase::Waiting => Err(Hold::Until(self.rare().wait_ends)),
            Phase::Queued => {
                self.attempt.timer.clear();
                match self.attempt.passes.poll_turn(&self.plan.options, cx.waker(), clock.now())? {
                    None => self.leave_queue(&mut clock, cx),
                    Some(alarm) => Err(Hold::Turn(alarm)),
                }
            }
            Phase::Admitting => {
                let has_deadline = self.deadline != Time::NEVER && !self.is_in_line();
                if has_deadline && clock.now() >= self.deadline {
                    return Err(Hold::Halt(Halt::Expired(Expiry::Call)));
                }
                self.pay_token(clock.now(), cx)?;
                if self.is_held() {
                    self.sit_out_hold(&mut clock, cx)
                } else {
                    self.pay_and_admit(&mut clock, cx)
                }
            }
            Phase::New | Phase::Running | Phase::Succeeded | Phase::GaveUp => {
                unreachable!("a call is only held up between its start and its end")
            }
        }
    }

    pub(super) fn stop_waiting(&mut self) -> Hold {
        self.leave_line();
        Hold::Halt(Halt::Stopped)
    }

    /// Pays the rate limit for an extra attempt, only if that takes no wait and nobody is in line.
    pub(super) fn take_spare_quota(&mut self, now: Time) -> bool {
        self.plan.options.rate_limit.get().is_none_or(|limit| limit.pay_at_once(now).is_some())
    }

    #[inline(always)]
    pub(super) fn pay_and_admit(
        &mut self,
        clock: &mut Clock,
        cx: &mut Context<'_>,
    ) -> Result<(), Hold> {
        if limits(&self.plan).rate_limit.get().is_some() {
            return self.admit_with_quota(clock, cx);
        }
        self.admit(clock)
    }

    #[inline(always)]
    pub(super) fn admit(&mut self, clock: &mut Clock) -> Result<(), Hold> {
        let waits = match self.pass_gates(clock) {
            Ok(true) if self.attempt.passes.is_held_by_bulkhead() => return Ok(()),
            Ok(waits) => waits,
            Err(refusal) => return self.hold_or_refuse(refusal, clock),
        };
        if std::mem::replace(&mut self.admitted, true) {
            self.count_retry();
        } else {
            self.plan.function.count(Counter::FirstAttempts);
        }
        let attempt = &mut self.attempt;
        attempt.deadline = match limits(&self.plan).settings.timeout {
            Some(limit) => self.deadline.min(clock.now() + limit),
            None => self.deadline,
        };
        attempt.born_late = attempt.deadline != Time::NEVER && attempt.deadline <= clock.now();
        if waits {
            attempt.began = clock.now();
            self.phase = Phase::Queued;
        } else {
            self.start_body(clock);
        }
        Ok(())
    }

    #[cold]
    fn count_retry(&mut self) {
        if !self.rare.as_mut().is_some_and(|rare| std::mem::take(&mut rare.is_counted)) {
            self.plan.function.count(Counter::Retries);
            self.attempt.number = self.attempt.number.saturating_add(1);
            self.attempt.starved = false;
            self.renew_notes();
        }
    }

    fn leave_queue(&mut self, clock: &mut Clock, cx: &mut Context<'_>) -> Result<(), Hold> {
        let (left, limit) = (self.attempt.deadline - clock.now(), self.nearest_limit());
        if left == Nanos::ZERO {
            return Err(Hold::Halt(Halt::Expired(limit)));
        }
        let (now, inherited) = (clock.now(), context::deadline());
        let (waited, nearest) = (now - self.attempt.began, left.min(inherited - now));
        if let Some(refusal) = gates::turn_away(&self.plan.options, now, waited, nearest) {
            return Err(refusal.into());
        }
        if self.attempt.passes.is_outdated(&self.plan.options, now) {
            return Err(Refusal::Breaker.into());
        }
        if self.returns_to_line(now) {
            return Ok(());
        }
        self.pay_after_queue(now, cx)?;
        self.note_if_starved(now);
        self.start_body(clock);
        Ok(())
    }

    pub(super) fn note_if_starved(&mut self, now: Time) {
        let (deadline, length) = (self.attempt.deadline, self.length_of(self.nearest_limit()));
        self.attempt.starved = deadline != Time::NEVER && deadline - now < length.divided_by(2);
    }

    #[inline(always)]
    fn start_body(&mut self, clock: &mut Clock) {
        self.attempt.begin(&self.plan, clock);
        self.phase = Phase::Running;
    }

    /// A refusal ends the call, except that an unlimited one waits while it has time.
    #[inline]
    pub(super) fn refused(&mut self, refusal: Refusal, clock: &mut Clock) -> Result<(), Hold> {
        self.attempt.settle(&self.plan, Ending::of(Outcome::Ignore));
        if !self.plan.settings().unlimited() || refusal == Refusal::NoEndpoint {
            return Err(refusal.into());
        }
        self.wait_for_gate(refusal, clock)
    }

    #[cold]
    fn wait_for_gate(&mut self, refusal: Refusal, clock: &mut Clock) -> Result<(), Hold> {
        let now = clock.now();
        let reopens = gates::shut(&self.plan.options, now).map(|(_, until)| until);
        // Only force shuts out every endpoint for long.
        let reopens = reopens.filter(|until| self.route().is_none() || *until == Time::NEVER);
        let deadline = self.deadline.min(self.end_of_patience());
        if deadline != Time::NEVER && reopens.unwrap_or(now) >= deadline {
            return Err(refusal.into());
        }
        let expected = reopens.map_or(self.plan.settings().base_delay(), |until| until - now);
        let length = expected.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let length = self.plan.settings().backoff().stretch(length, Registry::current().random());
        self.rare().wait_ends = self.deadline.min(now + length);
        self.phase = Phase::Waiting;
        // At an inherited deadline it would be dropped, with no error of its own and no fallback.
        if self.end_of_patience() <= self.rare().wait_ends {
            return Err(refusal.into());
        }
        Ok(())
    }

    pub(super) fn nearest_limit(&self) -> Expiry {
        if self.attempt.deadline == self.deadline { Expiry::Call } else { Expiry::Attempt }
    }

    pub(super) fn length_of(&self, limit: Expiry) -> Nanos {
        let length = match limit {
            Expiry::Attempt => self.plan.settings().timeout,
            Expiry::Call => self.plan.settings().total_timeout,
        };
        length.unwrap_or(Nanos::MAX)
    }
}
