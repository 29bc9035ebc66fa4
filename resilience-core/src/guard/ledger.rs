//! What a process and its fleet say to each other about a quota that they share.

use crate::base::name::Name;
use crate::base::time::Nanos;

/// Whoever counts the fleet's quotas.
pub(crate) trait Ledger: Send + Sync {
    /// Returns at once. The reply runs later on another thread, with `None` if no answer came.
    fn ask(&self, question: Question, reply: LedgerReply);
}

pub(crate) type LedgerReply = Box<dyn FnOnce(Option<LedgerAnswer>) + Send>;

/// Identifies a grant, so that it is undone only while it is the latest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp(pub(crate) i64);

/// Which quota is meant.
#[derive(Clone, Debug)]
pub(crate) struct Account {
    pub(crate) name: Name,
    pub(crate) key: Option<Name>,
}

#[derive(Debug)]
pub(crate) struct Question {
    pub(crate) account: Account,
    pub(crate) interval: Nanos,
    /// An interval for each of a burst but the first.
    pub(crate) lead: Nanos,
    /// The attempts that are waiting, and how long the most patient can.
    pub(crate) wanted: u64,
    pub(crate) patience: Nanos,
    /// The most time's worth of permits to grant at once, besides a burst.
    pub(crate) span: Nanos,
    /// An earlier answer booked this process a turn, which has come.
    pub(crate) has_turn: bool,
    /// What is left of a pause that began here.
    pub(crate) pause: Nanos,
    /// Attempts that went without a permit, because an answer was late.
    pub(crate) owed: u64,
    /// The permits at the end of a grant that nobody used.
    pub(crate) unused: (Stamp, u64),
}

impl Question {
    /// One that wants nothing, and has nothing to tell.
    pub(crate) fn about(account: Account) -> Self {
        let (interval, lead, patience, span, pause, unused) = Default::default();
        Self {
            account,
            interval,
            lead,
            wanted: 0,
            patience,
            span,
            has_turn: false,
            pause,
            owed: 0,
            unused,
        }
    }
}

/// Its times count from when it was given.
#[derive(Debug, Default)]
pub(crate) struct LedgerAnswer {
    /// Permits. Number `n`, from 0, may start at `first`, plus `n` intervals less the `slack`.
    pub(crate) granted: u64,
    pub(crate) first: Nanos,
    pub(crate) slack: Nanos,
    /// Longer than was asked for, while pauses have slowed the fleet down.
    pub(crate) interval: Nanos,
    pub(crate) stamp: Stamp,
    /// When this process could next have a permit, and whether that is kept for it.
    pub(crate) turn: Nanos,
    pub(crate) is_booked: bool,
    pub(crate) paused_for: Nanos,
    /// The ledger is too full to count this quota, and the rest says nothing.
    pub(crate) has_no_room: bool,
}
