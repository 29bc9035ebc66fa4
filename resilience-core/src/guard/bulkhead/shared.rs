//! A named bulkhead.

use crate::base::shared::Ref;
use crate::context::Priority;
use crate::guard::entry::Kind;
use crate::guard::family::{DEFAULT_MAX_KEYS, Family};
use crate::guard::observer::Observer;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::BulkheadConfig;
use super::slots::{Entrant, Slot, Slots};
use super::stall::Stall;
use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::guard::line::Turn;

/// Of a name and all its keys together.
#[derive(Debug, Default)]
pub(crate) struct Refusals {
    pub(super) refused: AtomicU64,
    pub(crate) observer: Observer,
}

#[derive(Debug)]
pub(crate) struct Bulkhead {
    pub(crate) name: Name,
    pub(super) key: Option<Name>,
    pub(super) slots: Slots,
    pub(super) stall: Stall,
    pub(crate) counts: Arc<Refusals>,
    /// Attempts that would be in the queue, but for `observe`.
    over: AtomicU32,
    /// The slots that background attempts have.
    in_background: AtomicU32,
    pub(super) keys: Family<Self, BulkheadConfig>,
}

impl Bulkhead {
    pub(crate) fn new(name: Name) -> Self {
        Self { keys: Family::new(BulkheadConfig::new()), ..Self::keyless(name, Arc::default()) }
    }

    fn keyless(name: Name, counts: Arc<Refusals>) -> Self {
        let (slots, stall) = (Slots::new(name.clone()), Stall::default());
        Self {
            name,
            key: None,
            slots,
            stall,
            counts,
            over: 0.into(),
            in_background: 0.into(),
            keys: Family::NONE,
        }
    }

    /// The bulkhead of one `per` value. One that is dropped has no attempt, so nothing is lost with it.
    pub(crate) fn for_key(&self, key: &str) -> Option<Ref<Self>> {
        let make = |key, config: &BulkheadConfig| {
            let member = Self {
                key: Some(key),
                ..Self::keyless(self.name.clone(), Arc::clone(&self.counts))
            };
            member.slots.update(Time::now(), |state| state.sizing.configure(config));
            member
        };
        self.keys.member(key, |_| DEFAULT_MAX_KEYS, make)
    }

    /// An address that a name and all its keys have in common.
    pub(super) fn family(&self) -> usize {
        Arc::as_ptr(&self.counts).addr()
    }

    /// Attempts that are running or queued keep their place.
    pub(crate) fn configure(&self, config: &BulkheadConfig, now: Time) {
        self.counts.observer.set(config.observe);
        // Outside the family's lock, since a new size wakes waiters.
        let keys = self.keys.members(|terms| *terms = config.clone());
        for one in keys.iter().map(|key| &**key).chain([self]) {
            one.slots.update(now, |state| state.sizing.configure(config));
        }
    }

    /// Whether it has room for an attempt that is not needed.
    pub(crate) fn is_calm(&self) -> bool {
        self.slots.has_room() || self.counts.observer.is_on()
    }

    /// `None` if it is full, and so is its line.
    #[inline]
    pub(super) fn enter(&self, entrant: Entrant) -> Option<Slot> {
        let Entrant { priority, may_queue, .. } = entrant;
        if self.slots.take() {
            Some(self.taken_by(priority))
        } else if self.counts.observer.is_on() {
            Some(self.go_over(may_queue))
        } else {
            match self.slots.take_or_join(entrant, self.in_background.load(Relaxed), Time::now())? {
                Slot::Taken => Some(self.taken_by(priority)),
                place => Some(place),
            }
        }
    }

    #[inline]
    fn taken_by(&self, priority: Priority) -> Slot {
        if priority == Priority::Normal {
            return Slot::Taken;
        }
        self.in_background.fetch_add(1, Relaxed);
        Slot::TakenInBackground
    }

    #[cold]
    fn go_over(&self, may_queue: bool) -> Slot {
        let queue = self.slots.update(Time::now(), |state| state.sizing.config.queue_length());
        if self.over.fetch_add(1, Relaxed) >= if may_queue { queue } else { 0 } {
            // One that is refused would have left at once.
            self.over.fetch_sub(1, Relaxed);
            self.counts.observer.count(Kind::Bulkhead, &self.name);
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
            Turn::Served(()) => *slot = self.taken_by(place.0),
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
            Slot::TakenInBackground => {
                self.in_background.fetch_sub(1, Relaxed);
                self.slots.free(Time::now);
            }
            Slot::Over => _ = self.over.fetch_sub(1, Relaxed),
            Slot::Released => {}
        }
    }
}
