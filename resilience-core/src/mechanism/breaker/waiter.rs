//! An attempt that waits in a breaker's line.

use std::task::Waker;

use super::Breaker;
use super::machine::{Machine, Ticket};
use crate::base::shared::Ref;
use crate::base::time::{Nanos, Time};
use crate::mechanism::line::{Place, Turn};
use crate::outcome::error::Refusal;
use crate::outcome::event::BreakerState;

/// How long an attempt with no `timeout` waits.
const PATIENCE: Nanos = Nanos::from_millis(1_000);
/// One with a shorter `timeout` waits up to this long, if its retries could have taken that.
const PATIENCE_WITH_RETRIES: Nanos = Nanos::from_millis(2_000);

/// Dropping it gives up its place, and any ticket that it has not collected.
pub(crate) struct Waiter {
    breaker: Ref<Breaker>,
    place: Option<Place>,
}

impl Waiter {
    /// For an attempt that was not admitted, and must end by `deadline`. `None` if waiting is no use.
    pub(crate) fn join(
        breaker: &Ref<Breaker>,
        timeout: Option<Nanos>,
        retries_left: u32,
        deadline: Time,
        now: Time,
    ) -> Option<Self> {
        let with_retries =
            |one: Nanos| one.times(1 + u64::from(retries_left)).min(PATIENCE_WITH_RETRIES).max(one);
        let patience = timeout.map_or(PATIENCE, with_retries);
        let place = breaker.with_machine(now, |machine| machine.hold(patience, deadline, now))?;
        Some(Self { breaker: breaker.clone(), place: Some(place) })
    }

    /// The ticket, or else the time to ask again if it is not woken before.
    pub(crate) fn poll(
        &mut self,
        waker: &Waker,
        now: Time,
    ) -> Result<Result<Ticket, Time>, Refusal> {
        let (waker, place) = (waker.clone(), self.place.take().ok_or(Refusal::Breaker)?);
        self.breaker.with_machine(now, |machine| match machine.line.poll(place, waker, now) {
            Turn::Served(ticket) => Ok(Ok(ticket)),
            Turn::Wait(alarm) => {
                self.place = Some(place);
                Ok(Err(alarm))
            }
            Turn::Refused => Err(if machine.state == BreakerState::Limited {
                Refusal::Limited
            } else {
                Refusal::Breaker
            }),
        })
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let (Some(place), now) = (self.place, Time::now()) else { return };
        self.breaker.with_machine(now, |machine| {
            machine.line.leave(place).and_then(|unused| machine.settle(unused, None, None, now))
        });
    }
}

impl Breaker {
    /// Whether an attempt that it does not admit may wait. A classic or forced one just refuses.
    #[inline]
    pub(crate) fn has_a_line(&self, now: Time) -> bool {
        self.circuit.is_adaptive() && self.circuit.open_until(now).is_none()
    }

    pub(super) fn with_machine<R>(
        &self,
        now: Time,
        operation: impl FnOnce(&mut Machine) -> R,
    ) -> R {
        let (result, transitions) = self.circuit.update(now, |machine| (operation(machine), None));
        self.announce(transitions);
        result
    }
}
