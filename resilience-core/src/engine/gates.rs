//! The gates that an attempt passes, in order, and the passes that it holds.

use std::task::Waker;

use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::time::{Clock, Nanos, Time};
use crate::context::{self, GATES, SharedPasses};
use crate::mechanism::Observable;
use crate::mechanism::breaker::{Breaker, Ticket};
use crate::mechanism::bulkhead::{Bulkhead, Slot};
use crate::mechanism::gate::{Admission, Ending, Gate, Timing};
use crate::mechanism::line::Turn;
use crate::options::set::{Options, Resolved};
use crate::outcome::error::Refusal;

type Gates = Options<Resolved>;

/// Gives each operation on a gate a twin that goes through all that the options have.
macro_rules! in_order {
    ($($gate:ident: $type:ident),+) => {
        #[derive(Default)]
        pub(super) struct Passes {
            $($gate: Option<<$type as Gate>::Pass>,)+
            /// For each gate, whether nested calls go in on this attempt's pass.
            shared: [bool; GATES],
        }

        impl Passes {
            /// Says whether the attempt must wait its turn. After a refusal, settle what it got.
            #[inline(always)]
            pub(super) fn admit(&mut self, gates: &Gates, clock: &mut Clock) -> Result<bool, Refusal> {
                let ([$($gate),+], mut waits) = (&mut self.shared, false);
                $(if let Some(gate) = gates.$gate.get().filter(|_| self.$gate.is_none()) {
                    waits |= admit(gate, &mut self.$gate, $gate, clock)?;
                })+
                Ok(waits)
            }

            #[inline]
            pub(super) fn shared(&self, gates: &Gates) -> SharedPasses {
                let [$($gate),+] = self.shared;
                if self.shared == [false; GATES] {
                    return SharedPasses::default();
                }
                [$(gates.$gate.get().filter(|_| $gate).map_or(0, Ref::address)),+]
            }

            /// While it must wait, gives the time to ask again if it is not woken before.
            pub(super) fn poll_turn(&mut self, gates: &Gates, waker: &Waker, now: Time) -> Result<Option<Time>, Refusal> {
                $(if let (Some(pass), Some(gate)) = (&mut self.$gate, gates.$gate.get()) {
                    match gate.poll_turn(pass, waker, now) {
                        Turn::Served(()) => {}
                        Turn::Wait(alarm) => return Ok(Some(alarm)),
                        Turn::Refused => return Err($type::REFUSAL),
                    }
                })+
                Ok(None)
            }

            #[inline]
            pub(super) fn release(&mut self, gates: &Gates) {
                self.shared = [false; GATES];
                $(if let (Some(pass), Some(gate)) = (&mut self.$gate, gates.$gate.get()) {
                    gate.release(pass);
                })+
            }

            #[inline(always)]
            pub(super) fn settle(&mut self, gates: &Gates, ending: Ending, timing: impl Fn() -> Timing) {
                self.shared = [false; GATES];
                $(if let Some(gate) = gates.$gate.get() {
                    if let Some(pass) = self.$gate.take() {
                        gate.settle(pass, ending, &timing);
                    }
                })+
            }

            /// A running body goes on either way; a new pass only lets its next outcome count.
            pub(super) fn checkpoint(&mut self, gates: &Gates, running: bool) {
                let [$($gate),+] = &mut self.shared;
                $(if let Some(gate) = gates.$gate.get().filter(|_| $type::RENEWED_AT_CHECKPOINTS) {
                    *$gate = false;
                    if let Some(pass) = self.$gate.take() {
                        gate.checkpoint(pass);
                    }
                    self.$gate = running.then(|| gate.pass_after_checkpoint()).flatten();
                    if running && self.$gate.is_none() {
                        let _ = admit(gate, &mut self.$gate, $gate, &mut Clock::default());
                    }
                })+
            }
        }

        /// The first gate that is sure to refuse now, and the time when that ends.
        pub(super) fn shut(gates: &Gates, now: Time) -> Option<(Refusal, Time)> {
            None$(.or_else(|| Some(($type::REFUSAL, gates.$gate.get()?.shut_until(now)?))))+
        }

        /// The first gate that allows no retry now, and how long it is sure to refuse one.
        pub(super) fn bar_retries(gates: &Gates, is_first: bool, now: Time) -> Option<(Refusal, Nanos)> {
            shut(gates, now).map(|(refusal, until)| (refusal, until - now))
                $(.or_else(|| gates.$gate.get()?.bars_retry(is_first).then_some(($type::REFUSAL, Nanos::ZERO))))+
        }

        pub(super) fn are_calm(gates: &Gates) -> bool {
            $(gates.$gate.get().is_none_or(|gate| gate.is_calm()))&&+
        }

        /// The first gate that turns an attempt away as it leaves a queue.
        pub(super) fn turn_away(gates: &Gates, now: Time, waited: Nanos, left: Nanos) -> Option<Refusal> {
            $(if let Some(gate) = gates.$gate.get() {
                if gate.shut_until(now).is_some() || !gate.is_worth_starting(waited, left) {
                    return Some($type::REFUSAL);
                }
            })+
            None
        }

        #[inline]
        pub(super) fn need_time(gates: &Gates, is_limited: impl Fn() -> bool) -> bool {
            $(gates.$gate.get().is_some_and(|gate| gate.needs_time(&is_limited)))||+
        }

        /// Tells the gate that its refusal stands.
        #[inline]
        pub(super) fn count_refusal(gates: &Gates, refusal: Refusal) {
            $(if let Some(gate) = gates.$gate.get().filter(|_| refusal.gate() == $type::REFUSAL) {
                gate.count_refusal();
            })+
        }

        #[inline]
        pub(super) fn name(gates: &Gates, refusal: Refusal) -> &Name {
            let name = None$(.or_else(|| {
                gates.$gate.get().filter(|_| refusal.gate() == $type::REFUSAL).map(|gate| gate.name())
            }))+;
            name.expect("only a gate that the call has can refuse it")
        }

        pub(crate) fn conflicts_with(gates: &Gates, limit: Nanos) -> impl Iterator<Item = String> {
            [$(gates.$gate.get().and_then(|gate| gate.conflict_with(limit))),+].into_iter().flatten()
        }
    };
}

