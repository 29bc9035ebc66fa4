//! What a call with `endpoints` does differently. Its route is behind the pointer to what is rare.

use super::call::{Call, HoldsPlan, OwnPlan};
use super::decision::Facts;
use super::holding::limits;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::transient::Outcome;
use crate::options::plan::Route;
use crate::outcome::error::Refusal;

impl Call<OwnPlan> {
    pub(crate) fn route_through(&mut self, endpoints: &[&str]) {
        self.rare().route = Some(Box::new(self.plan.0.route(endpoints)));
    }
}

impl<P: HoldsPlan> Call<P> {
    /// Known to be `None` at compile time where every option is a literal.
    #[inline(always)]
    pub(super) fn route(&self) -> Option<&Route> {
        if P::IS_OWN { self.rare.as_ref()?.route.as_deref() } else { None }
    }

    /// Takes the attempt through the gates, and says whether it must wait its turn.
    #[inline(always)]
    pub(super) fn pass_gates(&mut self, clock: &mut Clock) -> Result<bool, Refusal> {
        if self.route().is_some() && !self.attempt.passes.has_any() {
            return self.pass_gates_of_an_endpoint(clock);
        }
        self.attempt.passes.admit(limits(&self.plan), clock)
    }

    #[inline(never)]
    fn pass_gates_of_an_endpoint(&mut self, clock: &mut Clock) -> Result<bool, Refusal> {
        let route = self.rare.as_mut().and_then(|rare| rare.route.as_mut());
        let (Some(route), Some(plan)) = (route, self.plan.own()) else {
            unreachable!("only a call with a plan of its own is given a route")
        };
        let is_retry = self.admitted && !plan.settings().unlimited();
        let passes = &mut self.attempt.passes;
        let admitted = route.choose(is_retry, clock.now(), |entry| {
            plan.enter_by(entry);
            passes.admit(&plan.options, clock)
        });
        // After a later gate's refusal, the endpoint's pass has yet to be handed back.
        if admitted.is_err_and(|refusal| refusal.gate() != Refusal::Bulkhead) {
            plan.enter_by(route.family());
        }
        admitted
    }

    /// Every endpoint that could take the attempt is at its limit, so it waits for one of them.
    pub(super) fn enter_by_a_limited_endpoint(&mut self) -> bool {
        let route = self.rare.as_mut().and_then(|rare| rare.route.as_mut());
        let entry = route.and_then(|route| route.visit_limited());
        entry.zip(self.plan.own()).map(|(entry, plan)| plan.enter_by(entry)).is_some()
    }

    #[inline(always)]
    pub(super) fn tell_route(&self, outcome: Outcome) {
        if let Some(route) = self.route() {
            route.record(outcome);
        }
    }

    /// Replaces what speaks for one endpoint with what holds for the call.
    pub(super) fn widen(&mut self, facts: &mut Facts, now: Time) {
        let Some(route) = self.rare.as_mut().and_then(|rare| rare.route.as_mut()) else { return };
        let (hint, shut_for) = route.after_failure(&facts.verdict, now);
        (facts.verdict.retry_after, facts.shut_for) = (hint.map(Nanos::duration), shut_for);
    }
}
