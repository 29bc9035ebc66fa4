//! A named bulkhead.

use crate::guard::entry::Kind;
use crate::guard::observer::Observer;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::BulkheadConfig;
use super::slots::{Slot, Slots};
use super::stall::Stall;
use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::guard::line::Turn;

#[derive(Debug)]
pub(crate) struct Bulkhead {
    pub(crate) name: Name,
    pub(super) slots: Slots,
    pub(super) stall: Stall,
    pub(super) refused: AtomicU64,
    pub(crate) observer: Observer,
    /// Attempts that would be in the queue, but for `observe`.
    over: AtomicU32,
}

impl Bulkhead {
    pub(crate) fn new(name: Name) -> Self {
        Self {
            slots: Slots::new(name.clone()),
            name,
            stall: Stall::default(),
            refused: AtomicU64::new(0),
            observer: Observer::default(),
            over: AtomicU32::new(0),
        }
    }

    /// Attempts that are running or queued keep their place.
    pub(crate) fn configure(&self, config: &BulkheadConfig, now: Time) {
        self.observer.set(config.observe);
        self.slots.update(now, |state| state.sizing.configure(config));
    }

    /// Whether it has room for an attempt that is not needed.
    pub(crate) fn is_calm(&self) -> bool {
        self.slots.has_room() || self.observer.is_on()
    }

    /// `None` if it is full, and so is its line.
    #[inline]
    pub(super) fn enter(&self, may_queue: bool) -> Option<Slot> {
        if self.slots.take() {
            Some(Slot::Taken)
        } else if self.observer.is_on() {
            Some(self.go_over(may_queue))
        } else {
            self.slots.take_or_join(may_queue, Time::now())
        }
    }

    #[cold]
    fn go_over(&self, may_queue: bool) -> Slot {
        let queue = self.slots.update(Time::now(), |state| state.sizing.config.queue_length());
        if self.over.fetch_add(1, Relaxed) >= if may_queue { queue } else { 0 } {
            // One that is refused would have left at once.
            self.over.fetch_sub(1, Relaxed);
            self.observer.count(Kind::Bulkhead, &self.name);
            return Slot::Released;
        }
        Slot::Over
    }

    pub(super) fn poll(&self, slot: &mut Slot, waker: &Waker, now: Time) -> Turn<()> {
        let (Slot::Queued(place) | Slot::Held(place)) = *slot else { return Turn::Served(()) };
        let waker = waker.clone();
        let turn = self.slots.update(now, |state| {
            let turn = state.line.poll(place, waker, now);
            if turn == Turn::Refused {
                state.give_up_holding(now);
            }
            turn
        });
        match turn {
            Turn::Served(()) => *slot = Slot::Taken,
            Turn::Refused => *slot = Slot::Released,
            Turn::Wait(_) => {}
        }
        turn
    }

    pub(crate) fn max_latency(&self) -> Option<Nanos> {
        self.slots.max_latency()
    }

    /// Whether it has a `max_latency`.
    #[inline]
    pub(crate) fn adapts(&self) -> bool {
        self.slots.max_latency().is_some()
    }

    /// Learns from an attempt that has left.
    pub(super) fn observe(&self, succeeded: bool, took: Nanos) {
        let now = Time::now();
        self.slots
            .update(now, |state| state.sizing.observe(succeeded, took, self.slots.taken(), now));
    }

    #[inline]
    pub(super) fn leave(&self, slot: &mut Slot) {
        match std::mem::replace(slot, Slot::Released) {
            Slot::Taken => self.slots.free(Time::now),
            Slot::Queued(place) | Slot::Held(place) => self.slots.leave(place, Time::now()),
            Slot::Over => _ = self.over.fetch_sub(1, Relaxed),
            Slot::Released => {}
        }
    }
}
