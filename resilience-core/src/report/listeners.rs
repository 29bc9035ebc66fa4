//! The functions that users have subscribed to events.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use tracing::warn;

use super::event::Event;
use crate::base::sync::{Mutex, lock};

pub(crate) type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Listeners {
    any: AtomicBool,
    /// Replaced whole, so that delivery needs the lock only to take a reference.
    current: Mutex<Arc<Vec<Listener>>>,
}

impl Listeners {
    pub(crate) fn add(&self, listener: Listener) {
        self.edit(|listeners| listeners.push(listener));
    }

    pub(crate) fn remove(&self, listener: &Listener) {
        self.edit(|listeners| listeners.retain(|other| !Arc::ptr_eq(other, listener)));
    }

    fn edit(&self, edit: impl FnOnce(&mut Vec<Listener>)) {
        let mut current = lock(&self.current);
        edit(Arc::make_mut(&mut current));
        self.any.store(!current.is_empty(), Release);
    }

    #[inline]
    pub(super) fn tell(&self, event: impl FnOnce() -> Event) {
        if self.any.load(Acquire) {
            self.deliver(&event());
        }
    }

    #[cold]
    fn deliver(&self, event: &Event) {
        let listeners = Arc::clone(&lock(&self.current));
        for listener in listeners.iter() {
            if catch_unwind(AssertUnwindSafe(|| listener(event))).is_err() {
                warn!(target: "resilience", "an event listener panicked; it stays subscribed");
            }
        }
    }
}

impl fmt::Debug for Listeners {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listeners").finish_non_exhaustive()
    }
}
