//! What calls take from their surroundings: listeners, jitter, and whether waits take time.
//! A test can give its thread its own.

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::event::{ErrorKind, Event, GiveUpReason};
#[cfg(feature = "metrics")]
use super::gauges::Gauged;
use super::listeners::Listeners;
use super::log::{log_give_up, log_refusal};
use crate::base::name::Name;
use crate::base::random;
use crate::base::shared::Ref;

static GLOBAL: LazyLock<Environment> = LazyLock::new(Environment::default);

#[derive(Debug, Default)]
pub(crate) struct Environment {
    pub(crate) listeners: Listeners,
    #[cfg(feature = "metrics")]
    pub(crate) gauged_breakers: Gauged,
    #[cfg(feature = "metrics")]
    pub(crate) gauged_budgets: Gauged,
    #[cfg(feature = "test-util")]
    seeded: crate::base::sync::Mutex<Option<(u64, rand::rngs::SmallRng)>>,
    #[cfg(feature = "test-util")]
    pub(crate) injected: super::faults::Injected,
    #[cfg(feature = "test-util")]
    pub(crate) sweep: Option<std::sync::Arc<crate::base::sync::Mutex<super::faults::SweepRun>>>,
    no_delays: AtomicBool,
}

impl Environment {
    #[inline]
    pub(crate) fn current() -> Ref<Self> {
        #[cfg(feature = "test-util")]
        if let Some(private) = crate::base::isolation::private() {
            return private;
        }
        Ref::Static(&GLOBAL)
    }

    /// Uniform between 0 and 1, for jitter.
    pub(crate) fn random(&self) -> f64 {
        #[cfg(feature = "test-util")]
        if let Some((_, seeded)) = &mut *crate::base::sync::lock(&self.seeded) {
            return rand::RngExt::random(seeded);
        }
        random::share()
    }

    /// Where a rotation starts, between 0 and 1. In a test it is the head, until a seed is chosen.
    pub(crate) fn first_turn(&self) -> f64 {
        #[cfg(feature = "test-util")]
        if matches!(*crate::base::sync::lock(&self.seeded), Some((0, _))) {
            return 0.0;
        }
        self.random()
    }

    pub(crate) fn skips_delays(&self) -> bool {
        self.no_delays.load(Relaxed)
    }
}

#[cfg(feature = "test-util")]
impl Environment {
    pub(crate) fn for_a_test(
        sweep: Option<std::sync::Arc<crate::base::sync::Mutex<super::faults::SweepRun>>>,
    ) -> Self {
        let environment = Self { no_delays: sweep.is_some().into(), sweep, ..Self::default() };
        environment.seed(0);
        environment
    }

    pub(crate) fn seed(&self, seed: u64) {
        *crate::base::sync::lock(&self.seeded) =
            Some((seed, rand::SeedableRng::seed_from_u64(seed)));
    }

    pub(crate) fn skip_delays(&self) {
        self.no_delays.store(true, Relaxed);
    }
}

/// Delivers an event to the log and to listeners. The caller holds no lock.
pub(crate) fn report(event: Event) {
    event.log();
    Environment::current().listeners.tell(|| event);
}

/// Shedding makes refusals common, so this builds no event that nobody hears.
#[inline]
pub(crate) fn report_refusal(function: &Name, kind: ErrorKind, by: &Name) {
    log_refusal(function, kind, by);
    Environment::current().listeners.tell(|| Event::Refusal {
        function: function.clone(),
        kind,
        by: by.clone(),
    });
}

/// As [`report_refusal`], which a give-up follows.
#[inline]
pub(crate) fn report_give_up(
    function: &Name,
    reason: GiveUpReason,
    attempts: u32,
    label: &'static str,
) {
    log_give_up(function, reason, attempts, label);
    Environment::current().listeners.tell(|| Event::GiveUp {
        function: function.clone(),
        reason,
        attempts,
        label,
    });
}
