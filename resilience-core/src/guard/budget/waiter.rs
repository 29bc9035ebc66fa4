//! Retries that wait for a token.

use crate::context::Priority;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use super::Budget;
use crate::base::shared::Ref;
use crate::base::sync::lock;
use crate::base::time::{Nanos, Time};
use crate::guard::line::{Line, MAX_WAITING, Order, Place, Turn};

/// The first in line may not be polled, so the others look too, after twice the wait that they
/// expect, within these bounds.
const LOOK_AGAIN: [Nanos; 2] = [Nanos::from_millis(1_000), Nanos::from_millis(60_000)];

impl Budget {
    /// How long time alone needs to earn a token for each waiting call, and one more.
    pub(crate) fn time_to_serve(&self, now: Time) -> Nanos {
        let waiting = lock(&self.line).len() as u64;
        self.bucket.balance(waiting + 1, now).1
    }

    /// Hands the tokens that there are to the line, before and after `edit`.
    pub(super) fn with_line<R>(&self, now: Time, edit: impl FnOnce(&mut Line<()>) -> R) -> R {
        let serve = |line: &mut Line<()>| {
            self.has_waiters.store(!line.is_empty(), SeqCst);
            line.serve(Order::Oldest, now, || self.bucket.take(now).then_some(()));
            line.expect(now + self.bucket.balance(1, now).1);
        };
        let mut line = lock(&self.line);
        serve(&mut line);
        let result = edit(&mut line);
        serve(&mut line);
        let wakeups = line.wakeups();
        drop(line);
        drop(wakeups);
        result
    }
}

/// One call's place in line, which is given up when this is dropped.
pub(crate) struct TokenWait {
    budget: Ref<Budget>,
    /// `None` once it has left, or while the line is full.
    place: Option<Place>,
    priority: Priority,
    until: Time,
    look_again: Nanos,
}

impl TokenWait {
    pub(crate) fn new(
        budget: &Ref<Budget>,
        priority: Priority,
        expected: Nanos,
        until: Time,
        now: Time,
    ) -> Self {
        let look_again = expected.times(2).clamp(LOOK_AGAIN[0], LOOK_AGAIN[1]);
        let mut this = Self { budget: budget.clone(), place: None, priority, until, look_again };
        this.join(now);
        this
    }

    fn join(&mut self, now: Time) {
        if self.place.is_none() {
            self.place = self
                .budget
                .with_line(now, |line| line.join(self.priority, self.until, MAX_WAITING, now));
        }
    }

    /// One that may wait for ever is never refused.
    pub(crate) fn poll(&mut self, waker: &Waker, now: Time) -> Turn<()> {
        self.join(now);
        let waker = waker.clone();
        let turn = match self.place {
            Some(place) => self.budget.with_line(now, |line| line.poll(place, waker, now)),
            None if self.until == Time::NEVER => Turn::Wait(Time::NEVER),
            None => Turn::Refused,
        };
        let Turn::Wait(alarm) = turn else {
            self.place = None;
            return turn;
        };
        Turn::Wait(alarm.min(now + self.look_again))
    }

    /// For a call that was promised a token, and has dropped its error on the strength of that.
    pub(crate) fn borrow(&self, now: Time) {
        self.budget.bucket.borrow(now);
    }
}

impl Drop for TokenWait {
    fn drop(&mut self) {
        let Some(place) = self.place else { return };
        self.budget
            .with_line(Time::now(), |line| line.leave(place).map(|()| self.budget.bucket.refund()));
    }
}
