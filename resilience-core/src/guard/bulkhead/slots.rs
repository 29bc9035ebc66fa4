//! Counts a bulkhead's slots, with no lock while there is one free and nobody waits.

use crate::context::Priority;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::sync::{AtomicU64, Mutex, lock};
use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::guard::bulkhead::sizing::Sizing;
use crate::guard::line::{Line, MAX_WAITING, Order, Place};

/// Set in `taken` while anyone waits, or is about to. Whoever frees a slot then takes the lock.
const WAITERS: u64 = 1 << 63;
/// The longest that a normal attempt is held for a slot that a background one has, if its `timeout` is no shorter.
const WAIT_FOR_BACKGROUND: Nanos = Nanos::from_millis(5_000);

#[derive(Debug)]
pub(crate) enum Slot {
    /// In the queue of `max_waiting`, where its timeout runs.
    Queued(Place),
    /// Waiting to see whether a new limit was a mistake. It is no attempt yet.
    Held(Place),
    Taken,
    TakenInBackground,
    /// It would be queued, but for `observe`.
    Over,
    Released,
}

/// An attempt or a request that wants a slot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entrant {
    pub(super) priority: Priority,
    /// Whether `max_waiting` applies.
    pub(super) may_queue: bool,
    pub(super) timeout: Option<Nanos>,
}

#[derive(Debug, Default)]
pub(super) struct SlotState {
    pub(super) sizing: Sizing,
    pub(super) line: Line<()>,
}

impl SlotState {
    /// For an attempt that found no slot. Up to `max_waiting` may stay for as long as they like.
    /// `in_background` is how many of the slots such attempts have. A normal one waits for one of those, rather
    /// than be refused for their sake.
    fn join(&mut self, entrant: Entrant, in_background: u32, now: Time) -> Option<Slot> {
        self.sizing.limiter.note_need(now);
        let Entrant { priority, may_queue, timeout } = entrant;
        let max_waiting = if may_queue { self.sizing.config.queue_length() } else { 0 };
        let queued =
            self.line.join(priority, Time::NEVER, max_waiting as usize, now).map(Slot::Queued);
        let is_owed_a_slot =
            priority == Priority::Normal && !self.line.has_normal(in_background as usize);
        let patience = self.sizing.patience(now);
        let owed = WAIT_FOR_BACKGROUND.min(timeout.unwrap_or(Nanos::MAX));
        let held_until = now + if is_owed_a_slot { patience.max(owed) } else { patience };
        let slot = queued
            .or_else(|| self.line.join(priority, held_until, MAX_WAITING, now).map(Slot::Held));
        if slot.is_none() {
            self.sizing.note_refusal(now);
        }
        slot
    }

    /// One that was held has waited in vain, and so would the others.
    pub(super) fn give_up_holding(&mut self, now: Time) {
        // Each of those that this dismisses comes here in turn.
        if self.sizing.patience(now) > Nanos::ZERO {
            self.line.dismiss();
        }
        self.sizing.note_refusal(now);
    }
}

#[derive(Debug)]
pub(super) struct Slots {
    name: Name,
    taken: AtomicU64,
    /// Copies of what the sizing says. `max_latency` is in nanoseconds, or 0.
    limit: AtomicU64,
    max_latency: AtomicU64,
    state: Mutex<SlotState>,
}

impl Slots {
    pub(super) fn new(name: Name) -> Self {
        let state = SlotState::default();
        let (limit, zero) = (AtomicU64::new(state.sizing.slots().into()), || AtomicU64::new(0));
        Self { name, taken: zero(), limit, max_latency: zero(), state: Mutex::new(state) }
    }

    pub(super) fn taken(&self) -> u32 {
        (self.taken.load(Acquire) & !WAITERS) as u32
    }

    pub(super) fn limit(&self) -> u64 {
        self.limit.load(Acquire)
    }

    #[inline]
    pub(super) fn max_latency(&self) -> Option<Nanos> {
        Some(Nanos::new(self.max_latency.load(Acquire))).filter(|latency| *latency > Nanos::ZERO)
    }

    pub(super) fn has_room(&self) -> bool {
        self.taken.load(Acquire) < self.limit()
    }

    /// Takes a slot, if one is free and nobody waits.
    #[inline]
    pub(super) fn take(&self) -> bool {
        self.take_unless(WAITERS)
    }

    #[inline]
    fn take_unless(&self, flags: u64) -> bool {
        let take = |taken: u64| (taken & (!WAITERS | flags) < self.limit()).then_some(taken + 1);
        self.taken.fetch_update(AcqRel, Acquire, take).is_ok()
    }

    /// The time is read only if it is needed.
    #[inline]
    pub(super) fn free(&self, now: impl FnOnce() -> Time) {
        if self.taken.fetch_sub(1, AcqRel) & WAITERS != 0 {
            self.update(now(), |_| {});
        }
    }

    /// A slot, or else a place in line.
    pub(super) fn take_or_join(
        &self,
        entrant: Entrant,
        in_background: u32,
        now: Time,
    ) -> Option<Slot> {
        self.update(now, |state| {
            if state.line.is_empty() && self.take_unless(0) {
                return Some(Slot::Taken);
            }
            state.join(entrant, in_background, now)
        })
    }

    pub(super) fn leave(&self, place: Place, now: Time) {
        let unused = self.update(now, |state| {
            // Callers who leave have been held in vain too.
            let stood = state.line.has_stood_for(now);
            if !state.line.is_patient() && state.sizing.max_latency().is_some_and(|it| stood >= it)
            {
                state.give_up_holding(now);
            }
            state.line.leave(place)
        });
        if unused.is_some() {
            self.free(|| now);
        }
    }

    /// Runs `edit` under the lock, and hands the free slots to the line before and after.
    #[inline(never)]
    pub(super) fn update<R>(&self, now: Time, edit: impl FnOnce(&mut SlotState) -> R) -> R {
        let mut state = lock(&self.state);
        state.sizing.limiter.advance(now);
        self.serve(&mut state, now);
        let result = edit(&mut state);
        self.serve(&mut state, now);
        let (wakeups, change) = (state.line.wakeups(), state.sizing.limiter.take_change());
        drop(state);
        drop(wakeups);
        change.inspect(|change| change.log("bulkhead", &self.name));
        result
    }

    fn serve(&self, SlotState { sizing, line }: &mut SlotState, now: Time) {
        self.limit.store(sizing.slots().into(), Release);
        self.max_latency.store(sizing.max_latency().map_or(0, Nanos::nanos), Release);
        if !line.is_empty() {
            // From here on, a slot that is freed is either seen below or brings its holder here.
            self.taken.fetch_or(WAITERS, AcqRel);
            let has_queue = line.is_patient() || sizing.limit().is_none();
            let order = if has_queue { Order::Oldest } else { Order::Newest };
            line.serve(order, now, || self.take_unless(0).then_some(()));
            line.expect(sizing.limiter.lifts_at());
        }
        if line.is_empty() {
            self.taken.fetch_and(!WAITERS, AcqRel);
        }
    }
}
