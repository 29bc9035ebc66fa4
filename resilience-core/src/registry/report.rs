//! Delivers events to the log, to metrics and to listeners. Callers hold no lock.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use tracing::{debug, info, warn};

use super::Registry;
use crate::mechanism::sync::{Mutex, lock};
use crate::value::event::{BreakerState, Event, GiveUpReason};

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

    fn deliver(&self, event: &Event) {
        if !self.any.load(Acquire) {
            return;
        }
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

pub(crate) fn report(event: Event) {
    log(&event);
    #[cfg(feature = "metrics")]
    super::metrics::record(&event);
    Registry::current().listeners.deliver(&event);
}

/// What an outage repeats for every call, without new information, stays at debug level.
fn log(event: &Event) {
    match event {
        Event::Retry { function, attempt, wait, label } => {
            info!(target: "resilience", %function, attempt, ?wait, label, "retrying");
        }
        Event::GiveUp { function, reason, attempts, label } => {
            if *reason == GiveUpReason::Permanent || *attempts == 0 {
                debug!(target: "resilience", %function, %reason, attempts, label, "gave up");
            } else {
                warn!(target: "resilience", %function, %reason, attempts, label, "gave up");
            }
        }
        Event::Timeout { function, attempt, kind, limit } => {
            debug!(target: "resilience", %function, attempt, %kind, ?limit, "timed out");
        }
        Event::Refusal { function, kind, by } => {
            debug!(target: "resilience", %function, %kind, %by, "attempt refused");
        }
        Event::BreakerTransition { breaker, key, from, to, cause, after } => {
            let key = key.as_deref();
            if *to == BreakerState::Open {
                warn!(target: "resilience", %breaker, key, %from, %to, %cause, ?after, "breaker opened");
            } else {
                info!(target: "resilience", %breaker, key, %from, %to, %cause, ?after, "breaker changed state");
            }
        }
    }
}
