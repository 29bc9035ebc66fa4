//! A second attempt beside a slow first one.
//!
//! A call drives one attempt. While it has two, the other is set [`Aside`], and they change places
//! to be polled, so everything that holds for one attempt holds for each.

use std::future::Future;
use std::mem::swap;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::attempt::Attempt;
use super::call::{Call, HoldsPlan, Phase};
use super::gates;
use super::judgement::{Failed, Halt};
use super::timer::Timer;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::transient::{Outcome, Verdict};
use crate::context::effects::{Effects, Proof};
use crate::context::{self, Notebook, Notes};
use crate::mechanism::gate::Ending;
use crate::observe::counters::Counter;
use crate::options::hedge::Hedge;
use crate::options::plan::Entry;
use crate::outcome::error::Expiry;
use crate::outcome::event::Event;
use crate::registry::report::report;

/// The attempt that is not being polled.
struct Aside {
    attempt: Attempt,
    notes: Notebook,
    /// With `endpoints`, its place in the list and what admitted it.
    endpoint: Option<(usize, Entry)>,
}

/// The state of one turn of a hedged call's loop.
#[derive(Default)]
pub(crate) struct Race {
    /// When the first attempt was first seen to wait.
    began: Option<Time>,
    /// When to hedge, until that has been considered.
    due: Option<Time>,
    timer: Timer,
    aside: Option<Box<Aside>>,
    /// Which attempt the call holds: 0 for the first, 1 for the hedge.
    held: usize,
}

impl Race {
    /// Drives the attempts until one decides the turn.
    pub(crate) fn poll<P: HoldsPlan, F: Future, T, E>(
        &mut self,
        call: &mut Call<P>,
        cx: &mut Context<'_>,
        mut bodies: [Pin<&mut Option<F>>; 2],
        make: &impl Fn() -> F,
        into_result: &impl Fn(F::Output) -> Result<T, E>,
        classify: &mut impl FnMut(&E) -> Verdict,
    ) -> Poll<Result<T, Failed<E>>> {
        call.attempt.may_hedge = call.hedge().is_some();
        for which in 0..2 {
            match &mut self.aside {
                Some(aside) if which != self.held => call.change_places(aside),
                None if which != self.held => continue,
                _ => {}
            }
            self.held = which;
            let fill = |mut body: Pin<&mut Option<F>>| body.set(Some(make()));
            let Poll::Ready(result) =
                call.poll_attempt(cx, bodies[which].as_mut(), fill, into_result)
            else {
                // The other would make the same write when it came to it.
                if self.aside.is_some() && call.notes.effects.bar_a_hedge() {
                    self.drop_the_other(call, &mut bodies, false);
                }
                if self.is_due(call, cx) {
                    self.aside = call.start_hedge();
                    self.held = usize::from(self.aside.is_some());
                }
                continue;
            };
            let result = result.map_err(|failed| match failed {
                Failed::Own(error) => {
                    let verdict = call.hook(|| classify(&error));
                    Failed::Classified(error, verdict)
                }
                other => other,
            });
            let may_leave_it = self.aside.is_some() && !call.notes.effects.bar_a_hedge();
            if may_leave_it
                && result.as_ref().is_err_and(|failed| call.drops_out(failed, which == 1))
            {
                self.keep_the_other(call);
                continue;
            }
            self.drop_the_other(call, &mut bodies, false);
            self.finish(call, result.is_ok());
            return Poll::Ready(result);
        }
        Poll::Pending
    }

    /// True at most once. Only a call's first attempt is hedged.
    fn is_due(&mut self, call: &Call<impl HoldsPlan>, cx: &mut Context<'_>) -> bool {
        if self.began.is_none() && call.phase == Phase::Running && call.attempt.number == 1 {
            let Some(hedge) = call.hedge() else { return false };
            let now = Time::now();
            let delay = hedge.fixed().unwrap_or_else(|| call.plan.function.hedges.p95());
            (self.began, self.due) = (Some(now), Some(now + delay));
        }
        self.due.take_if(|due| self.timer.poll(*due, cx).is_ready()).is_some()
    }

    fn keep_the_other(&mut self, call: &mut Call<impl HoldsPlan>) {
        let Some(mut aside) = self.aside.take() else { return };
        call.change_places(&mut aside);
        call.absorb(&aside.notes);
        self.held = 1 - self.held;
    }

    /// It is dropped in its own context. One that lost says nothing about the dependency, but one
    /// whose whole call is abandoned may have hung.
    pub(crate) fn drop_the_other<F>(
        &mut self,
        call: &mut Call<impl HoldsPlan>,
        bodies: &mut [Pin<&mut Option<F>>; 2],
        is_abandoned: bool,
    ) {
        let Some(mut aside) = self.aside.take() else { return };
        call.change_places(&mut aside);
        call.hook(|| bodies[1 - self.held].set(None));
        call.end_attempt();
        let ending =
            if is_abandoned { call.attempt.dropped() } else { Ending::of(Outcome::Ignore) };
        call.attempt.settle(&call.plan, ending);
        call.tell_route(ending.outcome);
        call.note_failure(Proof::None);
        call.change_places(&mut aside);
        call.absorb(&aside.notes);
    }

