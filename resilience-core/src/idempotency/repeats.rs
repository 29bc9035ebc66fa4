//! The copies of one request that are in this process. One at a time asks the store, for all.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;

use super::request::Identity;
use super::store::{Digest, Found};
use crate::base::shared::sweep;
use crate::base::sync::{Mutex, lock};
use crate::base::time::{Nanos, Time};

/// How often a copy whose time is up looks whether the store has answered another.
const RECHECK: Nanos = Nanos::from_millis(5);

/// There is an entry for each request that has a copy here.
#[derive(Debug, Default)]
pub(super) struct Repeats(Mutex<HashMap<Same, Weak<Copies>>>);

/// The id, the fingerprint and the route.
type Same = ([Digest; 2], String);

#[derive(Debug, Default)]
pub(super) struct Copies {
    turn: Arc<tokio::sync::Mutex<Findings>>,
    /// The last that the store said was that a handler is running.
    pub(super) is_running: AtomicBool,
    /// They all have the same, so however many wait, it is in memory once.
    pub(super) body: OnceLock<Bytes>,
    /// How many have come.
    pub(super) arrivals: AtomicU64,
}

/// What earlier copies have learnt.
#[derive(Debug, Default)]
pub(super) struct Findings {
    /// The store's last final answer, or none if it gave none, and how many copies had come by then.
    pub(super) last: Option<(Option<Found>, u64)>,
    /// When a lease that has lapsed will have been watched for long enough.
    pub(super) believed_from: Option<Time>,
}

/// The right to ask the store.
pub(super) type StoreTurn = OwnedMutexGuard<Findings>;

impl Repeats {
    pub(super) fn of(&self, request: &Identity) -> Arc<Copies> {
        let key = ([request.id, request.fingerprint], request.route.clone());
        let mut all = lock(&self.0);
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let copies = Arc::default();
            sweep(&mut all, |copies| copies.strong_count() > 0);
            all.insert(key, Arc::downgrade(&copies));
            copies
        })
    }
}

impl Copies {
    /// `None` if the handler is still running at `patience`. `waits` is called before any wait.
    pub(super) async fn turn(&self, patience: Time, waits: impl FnOnce()) -> Option<StoreTurn> {
        if let Ok(turn) = Arc::clone(&self.turn).try_lock_owned() {
            return Some(turn);
        }
        waits();
        let (mut turn, mut left) =
            (pin!(Arc::clone(&self.turn).lock_owned()), patience - Time::now());
        loop {
            match timeout(left.duration(), &mut turn).await {
                Ok(turn) => return Some(turn),
                Err(_) if self.is_running.load(Relaxed) => return None,
                Err(_) => left = RECHECK,
            }
        }
    }
}
