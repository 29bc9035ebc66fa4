//! What a breaker goes by: its config, with the defaults filled in.

use crate::base::time::Nanos;

/// What a breaker's rates are taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Attempts(u32),
    Time(Nanos),
}

impl Extent {
    pub(super) fn most_calls(self) -> u32 {
        match self {
            Self::Attempts(attempts) => attempts,
            Self::Time(_) => u32::MAX,
        }
    }
}

/// Who decides the state: the outcomes, or a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Automatic,
    ForcedOpen,
    ForcedClosed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(super) is_adaptive: bool,
    pub(super) failure_rate: f64,
    pub(super) extent: Extent,
    pub(super) min_calls: u32,
    pub(super) consecutive_failures: Option<u32>,
    pub(super) slow_calls: Option<(Nanos, f64)>,
    pub(super) open_for: Nanos,
    pub(super) probes: u32,
    pub(super) max_keys: u32,
    pub(super) force: Mode,
}