    fn finish(&mut self, call: &mut Call<impl HoldsPlan>, succeeded: bool) {
        let hedges = &call.plan.function.hedges;
        if succeeded {
            hedges.bucket.earn();
        }
        // If the hedge won, the first attempt would have taken at least this, which is past the percentile.
        if succeeded
            && call.hedge() == Some(Hedge::P95)
            && (self.began.is_some() || call.attempt.number == 1)
        {
            hedges.record(self.began.map_or(Nanos::ZERO, |began| Time::now() - began));
        }
        if call.was_hedged() {
            call.attempt.number = call.attempt.number.max(2);
        }
    }
}

impl<P: HoldsPlan> Call<P> {
    fn hedge(&self) -> Option<Hedge> {
        self.plan.settings().hedge_after.filter(|hedge| *hedge != Hedge::OFF)
    }

    pub(super) fn was_hedged(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.hedged)
    }

    fn change_places(&mut self, aside: &mut Aside) {
        let mut known = Effects::default();
        self.notes.edit_the_real_ones(|notes| known.learn_from(&notes.effects));
        aside.notes.edit_the_real_ones(|notes| notes.effects.learn_from(&known));
        swap(&mut self.attempt, &mut aside.attempt);
        swap(&mut self.notes, &mut aside.notes);
        let route = self.rare.as_mut().and_then(|rare| rare.route.as_mut());
        if let (Some((at, entry)), Some(route), Some(plan)) =
            (&mut aside.endpoint, route, self.plan.own())
        {
            route.swap_current(at);
            let held = plan.entry();
            plan.enter_by(std::mem::replace(entry, held));
        }
    }

    /// Admits a hedge if nothing stands in its way, and then gives the first attempt to set aside.
    #[cold]
    fn start_hedge(&mut self) -> Option<Box<Aside>> {
        let mut clock = Clock::default();
        let now = clock.now();
        let is_barred = self.is_stopped()
            || self.notes.effects.bar_a_hedge()
            || context::enclosing().is_some_and(|frame| frame.may_hedge)
            || self.plan.budget().is_some_and(|budget| budget.time_to_serve(now) > Nanos::ZERO);
        if is_barred || !self.plan.function.hedges.bucket.take(now) {
            return None;
        }
        let attempt = Attempt { number: 2, may_hedge: true, ..Attempt::first() };
        let endpoint = self.route().map(|route| (route.current(), self.plan.entry()));
        let mut aside = Box::new(Aside { attempt, notes: Notebook::default(), endpoint });
        self.change_places(&mut aside);
        let place = self.enter_elsewhere(now);
        // A hedge takes no probe's place and waits in no queue.
        let is_admitted = (self.route().is_none() || place.is_some())
            && gates::are_calm(&self.plan.options)
            && self.attempt.passes.admit(&self.plan.options, &mut clock) == Ok(false)
            && self.take_spare_quota(now)
            && self.plan.budget().is_none_or(|budget| budget.take(now));
        if !is_admitted {
            self.attempt.settle(&self.plan, Ending::of(Outcome::Ignore));
            self.change_places(&mut aside);
            self.plan.function.hedges.bucket.refund();
            return None;
        }
        if let Some((route, at)) = self.rare().route.as_mut().zip(place) {
            route.visit(at);
        }
        self.notes.effects = aside.notes.effects.for_a_hedge();
        let limit = self.plan.settings().timeout.map_or(Time::NEVER, |limit| now + limit);
        self.attempt.deadline = self.deadline.min(limit);
        self.attempt.begin(&self.plan, &mut clock);
        self.rare().hedged = true;
        self.plan.function.count(Counter::Hedges);
        report(Event::Hedge { function: self.plan.function.name.clone() });
        Some(aside)
    }

    /// With `endpoints`, finds the hedge one, and has the plan go in by it.
    fn enter_elsewhere(&mut self, now: Time) -> Option<usize> {
        let (at, entry) = self.route()?.elsewhere(now)?;
        self.plan.own()?.enter_by(entry);
        Some(at)
    }

    /// Takes over what an attempt that has ended left behind.
    fn absorb(&mut self, ended: &Notes) {
        self.notes.edit_the_real_ones(|notes| {
            notes.effects.learn_from(&ended.effects);
            notes.effects.raise(ended.effects.of_attempt());
            notes.hint = notes.hint.max(ended.hint);
            notes.nested_gave_up |= ended.nested_gave_up;
        });
        self.update_effect_above();
    }

    /// Settles one of two attempts, so that the other decides. A hedge wins only by succeeding,
    /// since its "no" may come from a replica that lags.
    fn drops_out<E>(&mut self, failed: &Failed<E>, is_hedge: bool) -> bool {
        let (verdict, timed_out) = match *failed {
            Failed::Classified(_, verdict) if verdict.transient || is_hedge => (verdict, false),
            Failed::Halted(halt @ Halt::Expired(Expiry::Attempt)) => (self.verdict_on(halt), true),
            _ => return false,
        };
        let now = Time::now();
        self.settle_failure(&verdict, timed_out, now);
        // What the server asked of a retry still holds if the other attempt fails too.
        let hint = match self.rare.as_mut().and_then(|rare| rare.route.as_mut()) {
            Some(route) => route.after_failure(&verdict, now).0,
            None => verdict.retry_after.map(Nanos::of),
        };
        self.notes.hint = self.notes.hint.max(hint);
        self.notes.nested_gave_up |= verdict.already_retried;
        true
    }
}
