//! A private registry for one test.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::base::isolation::Isolation;
use crate::base::sync::{Mutex, lock};
use crate::registry::Registry;
use crate::report::environment::Environment;
use crate::report::event::Event;
use crate::report::faults::{Fault, SweepRun, means};

const MAX_EVENTS: usize = 100_000;
/// So that `iter::repeat` can stand for every attempt.
const MAX_FAULTS: usize = 1_000_000;

/// Gives this thread a private registry until the guard drops.
///
/// Configs, everything that has a name, counters and listeners all start afresh, and jitter is the
/// same in every run. Use it with a current-thread runtime, which is what `#[tokio::test]` gives. Its tasks are
/// then covered, and so is `spawn_blocking`.
///
/// # Panics
///
/// On a runtime with workers, a task's annotated call would escape it. That call panics, and so does
/// dropping the guard. A thread of your own, from `std::thread::spawn`, cannot be told from another test's.
pub fn isolate() -> Isolated {
    // A scenario that isolates itself is still being swept.
    isolate_for(Environment::current().sweep.clone())
}

pub(super) fn isolate_for(sweep: Option<Arc<Mutex<SweepRun>>>) -> Isolated {
    let (registry, environment) =
        (Arc::new(Registry::new(false)), Arc::new(Environment::for_a_test(sweep)));
    let isolation = Isolation::enter([registry.clone(), environment.clone()]);
    let events = Arc::new(Mutex::new(VecDeque::new()));
    let recorded = Arc::clone(&events);
    environment.listeners.add(Arc::new(move |event| {
        let mut recorded = lock(&recorded);
        if recorded.len() == MAX_EVENTS {
            recorded.pop_front();
        }
        recorded.push_back(event.clone());
    }));
    Isolated { isolation, registry, environment, events, on_this_thread: PhantomData }
}

/// The guard of a private registry.
#[must_use = "the registry is private only while this guard lives; bind it with `let env = ...`"]
pub struct Isolated {
    isolation: Arc<Isolation>,
    registry: Arc<Registry>,
    environment: Arc<Environment>,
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
        self.environment.seed(seed);
        self
    }

    /// Makes every wait between attempts zero. Timeouts and `open_for` still take their time.
    pub fn no_delays(&self) -> &Self {
        self.environment.skip_delays();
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

    /// Gives the next attempts of a function these faults, one each. `function` is its name, or the end of its path.
    ///
    /// ```
    /// use resilience_core::test_util::{Fault, isolate};
    ///
    /// #[resilience_core::resilient(retries = 2)]
    /// async fn charge(charges: &mut u32) -> std::io::Result<()> {
    ///     *charges += 1;
    ///     Ok(())
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let (env, mut charges) = (isolate(), 0);
    /// env.inject("charge", [Fault::Refuse, Fault::LoseReply]);
    /// charge(&mut charges).await.unwrap();
    /// assert_eq!(charges, 2);
    /// # }
    /// ```
    ///
    /// # Panics
    ///
    /// The call does, if its error cannot hold the library's. Dropping the guard does, if no function has the name.
    pub fn inject(&self, function: &str, faults: impl IntoIterator<Item = Fault>) -> &Self {
        let faults = faults.into_iter().take(MAX_FAULTS).collect();
        lock(&self.environment.injected.0).push((function.to_owned(), faults));
        self
    }

    fn unknown_function(&self) -> Option<String> {
        let given: Vec<_> =
            lock(&self.environment.injected.0).iter().map(|it| it.0.clone()).collect();
        given.first()?;
        let mut known: Vec<_> =
            self.registry.attributes(false).iter().map(|it| it.label()).collect();
        known.extend(self.registry.functions.names().iter().map(|name| name.as_str().to_owned()));
        let name =
            given.iter().find(|given| !known.iter().any(|function| means(given, function)))?;
        Some(format!(
            "faults were injected into {name:?}, but no function has that name; `snapshot()` lists them"
        ))
    }

    /// The events so far, oldest first: the latest 100,000 at most.
    pub fn events(&self) -> Vec<Event> {
        lock(&self.events).iter().cloned().collect()
    }
}

impl Drop for Isolated {
    fn drop(&mut self) {
        let unknown = self.unknown_function();
        self.isolation.leave();
        if let Some(problem) =
            self.isolation.escape.get().cloned().or(unknown).filter(|_| !std::thread::panicking())
        {
            panic!("{problem}");
        }
    }
}

impl fmt::Debug for Isolated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Isolated").finish_non_exhaustive()
    }
}
