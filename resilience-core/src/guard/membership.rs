//! What this process knows of its fleet. Until it joins one, it is a fleet of one.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::ledger::{Ledger, LedgerAnswer, Question};
use crate::base::check::{Check, require};
use crate::base::name::Name;
use crate::base::sync::{AtomicI64, AtomicU64, Mutex, lock};
use crate::base::time::Time;

/// Where an operator holds a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Force {
    Open,
    Closed,
}

pub(crate) struct Membership {
    /// The service's name, and its ledger.
    pub(crate) joined: OnceLock<(Name, Arc<dyn Ledger>)>,
    /// Zero until it is known.
    size: AtomicU32,
    /// The ledger counts quotas from this time. `NEVER` while it cannot be reached.
    sharing_from: AtomicI64,
    pub(crate) forces: Mutex<BTreeMap<String, Force>>,
    /// Exchanges with the ledger that failed, and answers that came too late to wait for.
    pub(crate) errors: AtomicU64,
    pub(crate) late: AtomicU64,
}

impl Membership {
    pub(crate) fn size(&self) -> u32 {
        self.size.load(Relaxed).max(1)
    }

    /// Says whether that changes it.
    pub(crate) fn resize(&self, size: u32) -> bool {
        self.size.swap(size.max(1), Relaxed).max(1) != size.max(1)
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.sharing_from.load(Relaxed) != Time::NEVER.0
    }

    pub(crate) fn is_sharing(&self, now: Time) -> bool {
        now.0 >= self.sharing_from.load(Relaxed)
    }

    pub(crate) fn share_from(&self, time: Time) {
        self.sharing_from.store(time.0, Relaxed);
    }

    pub(crate) fn ask(
        &self,
        question: Question,
        reply: impl FnOnce(Option<LedgerAnswer>) + Send + 'static,
    ) {
        if let Some((_, ledger)) = self.joined.get() {
            ledger.ask(question, Box::new(reply));
        }
    }

    pub(crate) fn force(&self, name: &str) -> Option<Force> {
        lock(&self.forces).get(name).copied()
    }
}

impl Default for Membership {
    fn default() -> Self {
        Self {
            joined: OnceLock::new(),
            size: AtomicU32::new(0),
            sharing_from: AtomicI64::new(Time::NEVER.0),
            forces: Mutex::default(),
            errors: AtomicU64::new(0),
            late: AtomicU64::new(0),
        }
    }
}

impl fmt::Debug for Membership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Membership").field("size", &self.size).finish_non_exhaustive()
    }
}

/// For the key `fleet` of a config.
pub(super) fn check(fleet: bool) -> Check {
    require(!fleet || cfg!(feature = "fleet"), "fleet", || {
        "this needs the feature `fleet` of resilience-core; enable it and rebuild, or remove this"
            .to_owned()
    })
}

pub(super) fn warning(fleet: bool, membership: &Membership) -> Option<String> {
    (fleet && membership.size.load(Relaxed) == 0).then(|| {
        "it has `fleet = true`, but until this process joins a fleet it takes the whole; call \
         `Fleet::join` before `install`"
            .to_owned()
    })
}
