//! The breaker as a gate.

use std::cell::LazyCell;

use super::Breaker;
use super::machine::{Ticket, TicketKind};
use crate::base::shared::Ref;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::transient::Outcome;
use crate::mechanism::gate::{Admission, Ending, Gate, Timing};
use crate::outcome::error::Refusal;
use crate::outcome::event::BreakerState;

impl Gate for Breaker {
    const REFUSAL: Refusal = Refusal::Breaker;
    const RENEWED_AT_CHECKPOINTS: bool = true;
    type Pass = Ticket;

    #[inline(always)]
    fn admit(
        this: &Ref<Self>,
        clock: &mut Clock,
        is_nested: impl FnOnce() -> bool,
    ) -> Admission<Ticket> {
        match this.circuit.admit_if_closed() {
            Some(ticket) if ticket.kind == TicketKind::Classic => Admission::Pass(ticket),
            Some(ticket) => Admission::Pass(this.circuit.sample(ticket, clock.now())),
            None if this.shut_until(clock.now()).is_some() => Admission::Refuse(Self::REFUSAL),
            None if is_nested() => Admission::Nested,
            None => match this.admit_in_trouble(clock.now()) {
                Ok(ticket) => Admission::Pass(ticket),
                Err(BreakerState::Limited) => Admission::Refuse(Refusal::Limited),
                Err(_) => Admission::Refuse(Self::REFUSAL),
            },
        }
    }

    #[inline(always)]
    fn settle(&self, ticket: Ticket, ending: Ending, timing: impl FnOnce() -> Timing) {
        let timing = LazyCell::new(timing);
        let outcome = match ending.allowance {
            Some(had) => self.circuit.usual.judge(ending, had, timing.took, Time::now()),
            None => ending.outcome,
        };
        let transitions = if ticket.kind == TicketKind::Classic {
            let took = self.circuit.counts_slow_calls().then(|| timing.took);
            self.circuit.settle(ticket, outcome, took, Time::now)
        } else {
            self.circuit.settle_adaptive(ticket, outcome, || Some(*timing), Time::now)
        };
        if !matches!(transitions, [None, None]) {
            self.announce(transitions);
        }
    }

    fn checkpoint(&self, ticket: Ticket) {
        self.announce(match ticket.kind {
            TicketKind::Classic => self.circuit.settle(ticket, Outcome::Success, None, Time::now),
            _ => self.circuit.settle_adaptive(ticket, Outcome::Success, || None, Time::now),
        });
    }

    /// A long-running body must not keep one of a few permits.
    fn pass_after_checkpoint(&self) -> Option<Ticket> {
        self.circuit.untimed_ticket()
    }

    fn is_calm(&self) -> bool {
        self.circuit.admit_if_closed().is_some()
    }

    fn bars_retry(&self, is_first: bool) -> bool {
        self.circuit.bars_retry(is_first)
    }

    /// A call nested in a probe is part of that probe, and needs no permit beside its caller's.
    #[inline]
    fn shares(ticket: &Ticket) -> bool {
        ticket.probe != 0 || ticket.kind == TicketKind::Permit
    }

    #[inline]
    fn shut_until(&self, now: Time) -> Option<Time> {
        self.circuit.open_until(now)
    }

    /// A dropped attempt counts as hung by how much of a limit it had used.
    #[inline]
    fn needs_time(&self, is_limited: impl FnOnce() -> bool) -> bool {
        self.circuit.counts_slow_calls() || self.circuit.is_adaptive() || is_limited()
    }

    fn conflict_with(&self, limit: Nanos) -> Option<String> {
        let (slower_than, _) = self.config()?.slow_calls?;
        (limit <= slower_than).then(|| {
            format!(
                "attempts time out after {limit:?}, before breaker {:?} counts them as slow at {slower_than:?}; \
                 lower `slow_calls`",
                self.name
            )
        })
    }
}

impl Breaker {
    pub(super) fn is_limited(&self, now: Time) -> bool {
        self.with_machine(now, |machine| machine.state == BreakerState::Limited)
    }

    #[cold]
    fn admit_in_trouble(&self, now: Time) -> Result<Ticket, BreakerState> {
        let (ticket, transitions) = self.circuit.admit(now);
        self.announce(transitions);
        ticket
    }
}
