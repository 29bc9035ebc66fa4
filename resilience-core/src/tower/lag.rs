//! Notices requests that queue inside tokio, where no limit on concurrency can see them.
//!
//! A request starts a *round* by spawning a probe, which ends it after a turn through the
//! runtime's timer and its run queue. If handlers keep the workers busy, that takes long. Refusing
//! the late part of each round empties the queue, and still leaves the workers the early part.

use crate::context::Priority;
use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use tokio::runtime::{Handle, Id};

use crate::base::sync::{Mutex, lock};
use crate::base::time::{Nanos, Time};

/// A round admits this many however long it lasts: a suspended process is not an overloaded one.
const LEAST_ADMITTED: u32 = 2;
/// Rounds are kept short for this many times `max_latency` after a refusal.
const WARY_FOR: u64 = 3;
/// Background requests stop at this fraction of `max_latency`, well before any other does.
const BACKGROUND_SHARE: u64 = 8;

#[derive(Debug, Default)]
pub(super) struct Lag(Mutex<Rounds>);

#[derive(Debug, Default)]
struct Rounds {
    /// At most one for each living runtime.
    rounds: HashMap<Id, Round>,
    refused_at: Option<Time>,
}

#[derive(Debug)]
struct Round {
    began: Time,
    requests: u32,
}

impl Lag {
    pub(super) fn admits(
        self: &Arc<Self>,
        max_latency: Nanos,
        priority: Priority,
        now: Time,
    ) -> bool {
        let Ok(runtime) = Handle::try_current() else { return true };
        let mut state = lock(&self.0);
        let is_wary = state.refused_at.is_some_and(|at| now - at < max_latency.times(WARY_FOR));
        let Some(round) = state.rounds.get_mut(&runtime.id()) else {
            state.rounds.insert(runtime.id(), Round { began: now, requests: 1 });
            // A runtime that is shutting down drops the probe at once, which takes the lock.
            drop(state);
            runtime.spawn(RoundProbe(Arc::clone(self), runtime.id()).run());
            // The newest task waits for this worker alone, which the handler may be about to block.
            runtime.spawn(async {});
            return true;
        };
        round.requests = round.requests.saturating_add(1);
        // A request may wait one round to be read, one to run, and one to be answered. A single
        // long round is more likely a burst than overload.
        if priority == Priority::Background {
            return round.requests <= LEAST_ADMITTED
                || now - round.began <= max_latency.divided_by(BACKGROUND_SHARE);
        }
        let longest = max_latency.divided_by(if is_wary { 3 } else { 1 });
        let admits = round.requests <= LEAST_ADMITTED || now - round.began <= longest;
        if !admits {
            state.refused_at = Some(now);
        }
        admits
    }
}

/// Ends its round when dropped, as it also is when its runtime stops.
struct RoundProbe(Arc<Lag>, Id);

impl RoundProbe {
    async fn run(self) {
        tokio::time::sleep(Nanos::from_millis(1).duration()).await;
        // A task that a timer wakes may jump the queue, and one that wakes itself goes to the
        // back. `yield_now` would wait for the queue to empty.
        let mut has_queued = false;
        poll_fn(|cx| {
            if std::mem::replace(&mut has_queued, true) {
                return Poll::Ready(());
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }
}

impl Drop for RoundProbe {
    fn drop(&mut self) {
        lock(&self.0.0).rounds.remove(&self.1);
    }
}