impl Passes {
    /// For an attempt that the breaker's line has let in.
    pub(super) fn take_ticket(&mut self, ticket: Ticket) {
        (self.shared[0], self.breaker) = (Breaker::shares(&ticket), Some(ticket));
    }

    /// Before it is admitted, an attempt has one only if a line has let it in.
    pub(super) fn has_any(&self) -> bool {
        self.breaker.is_some() || self.bulkhead.is_some()
    }

    /// Whether the breaker has opened since it gave its ticket.
    pub(super) fn is_outdated(&self, gates: &Gates, now: Time) -> bool {
        let is_open = |breaker: &Breaker, ticket: Ticket| {
            breaker.shut_until(now).is_some() || ticket.probe == 0 && breaker.bars_retry(false)
        };
        gates
            .breaker
            .get()
            .zip(self.breaker)
            .is_some_and(|(breaker, ticket)| is_open(breaker, ticket))
    }

    pub(super) fn is_held_by_bulkhead(&self) -> bool {
        matches!(self.bulkhead, Some(Slot::Held(_)))
    }
}

// An attempt that the breaker would refuse must not take a slot, or a place in the queue.
in_order!(breaker: Breaker, bulkhead: Bulkhead);

#[inline(always)]
fn admit<G: Gate>(
    gate: &Ref<G>,
    held: &mut Option<G::Pass>,
    shared: &mut bool,
    clock: &mut Clock,
) -> Result<bool, Refusal> {
    let address = gate.address();
    let is_nested = || context::any(|frame| frame.shared.contains(&address));
    let (pass, waits) = match G::admit(gate, clock, is_nested) {
        Admission::Pass(pass) => (Some(pass), false),
        Admission::Wait(pass) => (Some(pass), true),
        Admission::Nested => (None, false),
        Admission::Refuse(refusal) => return Err(refusal),
    };
    // A pass that a checkpoint can settle early is only shared by its holder.
    if pass.as_ref().map_or(!G::RENEWED_AT_CHECKPOINTS, G::shares) {
        *shared = true;
    }
    *held = pass;
    Ok(waits)
}
