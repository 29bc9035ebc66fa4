//! What a guard is told when an attempt hands back its permit.

use std::num::NonZeroU32;

use crate::base::time::Nanos;
use crate::classify::transient::Outcome;

/// How an attempt ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ending {
    pub(crate) outcome: Outcome,
    /// Its time ran out. The outcome is then `Ignore` if a queue or a caller left it too little.
    pub(crate) unanswered: bool,
    /// Only for an attempt made while serving a request.
    pub(crate) allowance: Option<Allowance>,
}

impl Ending {
    #[inline]
    pub(crate) fn of(outcome: Outcome) -> Self {
        Self { outcome, unanswered: false, allowance: None }
    }
}

/// How long an attempt took, beside its shortest configured time limit, own or enclosing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub(crate) took: Nanos,
    /// `Nanos::MAX` if it has none.
    pub(crate) limit: Nanos,
}

impl Timing {
    pub(crate) const NONE: Self = Self { took: Nanos::ZERO, limit: Nanos::MAX };
}

/// The time that an attempt had when it began. In milliseconds, to keep a call small.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance([NonZeroU32; 2]);

impl Allowance {
    pub(crate) fn new(from_caller: Nanos, configured: Nanos) -> Self {
        Self([from_caller, configured].map(|time| {
            let millis = u32::try_from(time.nanos().div_ceil(1_000_000)).unwrap_or(u32::MAX);
            NonZeroU32::new(millis).unwrap_or(NonZeroU32::MIN)
        }))
    }

    /// What was left of the request's deadline. Without one, 49 days.
    pub(crate) fn callers(self) -> Nanos {
        Nanos::from_millis(self.0[0].get().into())
    }

    /// The shortest timeout, own or enclosing. Without one, 49 days.
    pub(crate) fn configured(self) -> Nanos {
        Nanos::from_millis(self.0[1].get().into())
    }
}
