//! From the end of one attempt to the start of the next body: the wait, then the budget,
//! the breaker and the bulkhead.

use std::task::{Context, Poll, ready};

use super::call::{Call, Clock, Phase, Slot};
use super::context::{self, Marks};
use crate::mechanism::bulkhead::{Bulkhead, Entry};
use crate::mechanism::counters::Counter;
use crate::registry::Registry;
use crate::registry::report::report;
use crate::value::error::ErrorKind;
use crate::value::time::{Span, Time};
use crate::value::transient::Outcome;

/// How often an unlimited call looks again at what is holding it up. The ceiling lets it
/// notice a manual reset or a new config.
const SHORTEST_PAUSE: Span = Span::from_millis(10);
const LONGEST_PAUSE: Span = Span::from_millis(1_000);

impl Call {
    /// Ready when the body may run, or a limit says that it may not.
    #[inline]
    pub(super) fn poll_admission(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), ErrorKind>> {
        if self.phase == Phase::New {
            let mut clock = Clock::default();
            self.function.count(Counter::Calls);
            if let Some(limit) = self.plan.settings.total_timeout {
                self.deadline = clock.now() + limit;
            }
            self.phase = Phase::Admitting;
            self.admit(&mut clock)?;
        }
        while self.phase != Phase::Running {
            ready!(self.poll_held_up(cx))?;
        }
        Poll::Ready(Ok(()))
    }

    /// Ready each time the call has moved on by one phase.
    fn poll_held_up(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), ErrorKind>> {
        let mut clock = Clock::default();
        match (self.phase, &mut self.slot) {
            (Phase::Yielding, _) => {
                self.phase = Phase::Admitting;
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            (Phase::Waiting, _) => {
                ready!(self.timer.poll(self.moment, cx));
                self.phase = Phase::Admitting;
            }
            (_, Slot::Queued(queued)) => {
                let Poll::Ready(permit) = queued.as_mut().poll(cx) else {
                    return self.poll_time_limit(cx).map(Err);
                };
                let left = self.frame.deadline - clock.now();
                let limit = self.nearest_limit();
                if left == Span::ZERO {
                    return Poll::Ready(Err(limit));
                }
                if self.breaker_open_until(clock.now()).is_some() {
                    return Poll::Ready(Err(ErrorKind::BreakerOpen));
                }
                self.starved = self.frame.deadline != Time::NEVER
                    && left < self.length_of(limit).divided_by(2);
                self.slot = Slot::Held(permit);
                self.start_body(&mut clock);
            }
            _ if self.deadline != Time::NEVER && clock.now() >= self.deadline => {
                return Poll::Ready(Err(ErrorKind::TotalTimeout));
            }
            _ => {
                if self.pay_token(&mut clock) {
                    self.admit(&mut clock)?;
                }
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Pays what an unlimited call owes, or pauses it.
    fn pay_token(&mut self, clock: &mut Clock) -> bool {
        let budget = self.plan.budget(&self.function).filter(|_| self.owes_token);
        if let Some(budget) = budget.filter(|budget| !budget.bucket.take(clock.now())) {
            let (_, until_token) = budget.bucket.balance(clock.now());
            self.pause(until_token, clock);
            return false;
        }
        self.owes_token = false;
        true
    }

    #[inline]
    fn admit(&mut self, clock: &mut Clock) -> Result<(), ErrorKind> {
        if !self.ask_breaker(clock) {
            return self.refused(ErrorKind::BreakerOpen, clock);
        }
        if self.plan.bulkhead.is_some() && !self.ask_bulkhead() {
            self.settle_ticket(Outcome::Ignore);
            return self.refused(ErrorKind::BulkheadFull, clock);
        }
        let first = self.frame.number == 0;
        self.function.count(if first { Counter::FirstAttempts } else { Counter::Retries });
        self.frame.number = self.frame.number.saturating_add(1);
        self.frame.marks = Marks::default();
        self.starved = false;
        self.frame.deadline = match self.plan.settings.timeout {
            Some(limit) => self.deadline.min(clock.now() + limit),
            None => self.deadline,
        };
        match self.slot {
            Slot::Queued(_) => self.phase = Phase::Queued,
            _ => self.start_body(clock),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn ask_breaker(&mut self, clock: &mut Clock) -> bool {
        let Some(breaker) = &self.plan.breaker else {
            return true;
        };
        self.ticket = breaker.circuit.admit_if_closed();
        self.ticket.is_some() || self.ask_troubled_breaker(clock.now())
    }

    pub(super) fn breaker_open_until(&self, now: Time) -> Option<Time> {
        self.plan.breaker.as_ref()?.circuit.open_until(now)
    }

    fn ask_troubled_breaker(&mut self, now: Time) -> bool {
        let Some(breaker) = &self.plan.breaker else {
            return true;
        };
        if breaker.circuit.open_until(now).is_some() {
            return false;
        }
        let address = breaker.address();
        if context::any(|frame| frame.probe_of == address) {
            return true;
        }
        let (ticket, transitions) = breaker.circuit.admit(now);
        self.ticket = ticket;
        if ticket.is_some_and(|ticket| ticket.probe != 0) {
            self.frame.probe_of = address;
        }
        breaker.record(transitions).for_each(report);
        ticket.is_some()
    }

    fn ask_bulkhead(&mut self) -> bool {
        let Some(bulkhead) = &self.plan.bulkhead else {
            return true;
        };
        let address = bulkhead.address();
        if !context::any(|frame| frame.slot_in == address) {
            self.slot = match Bulkhead::enter(bulkhead) {
                Entry::Admitted(permit) => Slot::Held(permit),
                Entry::Queued(queued) => Slot::Queued(queued),
                Entry::Full => return false,
            };
        }
        self.frame.slot_in = address;
        true
    }

    #[inline]
    fn start_body(&mut self, clock: &mut Clock) {
        // The clock is read only where the attempt's duration can matter.
        let timed = self.function.latency.is_enabled()
            || self.plan.breaker.as_ref().is_some_and(|breaker| {
                self.frame.deadline != Time::NEVER
                    || breaker.circuit.counts_slow_calls()
                    || context::any(|frame| frame.deadline != Time::NEVER)
            });
        self.moment = if timed { clock.now() } else { Time::NEVER };
        self.phase = Phase::Running;
    }

    /// A refusal ends the call, except that an unlimited one waits while it has time.
    #[inline]
    fn refused(&mut self, kind: ErrorKind, clock: &mut Clock) -> Result<(), ErrorKind> {
        if !self.plan.settings.unlimited() {
            return Err(kind);
        }
        let now = clock.now();
        let reopens = self.breaker_open_until(now);
        let deadline = self.deadline.min(context::deadline());
        if deadline != Time::NEVER && reopens.unwrap_or(now) >= deadline {
            return Err(kind);
        }
        let expected = reopens.map_or(self.plan.settings.base_delay(), |until| until - now);
        self.pause(expected, clock);
        Ok(())
    }

    fn pause(&mut self, expected: Span, clock: &mut Clock) {
        let length = expected.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let length = self.plan.settings.backoff().stretch(length, Registry::current().random());
        self.moment = self.deadline.min(clock.now() + length);
        self.phase = Phase::Waiting;
    }
}
