//! The changes of a limit, and their lines in the log.

use crate::base::name::Name;

/// Why a limit changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Late,
    Slow,
    Silent,
    Quick,
    Futile,
    Unneeded,
    Stuck,
}

/// A change that has yet to be logged.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LimitChange(pub(super) Reason, pub(super) Option<f64>);

impl LimitChange {
    /// The caller holds no lock.
    pub(crate) fn log(self, kind: &str, name: &Name) {
        let reason = match self.0 {
            Reason::Late => "most attempts take too long",
            Reason::Slow => "successes are still slow",
            Reason::Silent => "attempts time out, and none is answered",
            Reason::Quick => "successes are quick",
            Reason::Futile => "holding back made nothing quicker",
            Reason::Unneeded => "it has held nothing back for a while",
            Reason::Stuck => "no attempt has ended for a while",
        };
        match self.1 {
            Some(limit) => {
                tracing::debug!(target: "resilience", kind, %name, limit, reason, "limit changed")
            }
            None => tracing::debug!(target: "resilience", kind, %name, reason, "limit lifted"),
        }
    }
}
