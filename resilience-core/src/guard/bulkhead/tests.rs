//! The real slots and their line, compiled a second time on loom's primitives.

#![allow(clippy::duplicate_mod, dead_code)]

#[path = "slots.rs"]
mod slots;

use std::sync::Arc;
use std::task::Waker;

use self::slots::{Entrant, Slot, Slots};
use super::BulkheadConfig;
use crate::base::name::Name;
use crate::base::time::Time;
use crate::guard::line::{Place, Turn};
use crate::test_support::{check, loom_sync as sync, race};

const NOW: Time = Time(0);

/// Its one slot is taken.
fn full() -> Arc<Slots> {
    let slots = Slots::new(Name::new("db"));
    slots.update(NOW, |state| {
        state.sizing.configure(&BulkheadConfig::new().max_concurrent(1).max_waiting(5))
    });
    assert!(slots.take());
    Arc::new(slots)
}

fn enter(slots: &Slots) -> Option<Place> {
    let slot = if slots.take() {
        Slot::Taken
    } else {
        let entrant =
            Entrant { priority: crate::context::Priority::Normal, may_queue: true, timeout: None };
        slots.take_or_join(entrant, 0, NOW).unwrap()
    };
    if let Slot::Queued(place) = slot { Some(place) } else { None }
}

fn is_served(slots: &Slots, place: Place) -> bool {
    slots.update(NOW, |state| state.line.poll(place, Waker::noop().clone(), NOW))
        == Turn::Served(())
}

#[test]
fn a_freed_slot_goes_to_exactly_one_of_those_who_race_for_it() {
    check(|| {
        let slots = full();
        let places = race(&slots, 3, |slots, thread| match thread {
            0 => {
                slots.free(|| NOW);
                None
            }
            _ => enter(slots),
        });
        // Before anyone polls, so it was handed over and not left to be found.
        assert_eq!(slots.taken(), 1);
        assert_eq!(
            places.into_iter().flatten().filter(|place| !is_served(&slots, *place)).count(),
            1
        );
    });
}

#[test]
fn a_waiter_that_leaves_as_its_turn_comes_passes_the_slot_on() {
    check(|| {
        let slots = full();
        let [first, second] = [(); 2].map(|()| enter(&slots).unwrap());
        race(
            &slots,
            2,
            move |slots, thread| {
                if thread == 0 { slots.free(|| NOW) } else { slots.leave(first, NOW) }
            },
        );
        assert_eq!((slots.taken(), is_served(&slots, second)), (1, true));
    });
}
