//! A deadline that shares one tokio timer with its neighbours.
//!
//! Registering a tokio timer takes the driver's lock, which busy workers contend on, and
//! nearly every timeout is cancelled unfired. So the calls of one thread whose deadlines
//! fall within a millisecond join one [`Group`], which has a single `Sleep`.
//!
//! A group sleeps until the *earliest* deadline in it, and its wake-up is only a prompt to
//! look at the clock: a member whose time has not come joins another group. So a timer is
//! never early and never later than tokio's own, whichever thread polls it.
//!
//! A time limit seldom passes, so it first joins any group that is armed for an earlier time. A quiet
//! thread then arms one timer for many calls. Once prompted, it joins its neighbours, so that a call
//! that hangs is not woken again by every group before its own.

use std::cell::RefCell;
use std::future::Future;
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::runtime::{Handle, Id};
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, Sleep, sleep_until};

use crate::base::sync::{Mutex, lock};
use crate::base::time::{Nanos, Time};

const GROUP_WIDTH: Nanos = Nanos::from_millis(1);
/// A sleep near the end of tokio's wheel, 2³⁶ ms ahead, has made other timers fire years late.
const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 3_600);
/// The groups that a thread keeps open: one for each length of timeout in heavy use.
const OPEN_GROUPS: u64 = 8;

thread_local! {
    static OPEN: RefCell<OpenGroups> = RefCell::default();
}

#[derive(Debug, Default)]
struct Seats {
    fired: bool,
    wakers: Vec<Option<Waker>>,
    free: Vec<usize>,
}

/// Apart from the group, because the `Sleep` holds this as its waker and must not own itself.
#[derive(Debug, Default)]
struct Sleepers(Mutex<Seats>);

impl Wake for Sleepers {
    fn wake(self: Arc<Self>) {
        let mut seats = lock(&self.0);
        seats.fired = true;
        let wakers: Vec<_> = seats.wakers.iter_mut().filter_map(Option::take).collect();
        drop(seats);
        wakers.into_iter().for_each(Waker::wake);
    }
}

#[derive(Debug)]
struct Group {
    sleep: Pin<Box<Sleep>>,
    members: Arc<Sleepers>,
}

#[derive(Debug)]
struct Seat {
    group: Arc<Group>,
    index: usize,
}

impl Seat {
    /// `None` if the group has fired.
    fn take(group: Arc<Group>, waker: &Waker) -> Option<Self> {
        let mut seats = lock(&group.members.0);
        if seats.fired {
            return None;
        }
        let index = seats.free.pop().unwrap_or_else(|| {
            seats.wakers.push(None);
            seats.wakers.len() - 1
        });
        seats.wakers[index] = Some(waker.clone());
        drop(seats);
        Some(Self { group, index })
    }

    /// Keeps the waker current, and says whether the group is still asleep.
    fn renew(&self, waker: &Waker) -> bool {
        let mut seats = lock(&self.group.members.0);
        let Some(held) = &mut seats.wakers[self.index] else {
            return false;
        };
        // The old waker may own a task, so it is dropped after the lock.
        let replaced = (!held.will_wake(waker)).then(|| std::mem::replace(held, waker.clone()));
        drop((seats, replaced));
        true
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut seats = lock(&self.group.members.0);
        let waker = seats.wakers[self.index].take();
        seats.free.push(self.index);
        drop((seats, waker));
    }
}

struct OpenGroup {
    /// A runtime that is not being run fires no timers, so its groups are no use to another.
    runtime: Id,
    deadline: Time,
    /// How many were opened before it.
    turn: u64,
    group: Weak<Group>,
    /// Keeps the group armed between one call and the next. Not on a paused clock, which
    /// would jump to a timer that nothing waits for.
    kept: Option<Arc<Group>>,
}

#[derive(Default)]
struct OpenGroups {
    /// All of one runtime, by deadline.
    groups: Vec<OpenGroup>,
    opened: u64,
}

impl OpenGroups {
    /// A seat in the last group to wake before `deadline`, of those that are kept armed.
    fn join_earlier(&self, deadline: Time, waker: &Waker) -> Option<Seat> {
        let runtime = Handle::current().id();
        let last = self.groups.iter().take_while(|open| open.deadline <= deadline).last()?;
        Seat::take(last.kept.clone().filter(|_| last.runtime == runtime)?, waker)
    }

