//! What the entries of a config have in common, whatever they set up.

use std::fmt::Debug;

use super::membership::Membership;
use crate::base::check::Check;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Breaker,
    Budget,
    Bulkhead,
    RateLimit,
    Policy,
    Function,
}

impl Kind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Breaker => "breaker",
            Self::Budget => "budget",
            Self::Bulkhead => "bulkhead",
            Self::RateLimit => "rate_limit",
            Self::Policy => "policy",
            Self::Function => "function",
        }
    }

    /// Its table in a config file.
    pub(crate) fn section(self) -> &'static str {
        match self {
            Self::Breaker => "breakers",
            Self::Budget => "budgets",
            Self::Bulkhead => "bulkheads",
            Self::RateLimit => "rate_limits",
            Self::Policy => "policies",
            Self::Function => "functions",
        }
    }
}

/// The settings of one entry, each of which may be left unset.
pub(crate) trait EntryConfig: Clone + Debug + Default + 'static {
    const KIND: Kind;

    /// The keys that this sets, and the others from `base`.
    fn over(&self, base: &Self) -> Self;

    /// With what it inherits.
    fn starting_from(&self, defaults: &Self) -> Self {
        self.over(defaults)
    }

    fn check(&self) -> Check;

    /// Refuses what no defaults could make valid, so that a file's mistake gets the line of its key.
    #[cfg(feature = "serde")]
    fn check_without_defaults(&self) -> Check {
        self.check()
    }

    /// Also refuses what only an entry may set.
    fn check_as_defaults(&self) -> Check {
        self.check()
    }

    /// What is wrong with settings that are each valid.
    fn warning(&self, _fleet: &Membership) -> Option<String> {
        None
    }

    /// For an entry from code that replaces `earlier`: keeps what only a file can set or lift.
    fn keep_file_keys(&mut self, _earlier: &Self) {}
}

/// Work that may run a listener, and so must wait until no lock is held.
pub(crate) type Deferred = Box<dyn FnOnce()>;
