//! A named bulkhead.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::slots::{Slot, Slots, State};
use super::stall::Stall;
use super::{BulkheadConfig, BulkheadSnapshot};
use crate::base::check::Check;
use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::mechanism::line::Turn;
use crate::mechanism::{Configurable, Deferred, Kind};
use crate::registry::{Named, Registry};

#[derive(Debug)]
pub(crate) struct Bulkhead {
    pub(crate) name: Name,
    pub(super) slots: Slots,
    pub(super) stall: Stall,
    refused: AtomicU64,
}

impl Named for Bulkhead {
    fn named(name: Name, _: &Registry) -> Self {
        Self {
            slots: Slots::new(name.clone()),
            name,
            stall: Stall::default(),
            refused: AtomicU64::new(0),
        }
    }
}

impl Bulkhead {
    /// `None` if it is full, and so is its line.
    #[inline]
    pub(super) fn enter(&self, may_queue: bool) -> Option<Slot> {
        if self.slots.take() {
            Some(Slot::Taken)
        } else {
            self.slots.take_or_join(may_queue, Time::now())
        }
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
    pub(super) fn adapts(&self) -> bool {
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
            Slot::Released => {}
        }
    }

    pub(super) fn refuse(&self) {
        self.refused.fetch_add(1, Relaxed);
    }

    pub(super) fn status(&self, now: Time) -> BulkheadSnapshot {
        self.slots.update(now, |State { sizing, line }| BulkheadSnapshot {
            name: self.name.as_str().to_owned(),
            available: sizing.slots().saturating_sub(self.slots.taken()),
            max_concurrent: sizing.ceiling(),
            max_latency: sizing.max_latency().map(Nanos::duration),
            limit: sizing.limit(),
            waiting: line.len() as u32,
            max_waiting: sizing.config.max_waiting,
            refused: self.refused.load(Relaxed),
        })
    }
}

impl Configurable for Bulkhead {
    const KIND: Kind = Kind { noun: "bulkhead", section: "bulkheads" };
    type Config = BulkheadConfig;

    fn check(config: &BulkheadConfig) -> Check {
        config.check()
    }

    /// Attempts that are running or queued keep their place.
    fn configure(&self, config: &BulkheadConfig, _: &Registry, now: Time) -> Option<Deferred> {
        self.slots.update(now, |state| state.sizing.configure(config));
        None
    }
}
