//! From the end of one attempt to the start of the next body: the wait, and then a permit from the rate
//! limit, the breaker and the bulkhead, in that order.
//!
//! An attempt that a limit has no room for yet is *held*, and its timeout has not begun. One in a
//! bulkhead's *queue* has been admitted. This only decides. The driver does the waiting, so nothing here
//! needs a runtime.

use std::mem;
use std::task::Context;

use tracing::Level;

use super::halt::{Halt, Hold};
use super::state::{Call, Phase};
use crate::base::time::{Clock, Nanos, Time};
use crate::context;
use crate::context::waits::{self, WaitLog};
use crate::guard::breaker::{BreakerPermit, BreakerWaiter};
use crate::guard::bulkhead::BulkheadPermit;
use crate::guard::line::Turn;
use crate::guard::rate_limit::{Patience, Receipt};
use crate::registry::function::Plan;
use crate::report::advice::Advice;
use crate::report::counters::Counter;
use crate::report::environment::Environment;
use crate::report::error::{Expiry, Refusal};
use crate::report::{explain, spans};

/// How often an unlimited call looks again at what is holding it up. The ceiling lets it
/// notice a manual reset or a new config.
const SHORTEST_PAUSE: Nanos = Nanos::from_millis(10);
const LONGEST_PAUSE: Nanos = Nanos::from_millis(1_000);
/// A hold ends this long before a deadline, so that the call can still give its own error.
const TIME_TO_ANSWER: Nanos = Nanos::from_millis(5);

// The way of an attempt that need not wait.
impl Call {
    /// Moves on as far as it can. `Ok` means that the body may run.
    #[inline(always)]
    pub(super) fn advance(&mut self, cx: &mut Context<'_>) -> Result<(), Hold> {
        if self.phase == Phase::New {
            self.start(cx)?;
        }
        while self.phase != Phase::Running {
            self.step(cx)?;
        }
        if self.rare.is_some() || spans::are_wanted(Level::DEBUG) {
            self.watch_attempt();
        }
        Ok(())
    }

    #[inline(always)]
    fn start(&mut self, cx: &mut Context<'_>) -> Result<(), Hold> {
        if self.plan.function.is_overridden()
            || explain::is_asked()
            || context::is_open()
            || cfg!(feature = "test-util")
        {
            self.look_around();
        }
        let Plan { function, options } = &*self.plan;
        let settings = &options.settings;
        // The body's awaits are watched, until the author has heard of one that would cost a retry.
        if !function.advised.of(Advice::Undeclared)
            && settings.idempotent.is_none()
            && (settings.retries() > 0 || waits::wants_news())
        {
            self.attempt.waits = WaitLog::WANTING_NEWS;
        }
        if options.has_limits() || function.latency.is_enabled() || !self.attempt.limits.is_blank()
        {
            return self.start_within_limits(cx);
        }
        function.count_admitted_call();
        (self.attempt.number, self.phase) = (1, Phase::Running);
        Ok(())
    }

    #[inline(never)]
    fn start_within_limits(&mut self, cx: &mut Context<'_>) -> Result<(), Hold> {
        let (settings, mut clock) = (self.plan.settings(), Clock::default());
        if settings.total_timeout.or(settings.retry_for).is_some()
            || self.plan.function.latency.is_enabled()
        {
            self.began = clock.now();
        }
        self.attempt.limits.make();
        let admitted = self.admit(&mut clock, cx);
        if self.attempt.number == 0 {
            self.plan.function.count(Counter::Calls);
        }
        if self.phase == Phase::New {
            self.phase = Phase::Admitting;
        }
        admitted
    }

