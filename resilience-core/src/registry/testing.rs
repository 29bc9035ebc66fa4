//! A registry for one test's thread, and the controls that a test has over it.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::Registry;
use crate::base::shared::Ref;
use crate::base::sync::{Mutex, lock};

thread_local! {
    /// The last one is in force.
    static ISOLATED: RefCell<Vec<Ref<Registry>>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn isolated() -> Option<Ref<Registry>> {
    ISOLATED.try_with(|stack| stack.borrow().last().cloned()).ok()?
}

pub(crate) fn enter() -> Ref<Registry> {
    resume(Ref::counted(Registry::default()))
}

/// Makes a registry this thread's until it [leaves](leave).
pub(crate) fn resume(registry: Ref<Registry>) -> Ref<Registry> {
    ISOLATED.with_borrow_mut(|stack| stack.push(registry.clone()));
    registry
}

pub(crate) fn leave(registry: &Ref<Registry>) {
    let address = registry.address();
    let _ =
        ISOLATED.try_with(|stack| stack.borrow_mut().retain(|other| other.address() != address));
}

#[derive(Debug, Default)]
pub(crate) struct Controls {
    seeded: Mutex<Option<SmallRng>>,
    no_delays: AtomicBool,
    at_head: AtomicBool,
}

impl Controls {
    pub(crate) fn seed(&self, seed: u64) {
        *lock(&self.seeded) = Some(SmallRng::seed_from_u64(seed));
        self.at_head.store(seed == 0, Relaxed);
    }

    pub(super) fn starts_at_head(&self) -> bool {
        self.at_head.load(Relaxed)
    }

    pub(super) fn random(&self) -> Option<f64> {
        lock(&self.seeded).as_mut().map(RngExt::random)
    }

    pub(crate) fn skip_delays(&self) {
        self.no_delays.store(true, Relaxed);
    }

    pub(super) fn skips_delays(&self) -> bool {
        self.no_delays.load(Relaxed)
    }
}
