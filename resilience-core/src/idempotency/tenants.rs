//! Shares a layer's places and its store's time, so that no tenant can use up what others need.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::store::Digest;
use crate::base::sync::{Mutex, lock};

/// Few enough to leave a store that is struggling alone, and enough to catch up once it is back.
pub(super) const RETRIES_AT_ONCE: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Tenants {
    /// Those that have places.
    each: Mutex<HashMap<Digest, Tenant>>,
    places: TaskTracker,
}

#[derive(Debug)]
struct Tenant {
    places: usize,
    lanes: Arc<Lanes>,
}

/// What one tenant may have under way at the store.
#[derive(Debug)]
pub(super) struct Lanes {
    /// Each operation takes one.
    pub(super) all: Semaphore,
    /// A claim takes one of these first, so that a flood of them cannot hold up a renewal.
    pub(super) claims: Semaphore,
    /// So does an operation that is made again, so that a backlog cannot hold up another tenant's.
    pub(super) retries: Semaphore,
}

/// One request's place among those that are being handled or recorded.
pub(super) struct TenantPlace {
    tenants: Arc<Tenants>,
    tenant: Digest,
    pub(super) lanes: Arc<Lanes>,
    _counted: TaskTrackerToken,
}

impl Tenants {
    /// A tenant gets a place only while it has fewer than are free, so it takes at most half of `most`.
    pub(super) fn enter(
        self: &Arc<Self>,
        tenant: Digest,
        most: usize,
        lanes: usize,
    ) -> Option<TenantPlace> {
        let mut each = lock(&self.each);
        if each.get(&tenant).map_or(0, |it| it.places) >= most.saturating_sub(self.places.len()) {
            return None;
        }
        let new = || {
            let [all, claims, retries] = [lanes, lanes, RETRIES_AT_ONCE].map(Semaphore::new);
            Tenant { places: 0, lanes: Arc::new(Lanes { all, claims, retries }) }
        };
        let entry = each.entry(tenant).or_insert_with(new);
        entry.places += 1;
        Some(TenantPlace {
            tenants: Arc::clone(self),
            tenant,
            lanes: Arc::clone(&entry.lanes),
            _counted: self.places.token(),
        })
    }

    pub(super) async fn idle(&self) {
        // That only lets the wait end. Places can still be taken.
        self.places.close();
        self.places.wait().await;
    }
}

impl Drop for TenantPlace {
    fn drop(&mut self) {
        let mut each = lock(&self.tenants.each);
        match each.get_mut(&self.tenant) {
            Some(tenant) if tenant.places > 1 => tenant.places -= 1,
            _ => _ = each.remove(&self.tenant),
        }
    }
}
