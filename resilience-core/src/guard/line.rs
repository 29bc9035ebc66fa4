//! Attempts that wait for something scarce: a permit, a slot or a token.
//!
//! The owner keeps a line under its own lock, and calls [`Line::serve`] whenever it may have
//! something to give. What only time brings is watched for by the first in line, so a long line
//! costs one timer.

use crate::context::Priority;
use std::collections::BTreeMap;
use std::task::Waker;

use crate::base::time::{Nanos, Time};

/// The longest that a line can be, unless its owner's config says otherwise.
pub(crate) const MAX_WAITING: usize = 100_000;

/// Identifies a waiter, until it has been told its fate or has [left](Line::leave).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(pub(crate) Priority, u64);

const FIRST_IN_BACKGROUND: Place = Place(Priority::Background, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Oldest,
    /// For a line that not all will get through: the newest has the most time left.
    Newest,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Turn<G> {
    Served(G),
    /// Ask again when woken, or at this time.
    Wait(Time),
    Refused,
}

/// Wakers may run or own anything. Drop this once the lock is released, which wakes them.
#[derive(Debug, Default)]
pub(crate) struct Wakeups {
    due: Vec<Waker>,
    spent: Vec<Waker>,
}

impl Drop for Wakeups {
    fn drop(&mut self) {
        self.due.drain(..).for_each(Waker::wake);
    }
}

#[derive(Debug)]
struct LineEntry {
    until: Time,
    /// With the time at which it will ask again by itself.
    sleeper: Option<(Waker, Time)>,
}

#[derive(Debug)]
pub(crate) struct Line<G> {
    waiting: BTreeMap<Place, LineEntry>,
    /// What waiters have been given, and have yet to collect.
    served: BTreeMap<Place, G>,
    issued: u64,
    last_empty: Time,
    /// When time alone next brings something to give.
    next_chance: Time,
    wakeups: Wakeups,
}

impl<G> Default for Line<G> {
    fn default() -> Self {
        Self {
            waiting: BTreeMap::new(),
            served: BTreeMap::new(),
            issued: 0,
            last_empty: Time::LONG_AGO,
            next_chance: Time::NEVER,
            wakeups: Wakeups::default(),
        }
    }
}

impl<G> Line<G> {
    pub(crate) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// How long somebody has been waiting without a break.
    pub(crate) fn has_stood_for(&self, now: Time) -> Nanos {
        if self.is_empty() { Nanos::ZERO } else { now - self.last_empty }
    }

    /// A place until a time, if that is still to come and fewer than `room` are waiting.
    /// If there is no room, a normal attempt takes that of the last in the background, which is refused.
    pub(crate) fn join(
        &mut self,
        priority: Priority,
        until: Time,
        room: usize,
        now: Time,
    ) -> Option<Place> {
        if until <= now || self.len() > room {
            return None;
        }
        if self.is_empty() {
            self.last_empty = now;
        }
        if self.len() == room {
            let last = self.waiting.last_entry().filter(|last| last.key().0 > priority)?;
            self.wakeups.due.extend(last.remove().sleeper.map(|(waker, _)| waker));
        }
        self.issued += 1;
        self.waiting.insert(Place(priority, self.issued), LineEntry { until, sleeper: None });
        Some(Place(priority, self.issued))
    }

    pub(crate) fn has_background(&self) -> bool {
        self.waiting.range(FIRST_IN_BACKGROUND..).next().is_some()
    }

    /// Whether this many or more of normal priority are waiting.
    pub(crate) fn has_normal(&self, count: usize) -> bool {
        self.len() >= count
            && self.waiting.range(..FIRST_IN_BACKGROUND).take(count).count() == count
    }

    /// Gives out what `supply` has. One whose time has passed is refused, and gets nothing.
    pub(crate) fn serve(&mut self, order: Order, now: Time, mut supply: impl FnMut() -> Option<G>) {
        while let Some((&place, entry)) = match order {
            Order::Oldest => self.waiting.first_key_value(),
            Order::Newest => self
                .waiting
                .range(..FIRST_IN_BACKGROUND)
                .next_back()
                .or(self.waiting.last_key_value()),
        } {
            if now <= entry.until {
                let Some(grant) = supply() else { return };
                self.served.insert(place, grant);
            }
            let sleeper = self.waiting.remove(&place).and_then(|entry| entry.sleeper);
            self.wakeups.due.extend(sleeper.map(|(waker, _)| waker));
        }
    }

    /// Whether the first in line will wait for as long as it takes.
    pub(crate) fn is_patient(&self) -> bool {
        self.waiting.values().next().is_some_and(|first| first.until == Time::NEVER)
    }

    /// Refuses all but those that will wait for as long as it takes.
    pub(crate) fn dismiss(&mut self) {
        self.waiting.retain(|_, entry| {
            let stays = entry.until == Time::NEVER;
            self.wakeups.due.extend(entry.sleeper.take_if(|_| !stays).map(|(waker, _)| waker));
            stays
        });
    }

    /// Has the first in line ask again by this time.
    pub(crate) fn expect(&mut self, next_chance: Time) {
        self.next_chance = next_chance;
        if let Some(first) = self.waiting.values_mut().next() {
            let oversleeps = first.sleeper.take_if(|(_, alarm)| *alarm > next_chance);
            self.wakeups.due.extend(oversleeps.map(|(waker, _)| waker));
        }
    }

    pub(crate) fn poll(&mut self, place: Place, waker: Waker, now: Time) -> Turn<G> {
        let is_first = self.waiting.keys().next() == Some(&place);
        let Some(entry) = self.waiting.get_mut(&place).filter(|entry| now < entry.until) else {
            self.wakeups.spent.push(waker);
            return self.leave(place).map_or(Turn::Refused, Turn::Served);
        };
        let alarm = if is_first { entry.until.min(self.next_chance) } else { entry.until };
        self.wakeups.spent.extend(entry.sleeper.replace((waker, alarm)).map(|(waker, _)| waker));
        Turn::Wait(alarm)
    }

    /// Gives back what it had been served, if it never collected that.
    pub(crate) fn leave(&mut self, place: Place) -> Option<G> {
        let sleeper = self.waiting.remove(&place).and_then(|entry| entry.sleeper);
        self.wakeups.spent.extend(sleeper.map(|(waker, _)| waker));
        self.served.remove(&place)
    }

    pub(crate) fn wakeups(&mut self) -> Wakeups {
        std::mem::take(&mut self.wakeups)
    }
}

#[cfg(test)]
mod tests;
