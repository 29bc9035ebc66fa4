//! One call's way through a list of endpoints: where it has been, and where it goes next.
//!
//! The endpoints share one budget. Skipping one is no retry, since nothing was sent. A breaker may still be
//! open when its replica is back, so an attempt goes past it in these cases:
//!
//! - Every breaker refuses, and an untried endpoint is not down.
//! - They all refuse and all are down. Each then gets an attempt in turn, at one in 200ms for the list.
//! - Those that would admit a retry have failed this call and are down, and another is untried.
//!
//! Such an attempt does not count for the breaker. None goes past a force, or an adaptive breaker's limit.

use super::list::{Destination, EndpointLists, List};
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::transient::{Class, Verdict};
use crate::guard::breaker::SharedBreaker;
use crate::guard::breaker::permit::BreakerPermit;
use crate::report::error::Refusal;

#[derive(Clone, Copy)]
struct Visits {
    count: u32,
    /// The end of the wait that this endpoint asked for.
    not_before: Time,
}

pub(crate) struct Route {
    list: Ref<List>,
    /// The named breaker, whose keys are the endpoints.
    family: Option<Ref<SharedBreaker>>,
    visits: Vec<Visits>,
    turn: usize,
    current: usize,
    /// The first that was at its limit, when none took the latest attempt.
    limited: Option<usize>,
    /// The hints that end by this time have been waited for, as far as the call's options allow.
    waited_until: Time,
}

impl Route {
    pub(crate) fn new(
        lists: &EndpointLists,
        function: &Name,
        endpoints: &[&str],
        family: Option<Ref<SharedBreaker>>,
    ) -> Self {
        let (list, long_ago) = (List::of(lists, function, endpoints), Time(i64::MIN));
        let visits = vec![Visits { count: 0, not_before: long_ago }; endpoints.len()];
        Self {
            turn: list.take_turns(1),
            list,
            family,
            visits,
            current: 0,
            limited: None,
            waited_until: long_ago,
        }
    }

    /// Where the latest attempt went.
    pub(crate) fn destination(&self) -> Destination {
        Destination { list: self.list.clone(), at: self.current }
    }

    /// Finds the next attempt an endpoint, and gives the permit of its breaker, if it needs one.
    ///
    /// With `is_retry`, it keeps away from breakers that have no room for retries.
    pub(crate) fn choose(
        &mut self,
        is_retry: bool,
        now: Time,
    ) -> Result<Option<BreakerPermit>, Refusal> {
        if self.visits.is_empty() {
            return Err(Refusal::NoEndpoint);
        }
        let (order, is_first) = (self.order(now), !self.has_tried(self.current));
        let mut limited = Vec::new();
        let found = self.search(&order, is_retry, now, &mut limited);
        self.limited = limited.first().copied();
        let (position, admitted) = found?;
        // Otherwise the endpoint after a skipped one would get the share of both.
        if is_first && position > 0 {
            self.list.take_turns(position);
        }
        self.visit(order[position]);
        Ok(admitted)
    }

    pub(crate) fn visit(&mut self, at: usize) {
        self.current = at;
        self.update_current(|visits| visits.count = visits.count.saturating_add(1));
    }

    /// Goes to the endpoint in whose line an attempt that was refused should wait.
    pub(crate) fn visit_limited(&mut self) -> Option<Ref<SharedBreaker>> {
        let at = self.limited.take()?;
        self.visit(at);
        self.breaker(at)
    }

    /// For a hedge: an endpoint in no trouble, which is another unless there is no other.
    pub(crate) fn elsewhere(&self, now: Time) -> Option<(usize, Option<Ref<SharedBreaker>>)> {
        let has_other = (0..self.visits.len()).any(|at| !self.has_tried(at));
        let others = self.order(now).into_iter().filter(|&at| !(has_other && self.has_tried(at)));
        let mut breakers = others.map(|at| (at, self.breaker(at)));
        breakers.find(|(_, breaker)| breaker.as_ref().is_none_or(|breaker| breaker.is_calm()))
    }

    /// After a failure: the hint that the next attempt must wait for, and, if no endpoint would
    /// take a retry, how long that is sure to last.
    pub(crate) fn after_failure(
        &mut self,
        failed: &Destination,
        verdict: &Verdict,
        now: Time,
    ) -> (Option<Nanos>, Option<Nanos>) {
        self.current = failed.at;
        let mut hint = verdict.retry_after.map(Nanos::of);
        if let Some(wait) = hint.take_if(|_| verdict.class == Class::Unavailable) {
            self.update_current(|visits| visits.not_before = now + wait);
        }
        let all = || 0..self.visits.len();
        let usable = all().filter(|&at| self.takes_retry(at, now) || self.is_answering(at, now));
        let Some(soonest) = usable.map(|at| self.visits[at].not_before).min() else {
            let forced = all().all(|at| self.is_forced(at, now));
            let shut_for = if forced { Nanos::MAX } else { Nanos::ZERO };
            // Only an unlimited call goes on from here.
            let soonest = self.visits.iter().map(|visits| visits.not_before).min();
            return (hint.max(self.wait_for(soonest.unwrap_or(now), now)), Some(shut_for));
        };
        (hint.max(self.wait_for(soonest, now)), None)
    }

    fn wait_for(&mut self, end: Time, now: Time) -> Option<Nanos> {
        self.waited_until = self.waited_until.max(end);
        (end > now).then(|| end - now)
    }

