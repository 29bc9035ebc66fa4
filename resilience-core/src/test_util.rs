//! Keeps parallel tests from sharing breakers, budgets and paused clocks.
//!
//! ```
//! use resilience_core::{Event, resilient, test_util};
//!
//! #[resilient(retries = 3)]
//! async fn fetch() -> std::io::Result<()> {
//!     Err(std::io::ErrorKind::TimedOut.into())
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let env = test_util::isolate();
//! env.no_delays();
//! fetch().await.unwrap_err();
//! let retries = env.events().iter().filter(|e| matches!(e, Event::Retry { .. })).count();
//! assert_eq!(retries, 3);
//! # }
//! ```

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::base::shared::Ref;
use crate::base::sync::{Mutex, lock};
use crate::registry::Registry;
use crate::report::event::Event;

const MAX_EVENTS: usize = 100_000;

/// Gives this thread a private registry until the guard drops.
///
/// Configs, everything that has a name, counters and listeners all start afresh, and jitter is the
/// same in every run. Other threads are not affected, so use it with a current-thread runtime,
/// which is what `#[tokio::test]` gives.
pub fn isolate() -> Isolated {
    let registry = Ref::counted(Registry::new(false));
    registry.enter();
    registry.environment.seed(0);
    let events = Arc::new(Mutex::new(VecDeque::new()));
    let recorded = Arc::clone(&events);
    registry.environment.listeners.add(Arc::new(move |event| {
        let mut recorded = lock(&recorded);
        if recorded.len() == MAX_EVENTS {
            recorded.pop_front();
        }
        recorded.push_back(event.clone());
    }));
    Isolated { registry, events, on_this_thread: PhantomData }
}

/// The guard of a private registry.
#[must_use = "the registry is private only while this guard lives; bind it with `let env = ...`"]
pub struct Isolated {
    registry: Ref<Registry>,
    events: Arc<Mutex<VecDeque<Event>>>,
    on_this_thread: PhantomData<*const ()>,
}

// A test may catch a panic and then look. Nothing in a registry is left half changed by one.
impl std::panic::UnwindSafe for Isolated {}
impl std::panic::RefUnwindSafe for Isolated {}

impl Isolated {
    /// Picks another sequence of jitter. With any seed but 0, the first, each list of `endpoints` starts
    /// at a random one, as it does outside a test. Idempotency keys stay random.
    pub fn seed(&self, seed: u64) -> &Self {
        self.registry.environment.seed(seed);
        self
    }

    /// Makes every wait between attempts zero. Timeouts and `open_for` still take their time.
    pub fn no_delays(&self) -> &Self {
        self.registry.environment.skip_delays();
        self
    }

    /// Acts as one of this many processes, in a [fleet](crate::guide::fleet) with no Redis: whatever has
    /// `fleet = true` gets its share. Zero counts as one.
    #[cfg(feature = "fleet")]
    pub fn fleet_size(&self, size: u32) -> &Self {
        self.registry.fleet.resize(size);
        self.registry.follow_fleet();
        self
    }

    /// The events so far, oldest first: the latest 100,000 at most.
    pub fn events(&self) -> Vec<Event> {
        lock(&self.events).iter().cloned().collect()
    }
}

impl Drop for Isolated {
    fn drop(&mut self) {
        self.registry.leave();
    }
}

impl fmt::Debug for Isolated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Isolated").finish_non_exhaustive()
    }
}
