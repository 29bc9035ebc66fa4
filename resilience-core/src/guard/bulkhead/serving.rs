//! The bulkhead as a server uses it: with no call around it, and no queue of its config's.

use crate::context::Priority;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use super::Bulkhead;
use super::slots::{Entrant, Slot};
use crate::base::shared::Ref;
use crate::base::time::{Nanos, Time};
use crate::guard::line::Turn;

/// A request's slot. One that is dropped unanswered counts as a failure that took that long.
pub(crate) struct Serving {
    bulkhead: Ref<Bulkhead>,
    slot: Slot,
    /// `NEVER` while it is held.
    began: Time,
    succeeded: AtomicBool,
}

impl Bulkhead {
    pub(crate) fn aim_for(&self, max_latency: Nanos) {
        self.slots.update(Time::now(), |state| state.sizing.from_layer = Some(max_latency));
    }

    /// For a request that would have been refused, but for `observe`.
    pub(crate) fn pass_by(this: &Ref<Self>) -> Serving {
        Serving {
            bulkhead: this.clone(),
            slot: Slot::Released,
            began: Time::now(),
            succeeded: false.into(),
        }
    }

    /// `None` if the request is refused, which may be after it has been held.
    pub(crate) async fn serve(this: &Ref<Self>, priority: Priority) -> Option<Serving> {
        let slot = this.enter(Entrant { priority, may_queue: false, timeout: None })?;
        let mut serving =
            Serving { bulkhead: this.clone(), slot, began: Time::NEVER, succeeded: false.into() };
        let mut alarm = pin!(None);
        let turn = poll_fn(|cx| {
            loop {
                let until = match this.poll(&mut serving.slot, cx.waker(), Time::now()) {
                    Turn::Served(()) => return Poll::Ready(Some(())),
                    Turn::Refused => return Poll::Ready(None),
                    Turn::Wait(until) => until,
                };
                alarm.set(until.instant().map(tokio::time::sleep_until));
                if alarm.as_mut().as_pin_mut().is_none_or(|alarm| alarm.poll(cx).is_pending()) {
                    return Poll::Pending;
                }
            }
        });
        turn.await?;
        serving.began = Time::now();
        Some(serving)
    }
}

impl Serving {
    pub(crate) fn note_answer(&self, succeeded: bool) {
        self.succeeded.store(succeeded, Relaxed);
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.bulkhead.leave(&mut self.slot);
        self.bulkhead.observe(*self.succeeded.get_mut(), Time::now() - self.began);
    }
}