    /// An attempt that the breaker would refuse must not take a slot, or a place in the queue.
    #[inline(always)]
    fn admit(&mut self, clock: &mut Clock, cx: &mut Context<'_>) -> Result<(), Hold> {
        let receipt = self.ask_rate_limit(clock, cx)?;
        let admitted = match self.ask_for_permits(clock) {
            Ok(()) if self.attempt.limits.is_held() => Ok(()),
            Ok(()) => {
                self.count_in(clock);
                Ok(())
            }
            Err(refusal) => Err(self.hold_or_refuse(refusal, clock.now())),
        };
        if let Some(receipt) = receipt.filter(|_| self.phase != Phase::Running || self.is_in_line())
        {
            self.account_for(receipt, clock.now());
        }
        admitted
    }

    #[inline(always)]
    fn ask_rate_limit(
        &mut self,
        clock: &mut Clock,
        cx: &mut Context<'_>,
    ) -> Result<Option<Receipt>, Hold> {
        let Some(limit) = &self.plan.options.rate_limit else { return Ok(None) };
        let (cost, now) = (self.cost(), clock.now());
        let paid = if self.is_in_line() {
            None
        } else if limit.only_observes() {
            let is_unpaid = !limit.observe(cost, now);
            if let Some(rare) = &mut self.rare {
                rare.is_unpaid = is_unpaid;
            }
            return Ok(None);
        } else if cost == 0 && !limit.is_paused(now) {
            return Ok(None);
        } else {
            limit.pay_at_once(cost.max(1), now)
        };
        if paid.is_some() { Ok(paid) } else { self.wait_to_pay(now, cx).map(Some) }
    }

    #[inline(always)]
    fn ask_for_permits(&mut self, clock: &mut Clock) -> Result<(), Refusal> {
        self.ask_breaker(clock)?;
        self.ask_bulkhead()
    }

