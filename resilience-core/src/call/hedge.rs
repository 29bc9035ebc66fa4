//! A second attempt beside a slow first one.
//!
//! The call drives the first, and a [`Race`] the hedge. If the first ends and the hedge is to decide,
//! the hedge becomes the call's attempt.

use std::mem;
use std::pin::Pin;
use std::task::Context;
use std::task::Poll;

use super::attempt::Attempt;
use super::halt::{Failed, Halt};
use super::quota::QuotaWait;
use super::state::{Call, Phase, Rare};
use super::timer::Timer;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::verdict::{Outcome, Verdict};
use crate::context;
use crate::context::effects::{Effects, Proof};
use crate::guard::breaker::BreakerPermit;
use crate::guard::bulkhead::BulkheadPermit;
use crate::guard::ending::Ending;
use crate::options::hedge::Hedge;
use crate::registry::function::Plan;
use crate::report::counters::Counter;
use crate::report::environment::report;
use crate::report::error::Expiry;
use crate::report::event::Event;

/// The state of one turn of a hedged call's loop.
#[derive(Default)]
pub(crate) struct Race {
    /// When the first attempt was first seen to wait.
    began: Option<Time>,
    /// When to hedge, until that has been considered.
    due: Option<Time>,
    timer: Timer,
    /// While both run.
    hedge: Option<Box<Attempt>>,
    /// The hedge has become the call's attempt.
    is_promoted: bool,
}

/// What a hedged function's attempts are made from, and how their outputs are read.
pub(crate) struct Contest<M, S, C> {
    pub(crate) make: M,
    pub(crate) into_result: S,
    pub(crate) classify: C,
}

impl Race {
    /// Drives the attempts until one decides the turn.
    pub(crate) fn poll<F: Future, T, E>(
        &mut self,
        call: &mut Call,
        cx: &mut Context<'_>,
        [mut first, mut second]: [Pin<&mut Option<F>>; 2],
        contest: &mut Contest<
            impl Fn() -> F,
            impl Fn(F::Output) -> Result<T, E>,
            impl FnMut(&E) -> Verdict,
        >,
    ) -> Poll<Result<T, Failed<E>>> {
        let fill = |mut body: Pin<&mut Option<F>>| body.set(Some((contest.make)()));
        call.attempt.may_hedge = call.plan.settings().hedge().is_some();
        let body = if self.is_promoted { second.as_mut() } else { first.as_mut() };
        if let Poll::Ready(result) = call.poll_attempt(cx, body, fill, &contest.into_result) {
            let verdict = own_error(&result).map(|error| call.hook(|| (contest.classify)(error)));
            if let Some(hedge) = self.hedge.take() {
                let Call { plan, attempt, rare, .. } = &mut *call;
                if drops_out(attempt, plan, rare, &result, verdict.filter(|it| it.transient)) {
                    let ended = self.promote(call, *hedge);
                    absorb(call, ended);
                    return self.poll(call, cx, [first, second], contest);
                }
                lose(call, *hedge, second, false);
            }
            return Poll::Ready(self.finish(call, result, verdict));
        }
        // The other would make the same write when it came to it.
        if let Some(hedge) = self.hedge.take_if(|_| call.attempt.notes.effects.bar_a_hedge()) {
            lose(call, *hedge, second.as_mut(), false);
        }
        if self.is_due(call, cx) {
            self.hedge = start_hedge(call);
        }

        // It stays in its place while the user's code runs, so that a panic there abandons it.
        let Some(hedge) = &mut self.hedge else { return Poll::Pending };
        tell(&mut call.attempt, hedge);
        let (plan, mut result) = (&*call.plan, None);
        let ended = |output| result = Some((contest.into_result)(output).map_err(Failed::Own));
        hedge.poll_body(plan, cx, second.as_mut(), fill, ended);
        if let (None, Poll::Ready(halt)) = (&result, hedge.poll_deadline(plan, cx)) {
            hedge.cut_off(plan, &mut || second.set(None));
            result = Some(Err(Failed::Halted(halt)));
        }
        let mut verdict = None;
        if let Some(result) = &result {
            hedge.end(|| call.deadline());
            verdict =
                own_error(result).map(|error| hedge.enter(plan, || (contest.classify)(error)));
        }
        tell(hedge, &mut call.attempt);
        let Some(mut hedge) = self.hedge.take() else { return Poll::Pending };
        match result {
            None if !hedge.notes.effects.bar_a_hedge() => {
                self.hedge = Some(hedge);
                call.take_note();
            }
            // A hedge wins only by succeeding, since its "no" may come from a replica that lags.
            Some(ref result)
                if drops_out(&mut hedge, &call.plan, &mut call.rare, result, verdict) =>
            {
                absorb(call, *hedge);
            }
            result => {
                let loser = self.promote(call, *hedge);
                lose(call, loser, first, false);
                return result.map_or(Poll::Pending, |result| {
                    Poll::Ready(self.finish(call, result, verdict))
                });
            }
        }
        Poll::Pending
    }

