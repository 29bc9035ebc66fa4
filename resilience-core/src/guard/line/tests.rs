//! The line against a plain list, with waiters that ask only when woken or at their alarm.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Wake;

use proptest::prelude::*;

use super::*;
use crate::test_support::seeded;

const ROOM: usize = 5;

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

struct Waiter {
    place: Place,
    until: Time,
    woken: Arc<Flag>,
    alarm: Time,
}

#[derive(Clone, Debug)]
enum Step {
    Join { patience: i64 },
    Supply(usize, Order),
    Leave(usize),
    Dismiss,
    Expect(i64),
    Wait(i64),
}

fn step() -> impl Strategy<Value = Step> {
    let order = prop_oneof![Just(Order::Oldest), Just(Order::Newest)];
    prop_oneof![
        6 => (0..20i64).prop_map(|patience| Step::Join { patience }),
        2 => (0..3usize, order).prop_map(|(count, order)| Step::Supply(count, order)),
        1 => (0..ROOM).prop_map(Step::Leave),
        1 => Just(Step::Dismiss),
        1 => (1..10i64).prop_map(Step::Expect),
        3 => (1..5i64).prop_map(Step::Wait),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_waiter_learns_its_fate_at_once_and_no_grant_is_lost(steps in prop::collection::vec(step(), 0..80)) {
        let (mut line, mut now, mut waiters) = (Line::<()>::default(), Time(0), Vec::<Waiter>::new());
        for step in steps {
            // The places that this step must serve, and those that it must refuse.
            let (mut served, mut refused, mut chance) = (Vec::new(), Vec::new(), Time::NEVER);
            let mut places: Vec<_> = waiters.iter().map(|waiter| waiter.place).collect();
            match step {
                Step::Join { patience } => {
                    let (until, woken) = (Time(now.0 + patience), Arc::new(Flag(true.into())));
                    let place = line.join(crate::context::Priority::Normal, until, ROOM, now);
                    prop_assert_eq!(place.is_some(), patience > 0 && waiters.len() < ROOM);
                    waiters.extend(place.map(|place| Waiter { place, until, woken, alarm: now }));
                }
                Step::Supply(count, order) => {
                    let mut supply = 0..count;
                    line.serve(order, now, || supply.next().map(drop));
                    prop_assert_eq!(supply.len(), count.saturating_sub(places.len()));
                    if order == Order::Newest {
                        places.reverse();
                    }
                    served.extend(places.into_iter().take(count));
                }
                Step::Leave(at) if at < waiters.len() => prop_assert_eq!(line.leave(waiters.remove(at).place), None),
                Step::Leave(_) => {}
                Step::Dismiss => {
                    line.dismiss();
                    refused.extend(places);
                }
                Step::Expect(after) => chance = Time(now.0 + after),
                Step::Wait(time) => now = Time(now.0 + time),
            }
            line.expect(chance);
            drop(line.wakeups());
            refused.extend(waiters.iter().filter(|waiter| waiter.until <= now).map(|waiter| waiter.place));
            let mut told = (Vec::new(), Vec::new());
            waiters.retain_mut(|waiter| {
                if waiter.woken.0.swap(false, Relaxed) || waiter.alarm <= now {
                    match line.poll(waiter.place, Arc::clone(&waiter.woken).into(), now) {
                        Turn::Wait(alarm) => waiter.alarm = alarm,
                        Turn::Served(()) => told.0.push(waiter.place),
                        Turn::Refused => told.1.push(waiter.place),
                    }
                }
                !told.0.contains(&waiter.place) && !told.1.contains(&waiter.place)
            });
            served.sort();
            prop_assert_eq!(told, (served, refused));
            prop_assert_eq!((line.len(), line.served.len()), (waiters.len(), 0));
            prop_assert!(waiters.first().is_none_or(|first| first.alarm <= chance));
        }
    }
}