    #[inline(always)]
    fn ask_breaker(&mut self, clock: &mut Clock) -> Result<(), Refusal> {
        if self.attempt.limits.endpoint.is_some() {
            return self.choose_endpoint(clock.now());
        }
        if let Some(breaker) = &self.plan.options.breaker {
            if !self.attempt.limits.breaker.as_ref().is_some_and(BreakerPermit::has_ticket) {
                self.attempt.limits.breaker = Some(BreakerPermit::ask(breaker, clock)?);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn ask_bulkhead(&mut self) -> Result<(), Refusal> {
        if let (Some(bulkhead), None) = (&self.plan.options.bulkhead, &self.attempt.limits.bulkhead)
        {
            self.attempt.limits.bulkhead = Some(BulkheadPermit::ask(
                bulkhead,
                self.plan.settings().priority(),
                self.plan.settings().timeout,
            )?);
        }
        Ok(())
    }

    /// The attempt is admitted, and its timeout starts.
    #[inline(always)]
    fn count_in(&mut self, clock: &mut Clock) {
        if self.phase == Phase::New {
            self.attempt.number = 1;
            self.plan.function.count_admitted_call();
        } else {
            self.count_after_a_wait();
        }
        let (plan, call_ends, limits) = (&*self.plan, self.deadline(), &mut *self.attempt.limits);
        limits.set_deadline(plan.settings(), call_ends, clock);
        if limits.is_queued() {
            (limits.began, self.phase) = (clock.now(), Phase::Queued);
        } else {
            limits.begin(plan, clock);
            self.phase = Phase::Running;
        }
    }

    #[inline]
    fn is_in_line(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.quota.is_in_line())
    }
}

// Everything else.
impl Call {
    #[inline(never)]
    fn step(&mut self, cx: &mut Context<'_>) -> Result<(), Hold> {
        // A first attempt keeps its place for a slot, and the line for quota decides for itself.
        let keeps_place =
            self.is_first() && (self.phase == Phase::Queued || self.attempt.limits.is_held());
        if self.is_stopped() && !keeps_place && !self.is_in_line() {
            return Err(self.stop_waiting());
        }
        match self.phase {
            Phase::Yielding => {
                self.phase = Phase::Admitting;
                Err(Hold::Yield)
            }
            Phase::Waiting => Err(Hold::Until(self.rare().wait_ends)),
            Phase::Admitting => self.admit_after_a_wait(Time::now(), cx),
            Phase::Queued => self.wait_in_queue(Time::now(), cx),
            Phase::New | Phase::Running | Phase::Succeeded | Phase::GaveUp(_) => {
                unreachable!("a call is only held up between its start and its end")
            }
        }
    }

    /// Whether the attempt that waits is the call's first.
    fn is_first(&self) -> bool {
        self.attempt.number == u32::from(self.phase == Phase::Queued)
    }

    fn stop_waiting(&mut self) -> Hold {
        self.leave_lines();
        Hold::Halt(Halt::Stopped)
    }

    fn admit_after_a_wait(&mut self, now: Time, cx: &mut Context<'_>) -> Result<(), Hold> {
        if now >= self.deadline() && !self.is_in_line() {
            return Err(Hold::Halt(Halt::Expired(Expiry::Call)));
        }
        self.pay_token(now, cx)?;
        let was_held = self.rare().held.is_some() || self.attempt.limits.is_held();
        if was_held {
            match self.poll_hold(now, cx) {
                Ok(None) => self.withdraw_if_outdated(now),
                Ok(Some(alarm)) => return Err(Hold::InLine(alarm)),
                Err(refusal) => return Err(self.refused(refusal, now)),
            }
        }
        self.admit(&mut Clock::at(now), cx)?;
        if was_held && self.phase == Phase::Running {
            self.attempt.limits.note_if_starved(self.plan.settings(), now);
        }
        Ok(())
    }

    fn count_after_a_wait(&mut self) {
        if mem::take(&mut self.rare().is_counted) {
            return;
        }
        self.attempt.number = self.attempt.number.saturating_add(1);
        if self.attempt.number == 1 {
            return self.plan.function.count(Counter::FirstAttempts);
        }
        self.plan.function.count(Counter::Retries);
        self.attempt.renew_notes();
    }

    /// Pays what an unlimited call owes the budget, or else holds it up.
    fn pay_token(&mut self, now: Time, cx: &mut Context<'_>) -> Result<(), Hold> {
        let Some(mut owed) = self.rare().owed.take() else { return Ok(()) };
        self.attempt.limits.timer.clear();
        match owed.token.poll(cx.waker(), now) {
            Turn::Served(()) => {}
            Turn::Refused => owed.token.borrow(now),
            Turn::Wait(alarm) => {
                self.rare().owed = Some(owed);
                return Err(Hold::InLine(alarm));
            }
        }
        Ok(())
    }

    #[cold]
    fn wait_to_pay(&mut self, now: Time, cx: &mut Context<'_>) -> Result<Receipt, Hold> {
        // There is no use in waiting to be refused. Another endpoint may be open, though.
        let may_be_shut = !self.is_in_line()
            && self.attempt.limits.endpoint.is_none()
            && !self.attempt.limits.has_a_permit();
        let breaker = self.plan.options.breaker.as_ref().filter(|_| may_be_shut);
        if breaker.is_some_and(|breaker| breaker.bars_retry_for(false, now).is_some()) {
            return Err(self.refused(Refusal::Breaker, now));
        }
        let receipt = self.wait_for_quota(now, cx)?;
        self.withdraw_if_outdated(now);
        Ok(receipt)
    }

    fn wait_for_quota(&mut self, now: Time, cx: &mut Context<'_>) -> Result<Receipt, Hold> {
        let ends = if self.phase == Phase::Queued {
            self.attempt.limits.deadline
        } else {
            self.deadline()
        };
        let patience = Patience {
            start_by: self.end_of_patience(),
            end_by: ends.min(context::deadline()),
            is_back: self.attempt.limits.has_a_permit(),
            priority: self.plan.settings().priority(),
            cost: self.cost().max(1),
            ignores_max_wait: self.plan.settings().unlimited(),
        };
        if let Some(limit) = &self.plan.options.rate_limit {
            self.rare.get_or_insert_default().quota.join(limit, patience, cx.waker(), now);
        }
        if self.is_stopped() && !(self.is_first() && self.rare().quota.hurry(now)) {
            return Err(self.stop_waiting());
        }
        // The time to ask again may have moved.
        self.attempt.limits.timer.clear();
        self.rare().quota.poll(cx.waker(), now)
    }

    /// For an attempt that waited to pay, or does not start now. The second gets a refund.
    #[cold]
    fn account_for(&mut self, receipt: Receipt, now: Time) {
        let Some(limit) = &self.plan.options.rate_limit else { return };
        let quota = &mut self.rare.get_or_insert_default().quota;
        match self.phase {
            Phase::Running => {
                quota.start(now);
                self.attempt.limits.note_if_starved(self.plan.settings(), now);
            }
            Phase::Queued => {
                quota.put_off(Some(limit.defer(receipt, self.plan.settings().priority(), now)))
            }
            _ => {
                limit.refund(receipt, now);
                quota.put_off(None);
            }
        }
    }

    /// Takes the place of the breaker's own step, since each endpoint has a breaker.
    fn choose_endpoint(&mut self, now: Time) -> Result<(), Refusal> {
        let is_retry = self.attempt.number > 0 && !self.plan.settings().unlimited();
        let route = self.rare.as_mut().and_then(|rare| rare.route.as_mut());
        if let Some(route) = route.filter(|_| !self.attempt.limits.has_a_permit()) {
            self.attempt.limits.breaker = route.choose(is_retry, now)?;
            self.attempt.limits.endpoint = Some(Box::new(route.destination()));
        }
        Ok(())
    }

    #[inline]
    fn hold_or_refuse(&mut self, refusal: Refusal, now: Time) -> Hold {
        let may_wait = match (refusal, &self.plan.options.breaker) {
            (Refusal::Limited, _) => true,
            (Refusal::Breaker, Some(breaker)) => {
                self.attempt.limits.endpoint.is_none() && breaker.has_a_line(now)
            }
            _ => false,
        };
        if may_wait && self.join_breakers_line(now) {
            Hold::Again
        } else {
            self.refused(refusal, now)
        }
    }

    #[cold]
    fn join_breakers_line(&mut self, now: Time) -> bool {
        let breaker = match self.rare.as_mut().and_then(|rare| rare.route.as_mut()) {
            // Every endpoint that could take the attempt is at its limit, so it waits for one of them.
            Some(route) => route
                .visit_limited()
                .inspect(|_| self.attempt.limits.endpoint = Some(Box::new(route.destination()))),
            None => self.plan.options.breaker.clone(),
        };
        let (settings, latest) = (self.plan.settings(), self.end_of_hold());
        let left = settings.retries().saturating_sub(self.progress().retries);
        let waiter = breaker.and_then(|it| {
            BreakerWaiter::join(&it, settings.priority(), settings.timeout, left, latest, now)
        });
        waiter.map(|waiter| self.rare().held = Some(waiter)).is_some()
    }

    fn end_of_hold(&self) -> Time {
        self.deadline().min(self.end_of_patience()).before(TIME_TO_ANSWER)
    }

    /// While it is held, gives the time to ask again if it is not woken before.
    fn poll_hold(&mut self, now: Time, cx: &mut Context<'_>) -> Result<Option<Time>, Refusal> {
        let Some(mut waiter) = self.rare().held.take() else {
            let needs = self.plan.options.bulkhead.as_ref().and_then(|it| it.max_latency());
            let latest = self.end_of_hold().before(needs.unwrap_or_default());
            return match self.attempt.limits.poll_slot(cx.waker(), now)? {
                Some(_) if now >= latest => Err(Refusal::Bulkhead),
                alarm => Ok(alarm.map(|alarm| alarm.min(latest))),
            };
        };
        self.attempt.limits.timer.clear();
        match waiter.poll(cx.waker(), now) {
            Turn::Served(permit) => self.attempt.limits.breaker = Some(permit),
            Turn::Refused => return Err(waiter.refusal(now)),
            Turn::Wait(alarm) => {
                self.rare().held = Some(waiter);
                return Ok(Some(alarm));
            }
        }
        Ok(None)
    }

    /// After a wait with permits in hand. Without them, the attempt asks again.
    fn withdraw_if_outdated(&mut self, now: Time) {
        if self.attempt.limits.is_outdated(now) {
            self.attempt.limits.withdraw(&self.plan);
        }
    }

    fn wait_in_queue(&mut self, now: Time, cx: &mut Context<'_>) -> Result<(), Hold> {
        if let Some(alarm) = self.attempt.limits.poll_slot(cx.waker(), now)? {
            return Err(Hold::InQueue(alarm));
        }
        let attempt = &self.attempt;
        if attempt.limits.deadline <= now {
            return Err(Hold::Halt(Halt::Expired(attempt.limits.expiry)));
        }
        if attempt.limits.is_outdated(now) {
            return Err(Refusal::Breaker.into());
        }
        let (waited, left) =
            (now - attempt.limits.began, attempt.limits.deadline.min(context::deadline()) - now);
        if attempt
            .limits
            .bulkhead
            .as_ref()
            .is_some_and(|permit| !permit.is_worth_starting(waited, left))
        {
            return Err(Refusal::Bulkhead.into());
        }
        match self.plan.options.pacer().map(|limit| limit.is_paused(now)) {
            // It goes back to wait for quota.
            Some(true) => {
                self.end_attempt();
                self.leave_lines();
                self.attempt.limits.withdraw(&self.plan);
                (self.rare().is_counted, self.phase) = (true, Phase::Admitting);
                return Ok(());
            }
            // It pays now, or all of the queue could start at once.
            Some(false) if self.cost() > 0 => {
                self.wait_for_quota(now, cx)?;
                self.rare().quota.leave_queue();
            }
            Some(false) | None => {}
        }
        // A write that starts with what the queue has left of its timeout would end in doubt.
        let (call_ends, clock) = (self.deadline(), &mut Clock::at(now));
        self.attempt.limits.timer.clear();
        self.attempt.limits.set_deadline(self.plan.settings(), call_ends, clock);
        self.attempt.limits.note_if_starved(self.plan.settings(), now);
        self.attempt.limits.begin(&self.plan, clock);
        self.phase = Phase::Running;
        Ok(())
    }

    /// A refusal ends the call, except that an unlimited one waits while it has time.
    #[inline]
    fn refused(&mut self, refusal: Refusal, now: Time) -> Hold {
        if !self.plan.settings().unlimited() || refusal == Refusal::NoEndpoint {
            return refusal.into();
        }
        self.wait_after(refusal, now)
    }

    #[cold]
    fn wait_after(&mut self, refusal: Refusal, now: Time) -> Hold {
        self.attempt.limits.withdraw(&self.plan);
        let reopens =
            self.plan.options.breaker.as_ref().and_then(|breaker| breaker.shut_until(now));
        // Only force shuts out every endpoint for long.
        let reopens =
            reopens.filter(|until| self.attempt.limits.endpoint.is_none() || *until == Time::NEVER);
        let (settings, deadline) =
            (self.plan.settings(), self.deadline().min(self.end_of_patience()));
        if deadline != Time::NEVER && reopens.unwrap_or(now) >= deadline {
            return refusal.into();
        }
        let expected = reopens.map_or(settings.base_delay(), |until| until - now);
        let length = expected.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let length = settings.backoff().stretch(length, Environment::current().random());
        (self.rare().wait_ends, self.phase) = (self.deadline().min(now + length), Phase::Waiting);
        // At an inherited deadline it would be dropped, with no error of its own and no fallback.
        if self.end_of_patience() <= self.rare().wait_ends { refusal.into() } else { Hold::Again }
    }
}