    /// For a call that is being dropped, which itself sees to its own attempt.
    pub(crate) fn abandon<F>(&mut self, call: &mut Call, second: Pin<&mut Option<F>>) {
        if let Some(hedge) = self.hedge.take() {
            lose(call, *hedge, second, true);
        }
    }

    /// True at most once. Only a call's first attempt is hedged.
    fn is_due(&mut self, call: &Call, cx: &mut Context<'_>) -> bool {
        if self.began.is_none() && call.phase == Phase::Running && call.attempt.number == 1 {
            let delay = match call.plan.settings().hedge_after {
                Some(Hedge::After(delay)) => delay,
                Some(Hedge::P95) => call.plan.function.hedges.p95(),
                Some(Hedge::Off) | None => return false,
            };
            let now = Time::now();
            (self.began, self.due) = (Some(now), Some(now + delay));
        }
        self.due.take_if(|due| self.timer.poll(*due, cx).is_ready()).is_some()
    }

    /// Gives the first attempt.
    fn promote(&mut self, call: &mut Call, hedge: Attempt) -> Attempt {
        self.is_promoted = true;
        mem::replace(&mut call.attempt, hedge)
    }

    fn finish<T, E>(
        &self,
        call: &mut Call,
        result: Result<T, E>,
        verdict: Option<Verdict>,
    ) -> Result<T, E> {
        let hedges = &call.plan.function.hedges;
        if result.is_ok() {
            hedges.bucket.earn();
            // If the hedge won, the first attempt would have taken at least this, which is past the percentile.
            let is_first_turn = self.began.is_some() || call.attempt.number == 1;
            if is_first_turn && call.plan.settings().hedge_after == Some(Hedge::P95) {
                hedges.record(self.began.map_or(Nanos::ZERO, |began| Time::now() - began));
            }
        } else {
            call.rare().verdict = verdict;
        }
        if call.was_hedged() {
            call.attempt.number = call.attempt.number.max(2);
        }
        result
    }
}

fn own_error<T, E>(result: &Result<T, Failed<E>>) -> Option<&E> {
    if let Err(Failed::Own(error)) = result { Some(error) } else { None }
}

/// Admits a hedge if nothing stands in its way. It takes no probe's place, and waits in no line.
#[cold]
fn start_hedge(call: &mut Call) -> Option<Box<Attempt>> {
    let (now, plan) = (Time::now(), &*call.plan);
    let is_barred = call.is_stopped()
        || call.attempt.notes.effects.bar_a_hedge()
        || context::enclosing().is_some_and(|frame| frame.may_hedge)
        || plan.budget().is_some_and(|budget| budget.time_to_serve(now) > Nanos::ZERO);
    if is_barred || !plan.function.hedges.bucket.take(now) {
        return None;
    }
    let (priority, cost) = (plan.settings().priority(), call.cost());
    let (call_ends, rare) = (call.deadline(), call.rare.get_or_insert_default());
    let place = match &rare.route {
        Some(route) => route.elsewhere(now),
        None => Some((0, plan.options.breaker.clone())),
    };
    let (mut hedge, clock) = (Box::new(Attempt::new()), &mut Clock::at(now));
    let admitted = place.and_then(|(at, breaker)| {
        let (bulkhead, rate_limit) = (&plan.options.bulkhead, plan.options.pacer());
        let is_calm = breaker.as_ref().is_none_or(|it| it.is_calm())
            && bulkhead.as_ref().is_none_or(|it| it.is_calm());
        is_calm.then_some(())?;
        hedge.limits.breaker = breaker.map(|it| BreakerPermit::ask(&it, clock)).transpose().ok()?;
        hedge.limits.bulkhead =
            bulkhead.as_ref().map(|it| BulkheadPermit::ask(it, priority, None)).transpose().ok()?;
        let is_paid = !(hedge.limits.is_held() || hedge.limits.is_queued())
            && rate_limit.is_none_or(|limit| cost == 0 || limit.pay_at_once(cost, now).is_some())
            && plan.budget().is_none_or(|budget| budget.take(now));
        is_paid.then_some(at)
    });
    let Some(at) = admitted else {
        hedge.limits.withdraw(plan);
        plan.function.hedges.bucket.refund();
        return None;
    };
    if let Some(route) = &mut rare.route {
        route.visit(at);
        hedge.limits.endpoint = Some(Box::new(route.destination()));
    }
    (hedge.number, hedge.may_hedge, rare.hedged) = (2, true, true);
    hedge.notes.effects = call.attempt.notes.effects.for_a_hedge();
    hedge.limits.set_deadline(plan.settings(), call_ends, clock);
    hedge.limits.begin(plan, clock);
    rare.watch.start_attempt(&mut hedge, &plan.function);
    plan.function.count(Counter::Hedges);
    report(Event::Hedge { function: plan.function.name.clone() });
    Some(hedge)
}

