//! The shape of a mechanism that admits attempts: admit, then settle.

use std::num::NonZeroU32;
use std::task::Waker;

use super::Observable;
use super::line::Turn;
use crate::base::shared::Ref;
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::transient::Outcome;
use crate::outcome::error::Refusal;

pub(crate) enum Admission<P> {
    Pass(P),
    /// The pass is good once [`Gate::poll_turn`] has served it.
    Wait(P),
    /// The attempt goes in on the pass of one that encloses it.
    Nested,
    Refuse(Refusal),
}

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

pub(crate) trait Gate: Observable {
    const REFUSAL: Refusal;
    /// Whether a checkpoint settles the pass as a success, and asks for another.
    const RENEWED_AT_CHECKPOINTS: bool;
    /// What an admitted attempt holds until it is settled.
    type Pass;

    /// `is_nested` says whether an enclosing attempt holds a pass that it [shares](Self::shares).
    fn admit(
        this: &Ref<Self>,
        clock: &mut Clock,
        is_nested: impl FnOnce() -> bool,
    ) -> Admission<Self::Pass>;

    /// The attempt is over. Hooks run before it is settled, so this frees what others wait for.
    fn release(&self, _pass: &mut Self::Pass) {}

    /// Every pass comes back here, also that of an attempt that never ran or was dropped.
    fn settle(&self, pass: Self::Pass, ending: Ending, timing: impl FnOnce() -> Timing);

    /// Settles a pass at a checkpoint, as a success whose time says nothing: it is mostly idle.
    fn checkpoint(&self, pass: Self::Pass) {
        self.settle(pass, Ending::of(Outcome::Success), || Timing::NONE);
    }

    /// What a body runs on with after a checkpoint, if it need not be admitted again.
    fn pass_after_checkpoint(&self) -> Option<Self::Pass> {
        None
    }

    /// Whether a call's first retry, or a later one, would only add to the trouble.
    fn bars_retry(&self, _is_first: bool) -> bool {
        false
    }

    /// Whether it sees no trouble, and so has room for an attempt that is not needed.
    fn is_calm(&self) -> bool {
        true
    }

    /// Whether calls nested in the holder go in on this pass.
    fn shares(pass: &Self::Pass) -> bool;

    fn poll_turn(&self, _pass: &mut Self::Pass, _waker: &Waker, _now: Time) -> Turn<()> {
        Turn::Served(())
    }

    /// Whether an attempt whose turn has come, after `waited`, should run in the time `left`.
    fn is_worth_starting(&self, _waited: Nanos, _left: Nanos) -> bool {
        true
    }

    /// If it is sure to refuse every attempt now, the time when that ends.
    fn shut_until(&self, _now: Time) -> Option<Time> {
        None
    }

    /// Whether an attempt's start must be noted. `is_limited` says whether it has a deadline,
    /// or serves a request.
    fn needs_time(&self, _is_limited: impl FnOnce() -> bool) -> bool {
        false
    }

    /// A call ended because of its refusal.
    fn count_refusal(&self) {}

    /// What is wrong with its settings, for attempts that time out after `limit`.
    fn conflict_with(&self, _limit: Nanos) -> Option<String> {
        None
    }
}
