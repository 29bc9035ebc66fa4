//! What an attempt holds of a bulkhead.

use crate::context::Priority;
use std::cell::LazyCell;
use std::task::Waker;

use super::shared::Bulkhead;
use super::slots::{Entrant, Slot};
use crate::base::shared::Ref;
use crate::base::time::{Nanos, Time};
use crate::classify::verdict::Outcome;
use crate::context;
use crate::guard::ending::{Ending, Timing};
use crate::guard::line::Turn;
use crate::report::error::Refusal;

pub(crate) struct BulkheadPermit {
    bulkhead: Ref<Bulkhead>,
    /// `None` for a call that runs in its caller's slot, since it could wait for that one for ever.
    slot: Option<Slot>,
}

impl BulkheadPermit {
    /// A slot, or a place in line for one.
    pub(crate) fn ask(
        bulkhead: &Ref<Bulkhead>,
        priority: Priority,
        timeout: Option<Nanos>,
    ) -> Result<Self, Refusal> {
        let slot = if context::is_lent(bulkhead.family()) {
            None
        } else {
            Some(
                bulkhead
                    .enter(Entrant { priority, may_queue: true, timeout })
                    .ok_or(Refusal::Bulkhead)?,
            )
        };
        Ok(Self { bulkhead: bulkhead.clone(), slot })
    }

    /// By this, nested calls know to go in on this permit, whatever their `per` value.
    pub(crate) fn lent(&self) -> usize {
        self.bulkhead.family()
    }

    /// It is in the queue of `max_waiting`.
    pub(crate) fn is_queued(&self) -> bool {
        matches!(self.slot, Some(Slot::Queued(_)))
    }

    /// It waits to see whether a new limit was a mistake.
    pub(crate) fn is_held(&self) -> bool {
        matches!(self.slot, Some(Slot::Held(_)))
    }

    pub(crate) fn poll(&mut self, waker: &Waker, now: Time) -> Turn<()> {
        self.slot.as_mut().map_or(Turn::Served(()), |slot| self.bulkhead.poll(slot, waker, now))
    }

    /// Whether an attempt whose turn has come, after `waited`, should run in the time `left`.
    pub(crate) fn is_worth_starting(&self, waited: Nanos, left: Nanos) -> bool {
        !self.bulkhead.stall.dooms(self.bulkhead.slots.limit(), waited, left)
    }

    /// The attempt is over. Hooks run before it is settled, so this frees what others wait for.
    pub(crate) fn release(&mut self) {
        if let Some(slot) = &mut self.slot {
            self.bulkhead.leave(slot);
        }
    }

    pub(crate) fn settle(self, ending: Ending, timing: impl FnOnce() -> Timing) {
        let Self { bulkhead, slot: Some(mut slot) } = self else { return };
        bulkhead.leave(&mut slot);
        let timing = LazyCell::new(timing);
        let succeeded = ending.outcome == Outcome::Success && !ending.unanswered;
        if ending.unanswered {
            bulkhead.stall.note_silence(timing.took);
        } else if succeeded {
            bulkhead.stall.note_answer();
        }
        if bulkhead.adapts() && (ending.unanswered || ending.outcome != Outcome::Ignore) {
            bulkhead.observe(succeeded, timing.took);
        }
    }
}
