//! What an attempt holds of a breaker.

use std::cell::LazyCell;

use super::shared::SharedBreaker;
use super::ticket::{Ticket, TicketKind};
use crate::base::shared::Ref;
use crate::base::time::{Clock, Time};
use crate::classify::verdict::Outcome;
use crate::context;
use crate::guard::ending::{Ending, Timing};
use crate::report::error::Refusal;

pub(crate) struct BreakerPermit {
    pub(super) breaker: Ref<SharedBreaker>,
    /// `None` for a call that goes in on its caller's, or only because of `observe`.
    pub(super) ticket: Option<Ticket>,
}

impl BreakerPermit {
    #[inline(always)]
    pub(crate) fn ask(breaker: &Ref<SharedBreaker>, clock: &mut Clock) -> Result<Self, Refusal> {
        let ticket = match breaker.circuit.admit_if_closed() {
            Some(ticket) if ticket.kind == TicketKind::Classic => Some(ticket),
            Some(ticket) => Some(breaker.circuit.sample(ticket, clock.now())),
            None if breaker.shut_until(clock.now()).is_some() => return Err(Refusal::Breaker),
            None if context::is_lent(breaker.address()) => None,
            None => breaker.admit_in_trouble(clock.now())?,
        };
        Ok(Self { breaker: breaker.clone(), ticket })
    }

    pub(crate) fn has_ticket(&self) -> bool {
        self.ticket.is_some()
    }

    pub(crate) fn is_a_probe(&self) -> bool {
        self.ticket.is_some_and(|ticket| ticket.probe != 0)
    }

    /// The breaker's address if nested calls go in on this permit, or else 0. A call nested in a
    /// probe is part of that probe, and needs no place under a limit beside its caller's.
    #[inline]
    pub(crate) fn lent(&self) -> usize {
        let is_scarce = |ticket: Ticket| ticket.probe != 0 || ticket.kind == TicketKind::Permit;
        if self.ticket.is_some_and(is_scarce) { self.breaker.address() } else { 0 }
    }

    /// Whether the attempt's start must be noted. A dropped one counts as hung by how much of a time
    /// limit it had used.
    #[inline]
    pub(crate) fn needs_time(&self, is_limited: impl FnOnce() -> bool) -> bool {
        let circuit = &self.breaker.circuit;
        circuit.is_adaptive() || circuit.counts_slow_calls() || is_limited()
    }

    /// Whether the breaker has opened since it gave this.
    pub(crate) fn is_outdated(&self, now: Time) -> bool {
        let is_ordinary = self.ticket.is_some_and(|ticket| ticket.probe == 0);
        self.breaker.shut_until(now).is_some() || is_ordinary && self.breaker.bars_retry(false)
    }

    /// Every permit comes back here, also that of an attempt that never ran or was dropped.
    #[inline(always)]
    pub(crate) fn settle(self, ending: Ending, timing: impl FnOnce() -> Timing) {
        let (Some(ticket), circuit) = (self.ticket, &self.breaker.circuit) else { return };
        let timing = LazyCell::new(timing);
        let outcome = match ending.allowance {
            Some(had) => circuit.usual.judge(ending, had, timing.took, Time::now()),
            None => ending.outcome,
        };
        let transitions = if ticket.kind == TicketKind::Classic {
            let took = circuit.counts_slow_calls().then(|| timing.took);
            circuit.settle(ticket, outcome, took, Time::now)
        } else {
            circuit.settle_adaptive(ticket, outcome, || Some(*timing), Time::now)
        };
        if !matches!(transitions, [None, None]) {
            self.breaker.announce(transitions);
        }
    }

    /// Counts an outcome whose time says nothing, since it is mostly idle. A body that is still running
    /// goes on either way, and a new ticket only lets its next outcome count.
    pub(crate) fn go_on_after(&mut self, outcome: Outcome, is_running: bool) {
        let breaker = &self.breaker;
        if let Some(ticket) = self.ticket.take() {
            breaker.announce(match ticket.kind {
                TicketKind::Classic => breaker.circuit.settle(ticket, outcome, None, Time::now),
                _ => breaker.circuit.settle_adaptive(ticket, outcome, || None, Time::now),
            });
        }
        if is_running {
            // A long-running body must not keep one of a few places under a limit.
            let ask = || Self::ask(breaker, &mut Clock::default()).ok()?.ticket;
            self.ticket = breaker.circuit.untimed_ticket().or_else(ask);
        }
    }
}
