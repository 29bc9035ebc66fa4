//! An attempt that waits in a breaker's line.

use crate::context::Priority;
use std::task::Waker;

use super::SharedBreaker;
use super::permit::BreakerPermit;
use crate::base::shared::Ref;
use crate::base::time::{Nanos, Time};
use crate::guard::line::{Place, Turn};
use crate::report::error::Refusal;

/// How long an attempt with no `timeout` waits.
const PATIENCE: Nanos = Nanos::from_millis(1_000);
/// One with a shorter `timeout` waits up to this long, if its retries could have taken that.
const PATIENCE_WITH_RETRIES: Nanos = Nanos::from_millis(2_000);

/// Dropping it gives up its place, and any ticket that it has not collected.
pub(crate) struct BreakerWaiter {
    breaker: Ref<SharedBreaker>,
    place: Option<Place>,
}

impl BreakerWaiter {
    /// For an attempt that was not admitted, and must end by `deadline`. `None` if waiting is no use.
    pub(crate) fn join(
        breaker: &Ref<SharedBreaker>,
        priority: Priority,
        timeout: Option<Nanos>,
        retries_left: u32,
        deadline: Time,
        now: Time,
    ) -> Option<Self> {
        let with_retries =
            |one: Nanos| one.times(1 + u64::from(retries_left)).min(PATIENCE_WITH_RETRIES).max(one);
        let patience = timeout.map_or(PATIENCE, with_retries);
        let place =
            breaker.with_machine(now, |machine| machine.hold(priority, patience, deadline, now))?;
        Some(Self { breaker: breaker.clone(), place: Some(place) })
    }

    pub(crate) fn poll(&mut self, waker: &Waker, now: Time) -> Turn<BreakerPermit> {
        let (waker, Some(place)) = (waker.clone(), self.place.take()) else { return Turn::Refused };
        match self.breaker.with_machine(now, |machine| machine.line.poll(place, waker, now)) {
            Turn::Served(ticket) => {
                Turn::Served(BreakerPermit { breaker: self.breaker.clone(), ticket: Some(ticket) })
            }
            Turn::Wait(alarm) => {
                self.place = Some(place);
                Turn::Wait(alarm)
            }
            Turn::Refused => Turn::Refused,
        }
    }

    /// Why it was refused.
    pub(crate) fn refusal(&self, now: Time) -> Refusal {
        if self.breaker.is_limited(now) { Refusal::Limited } else { Refusal::Breaker }
    }
}

impl Drop for BreakerWaiter {
    fn drop(&mut self) {
        let (Some(place), now) = (self.place, Time::now()) else { return };
        self.breaker.with_machine(now, |machine| {
            machine.line.leave(place).and_then(|unused| machine.settle(unused, None, None, now))
        });
    }
}
