//! A limit on concurrent attempts, on tokio's semaphore.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::sync::{Mutex, lock};
use crate::value::limits::BulkheadConfig;
use crate::value::name::{Name, Ref};

/// A place in the queue, which ends with a slot.
pub(crate) type Queued = Pin<Box<dyn Future<Output = OwnedSemaphorePermit> + Send + Sync>>;

pub(crate) enum Entry {
    Admitted(OwnedSemaphorePermit),
    Queued(Queued),
    Full,
}

pub(crate) struct Status {
    pub(crate) config: BulkheadConfig,
    pub(crate) available: u32,
    pub(crate) waiting: u32,
    pub(crate) refused: u64,
}

#[derive(Debug)]
pub(crate) struct Bulkhead {
    pub(crate) name: Name,
    semaphore: Arc<Semaphore>,
    max_concurrent: Mutex<u32>,
    /// Permits beyond a lowered limit. Whoever draws one destroys it.
    surplus: AtomicU32,
    max_waiting: AtomicU32,
    waiting: AtomicU32,
    refused: AtomicU64,
}

impl Bulkhead {
    pub(crate) fn new(name: Name) -> Self {
        let config = BulkheadConfig::new();
        Self {
            name,
            semaphore: Arc::new(Semaphore::new(config.max_concurrent as usize)),
            max_concurrent: Mutex::new(config.max_concurrent),
            surplus: AtomicU32::new(0),
            max_waiting: AtomicU32::new(config.max_waiting),
            waiting: AtomicU32::new(0),
            refused: AtomicU64::new(0),
        }
    }

    pub(crate) fn enter(this: &Ref<Self>) -> Entry {
        while let Ok(permit) = Arc::clone(&this.semaphore).try_acquire_owned() {
            if let Some(permit) = this.unless_surplus(permit) {
                return Entry::Admitted(permit);
            }
        }
        let join = |waiting| (waiting < this.max_waiting.load(Acquire)).then(|| waiting + 1);
        if this.waiting.fetch_update(AcqRel, Acquire, join).is_err() {
            return Entry::Full;
        }
        let place = Place(this.clone());
        Entry::Queued(Box::pin(async move {
            loop {
                // The semaphore is never closed.
                if let Ok(permit) = Arc::clone(&place.0.semaphore).acquire_owned().await
                    && let Some(permit) = place.0.unless_surplus(permit)
                {
                    return permit;
                }
            }
        }))
    }

    pub(crate) fn refuse(&self) {
        self.refused.fetch_add(1, Relaxed);
    }

    pub(crate) fn status(&self) -> Status {
        let limit = lock(&self.max_concurrent);
        Status {
            config: BulkheadConfig::new()
                .max_concurrent(*limit)
                .max_waiting(self.max_waiting.load(Acquire)),
            available: (self.semaphore.available_permits() as u32)
                .saturating_sub(self.surplus.load(Acquire)),
            waiting: self.waiting.load(Acquire),
            refused: self.refused.load(Relaxed),
        }
    }

    fn unless_surplus(&self, permit: OwnedSemaphorePermit) -> Option<OwnedSemaphorePermit> {
        if self.reduce_surplus(1) == 0 {
            return Some(permit);
        }
        permit.forget();
        None
    }

    /// Cancels up to `most` of the surplus, and says how much.
    fn reduce_surplus(&self, most: u32) -> u32 {
        let reduce = |surplus: u32| (surplus > 0).then(|| surplus.saturating_sub(most));
        self.surplus.fetch_update(AcqRel, Acquire, reduce).map_or(0, |before| before.min(most))
    }

    /// Attempts that are running or queued keep their place.
    pub(crate) fn configure(&self, config: &BulkheadConfig) {
        let mut limit = lock(&self.max_concurrent);
        match config.max_concurrent.checked_sub(*limit) {
            Some(more) => self.semaphore.add_permits((more - self.reduce_surplus(more)) as usize),
            None => {
                let fewer = *limit - config.max_concurrent;
                let idle = self.semaphore.forget_permits(fewer as usize) as u32;
                self.surplus.fetch_add(fewer - idle, AcqRel);
            }
        }
        *limit = config.max_concurrent;
        self.max_waiting.store(config.max_waiting, Release);
    }
}

struct Place(Ref<Bulkhead>);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, AcqRel);
    }
}