    /// The endpoints that have not asked for more time, the least tried first.
    fn order(&self, now: Time) -> Vec<usize> {
        let count = self.visits.len();
        let mut order: Vec<_> = (0..count).collect();
        order.rotate_left(self.turn % count);
        // Each lap sends an endpoint's retries to a different one. Neighbours often die together,
        // so in a long list each retry also strides far from the last.
        if count > 1 && self.has_tried(self.current) {
            let tried = self.visits.iter().filter(|visits| visits.count > 0).count();
            let stride = (count - 1) * 3 / 8;
            order[1..].rotate_left((self.turn / count + tried * stride) % (count - 1));
        }
        order.retain(|&at| self.visits[at].not_before <= now.max(self.waited_until));
        order.sort_by_key(|&at| self.visits[at].count);
        order
    }

    /// Gives the position in `order` of the endpoint that took the attempt.
    fn search(
        &self,
        order: &[usize],
        is_retry: bool,
        now: Time,
        limited: &mut Vec<usize>,
    ) -> Result<(usize, Option<BreakerPermit>), Refusal> {
        let ask = |breaker: Option<Ref<SharedBreaker>>| {
            breaker.map(|it| BreakerPermit::ask(&it, &mut Clock::at(now))).transpose()
        };
        for (step, position) in self.steps(order, is_retry, now) {
            let at = order[position];
            let breaker = match step {
                Approach::Ask => self.breaker(at),
                // A limit is what keeps an overloaded endpoint serving.
                Approach::Insist if limited.contains(&at) => continue,
                Approach::Insist => None,
            };
            match ask(breaker) {
                Ok(admitted) => return Ok((position, admitted)),
                Err(Refusal::Limited) => limited.push(at),
                Err(_) => {}
            }
        }
        if !limited.is_empty() {
            return Err(Refusal::Limited);
        }
        let forced = order.iter().all(|&at| self.is_forced(at, now));
        let due = (!forced).then(|| self.list.trickle(order, now)).flatten();
        let position = due.ok_or(Refusal::Breaker)?;
        // A retry has not asked a limited breaker yet, and must not pass its limit.
        let is_limited = |breaker: &Ref<SharedBreaker>| breaker.is_limited(now);
        Ok((position, ask(self.breaker(order[position]).filter(is_limited))?))
    }

    /// What to try, in order. It is lazy, so a healthy call looks at one breaker.
    fn steps(
        &self,
        order: &[usize],
        is_retry: bool,
        now: Time,
    ) -> impl Iterator<Item = (Approach, usize)> {
        let those = move |holds: fn(&Self, usize, Time) -> bool| {
            (0..order.len()).filter(move |&position| holds(self, order[position], now))
        };
        let is_barred = move |position: usize| is_retry && !self.takes_retry(order[position], now);
        let ask = move |position| (!is_barred(position)).then_some((Approach::Ask, position));
        let insist = move |position| {
            let unasked = is_barred(position).then_some((Approach::Ask, position));
            unasked.into_iter().chain([(Approach::Insist, position)])
        };
        // In a rolling deploy, the endpoint that is back may still be shut out when the next goes.
        let is_cornered = move |_: &usize| those(Self::is_futile).any(|at| !is_barred(at));
        let promising = those(|route, at, now| !route.is_futile(at, now)).filter_map(ask);
        promising
            .chain(those(Self::is_answering).flat_map(insist))
            .chain(those(Self::is_spare).filter(is_cornered).flat_map(insist))
            .chain(those(Self::is_futile).filter_map(ask))
    }

    fn breaker(&self, at: usize) -> Option<Ref<SharedBreaker>> {
        self.family.as_ref()?.for_key(&self.list.endpoints[at].key).map(|(breaker, _)| breaker)
    }

    /// An endpoint may be listed twice, for twice the share.
    fn update_current(&mut self, update: impl Fn(&mut Visits)) {
        let endpoints = &self.list.endpoints;
        for (endpoint, visits) in endpoints.iter().zip(&mut self.visits) {
            if endpoint.key == endpoints[self.current].key {
                update(visits);
            }
        }
    }

    fn has_tried(&self, at: usize) -> bool {
        self.visits[at].count > 0
    }

    fn is_down(&self, at: usize) -> bool {
        self.list.endpoints[at].is_down()
    }

    fn is_forced(&self, at: usize, now: Time) -> bool {
        self.breaker(at).is_some_and(|breaker| breaker.shut_until(now) == Some(Time::NEVER))
    }

    fn takes_retry(&self, at: usize, now: Time) -> bool {
        self.breaker(at).is_none_or(|one| one.shut_until(now).is_none() && !one.bars_retry(false))
    }

    /// It has failed this call and keeps failing, and there is another that the call has not tried.
    fn is_futile(&self, at: usize, _: Time) -> bool {
        self.has_tried(at) && self.is_down(at) && self.visits.iter().any(|other| other.count == 0)
    }

    fn is_spare(&self, at: usize, now: Time) -> bool {
        !self.has_tried(at) && !self.is_forced(at, now)
    }

    /// It is worth an attempt that no other endpoint takes, whatever its breaker says. Among
    /// overloaded endpoints a retry is not, unless it comes from one that is down.
    fn is_answering(&self, at: usize, now: Time) -> bool {
        let is_crowded = || self.breaker(at).is_some_and(|breaker| breaker.is_limited(now));
        let may_crowd = !self.has_tried(self.current) || self.is_down(self.current);
        self.is_spare(at, now) && !self.is_down(at) && (may_crowd || !is_crowded())
    }
}

#[derive(Clone, Copy)]
enum Approach {
    /// Goes by the endpoint's breaker.
    Ask,
    /// Goes past it.
    Insist,
}
