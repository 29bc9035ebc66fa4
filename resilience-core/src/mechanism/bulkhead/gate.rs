//! The bulkhead as a gate.

use std::cell::LazyCell;
use std::task::Waker;

use super::Bulkhead;
use super::slots::Slot;
use crate::base::shared::Ref;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::transient::Outcome;
use crate::mechanism::gate::{Admission, Ending, Gate, Timing};
use crate::mechanism::line::Turn;
use crate::outcome::error::Refusal;

impl Gate for Bulkhead {
    const REFUSAL: Refusal = Refusal::Bulkhead;
    const RENEWED_AT_CHECKPOINTS: bool = false;
    type Pass = Slot;

    fn admit(this: &Ref<Self>, _: &mut Clock, is_nested: impl FnOnce() -> bool) -> Admission<Slot> {
        if is_nested() {
            return Admission::Nested;
        }
        match this.enter(true) {
            Some(slot @ (Slot::Queued(_) | Slot::Held(_))) => Admission::Wait(slot),
            Some(slot) => Admission::Pass(slot),
            None => Admission::Refuse(Self::REFUSAL),
        }
    }

    fn release(&self, slot: &mut Slot) {
        self.leave(slot);
    }

    fn settle(&self, mut slot: Slot, ending: Ending, timing: impl FnOnce() -> Timing) {
        self.leave(&mut slot);
        let timing = LazyCell::new(timing);
        let succeeded = ending.outcome == Outcome::Success && !ending.unanswered;
        if ending.unanswered {
            self.stall.note_silence(timing.took);
        } else if succeeded {
            self.stall.note_answer();
        }
        if self.adapts() && (ending.unanswered || ending.outcome != Outcome::Ignore) {
            self.observe(succeeded, timing.took);
        }
    }

    fn is_worth_starting(&self, waited: Nanos, left: Nanos) -> bool {
        !self.stall.dooms(self.slots.limit(), waited, left)
    }

    fn is_calm(&self) -> bool {
        self.slots.has_room()
    }

    fn needs_time(&self, is_limited: impl FnOnce() -> bool) -> bool {
        self.adapts() || is_limited()
    }

    /// A nested call that waited for a slot of its own could wait for its caller's.
    fn shares(_: &Slot) -> bool {
        true
    }

    fn poll_turn(&self, slot: &mut Slot, waker: &Waker, now: Time) -> Turn<()> {
        self.poll(slot, waker, now)
    }

    fn count_refusal(&self) {
        self.refuse();
        #[cfg(feature = "metrics")]
        super::report::REFUSED.add(("bulkhead", &self.name), 1);
    }
}