/// Passes on what one attempt knows of the whole call.
fn tell(from: &mut Attempt, to: &mut Attempt) {
    let mut known = Effects::NONE;
    from.notes.edit_the_real_ones(|notes| known.learn_from(&notes.effects));
    to.notes.edit_the_real_ones(|notes| notes.effects.learn_from(&known));
}

/// Settles one of two attempts if it timed out or has a `verdict`, so that the other decides.
fn drops_out<T, E>(
    attempt: &mut Attempt,
    plan: &Plan,
    rare: &mut Option<Box<Rare>>,
    result: &Result<T, Failed<E>>,
    verdict: Option<Verdict>,
) -> bool {
    let (verdict, timed_out) = match (result, verdict) {
        _ if attempt.notes.effects.bar_a_hedge() => return false,
        (_, Some(verdict)) => (verdict, false),
        (&Err(Failed::Halted(halt @ Halt::Expired(Expiry::Attempt | Expiry::Idle))), _) => {
            (attempt.verdict_on(plan, halt, true), true)
        }
        _ => return false,
    };
    let (now, rare) = (Time::now(), rare.get_or_insert_default());
    rare.quota = QuotaWait::default();
    attempt.fail(plan, &verdict, timed_out, now);
    // What the server asked of a retry still holds if the other attempt fails too.
    let hint = match rare.route.as_mut().zip(attempt.limits.endpoint.as_ref()) {
        Some((route, endpoint)) => route.after_failure(endpoint, &verdict, now).0,
        None => verdict.retry_after.map(Nanos::of),
    };
    attempt.notes.hint = attempt.notes.hint.max(hint);
    attempt.notes.nested_gave_up |= verdict.already_retried;
    true
}

/// Drops the body of the attempt that is not the call's, in its own context. One that lost says nothing
/// about the dependency, but one whose whole call is abandoned may have hung.
fn lose<F>(call: &mut Call, mut loser: Attempt, mut body: Pin<&mut Option<F>>, is_abandoned: bool) {
    tell(&mut call.attempt, &mut loser);
    loser.enter(&call.plan, || body.set(None));
    loser.end(|| Time::NEVER);
    let ending = if is_abandoned { loser.limits.dropped() } else { Ending::of(Outcome::Ignore) };
    loser.limits.settle(&call.plan, ending);
    loser.note_failure(Proof::None, true);
    absorb(call, loser);
}

/// Takes over what an attempt that has ended left behind.
fn absorb(call: &mut Call, mut ended: Attempt) {
    ended.correct_cost(&call.plan, call.cost());
    let ended = &ended.notes;
    call.attempt.notes.edit_the_real_ones(|notes| {
        notes.effects.learn_from(&ended.effects);
        notes.effects.raise(ended.effects.of_attempt());
        notes.hint = notes.hint.max(ended.hint);
        notes.nested_gave_up |= ended.nested_gave_up;
    });
    call.take_note();
}