    /// A seat in a group that wakes no later than `deadline`, or `None` if that has passed.
    fn join(&mut self, deadline: Time, waker: &Waker) -> Option<Seat> {
        let runtime = Handle::current().id();
        let mut fitting = self.groups.iter().filter(|open| {
            open.runtime == runtime
                && (open.deadline..open.deadline + GROUP_WIDTH).contains(&deadline)
        });
        if let Some(seat) = fitting.find_map(|open| Seat::take(open.group.upgrade()?, waker)) {
            return Some(seat);
        }

        // A `Sleep` keeps its runtime's driver, and that driver's file descriptors, alive.
        self.groups.retain(|open| open.runtime == runtime);
        self.opened += 1;
        let oldest = self.groups.iter().position(|open| open.turn + OPEN_GROUPS <= self.opened);
        let furthest = Instant::now() + LONGEST_SLEEP;
        let sleep = sleep_until(deadline.instant().map_or(furthest, |end| end.min(furthest)));
        // Reusing an empty group keeps a quiet thread from allocating for every call.
        let mut group = match oldest.and_then(|at| self.groups.remove(at).kept) {
            Some(mut old) if Arc::strong_count(&old) == 1 => {
                Arc::get_mut(&mut old)?.sleep.set(sleep);
                lock(&old.members.0).fired = false;
                old
            }
            _ => Arc::new(Group { sleep: Box::pin(sleep), members: Arc::default() }),
        };
        let Group { sleep, members } = Arc::get_mut(&mut group)?;
        let wake_members = Waker::from(Arc::clone(members));
        // A task that has spent its budget must still get its timer registered.
        let sleep = pin!(unconstrained(sleep.as_mut()));
        if sleep.poll(&mut Context::from_waker(&wake_members)).is_ready() {
            return None;
        }
        let kept = clock_is_real().then(|| Arc::clone(&group));
        let (turn, weak) = (self.opened, Arc::downgrade(&group));
        let place = self.groups.partition_point(|open| open.deadline <= deadline);
        self.groups.insert(place, OpenGroup { runtime, deadline, turn, group: weak, kept });
        Seat::take(group, waker)
    }
}

fn clock_is_real() -> bool {
    let before = std::time::Instant::now();
    let reading = tokio::time::Instant::now().into_std();
    (before..=std::time::Instant::now()).contains(&reading)
}

/// Call [`clear`](Self::clear) before polling for a different deadline.
#[derive(Debug, Default)]
pub(crate) struct Timer(Option<Seat>);

impl Timer {
    pub(crate) const UNSET: Self = Self(None);

    /// As [`poll`](Self::poll), for a deadline that is not expected to pass. It may wake the task
    /// once too often.
    pub(crate) fn poll_limit(&mut self, deadline: Time, cx: &mut Context<'_>) -> Poll<()> {
        if self.0.is_none() && deadline != Time::NEVER {
            let join =
                |open: &RefCell<OpenGroups>| open.borrow().join_earlier(deadline, cx.waker());
            self.0 = OPEN.try_with(join).ok().flatten();
            if self.0.is_some() {
                return Poll::Pending;
            }
        }
        self.poll(deadline, cx)
    }

    pub(crate) fn poll(&mut self, deadline: Time, cx: &mut Context<'_>) -> Poll<()> {
        if deadline == Time::NEVER {
            return Poll::Pending;
        }
        let mut prompted = match &self.0 {
            Some(seat) if seat.renew(cx.waker()) => return Poll::Pending,
            seat => seat.is_some(),
        };
        self.clear();
        while !(prompted && Time::now() >= deadline) {
            let join = |open: &mut OpenGroups| open.join(deadline, cx.waker());
            self.0 = match OPEN.try_with(|open| join(&mut open.borrow_mut())) {
                Ok(seat) => seat,
                Err(_thread_is_ending) => join(&mut OpenGroups::default()),
            };
            if self.0.is_some() {
                return Poll::Pending;
            }
            prompted = true;
        }
        Poll::Ready(())
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.0 = None;
    }
}

#[cfg(test)]
mod tests;
