//! What a server's error means for the work in hand, whichever driver reports it.

use crate::classify::transient::{Outcome, Verdict};
use crate::context::effects::Effect;
use crate::context::pending::PendingEffect;
use crate::context::waits;

/// The labels are for logs and events.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// It lost to another transaction or to a change of the schema, on a healthy server.
    Conflict(&'static str),
    /// The server would not take it on.
    Unavailable(&'static str),
    Lost,
    /// A write reached a server that takes none, as after a failover. A retry would most
    /// likely get the same connection.
    ReadOnly,
    /// It ran too long, or someone stopped it. A retry would add the same load again.
    Cancelled,
    /// The server is out of disk or memory, or its data is damaged.
    Broken,
    /// The server cannot say whether it happened.
    Undecided,
    /// The data broke a constraint, or a trigger turned it down.
    Violation,
    /// A healthy server found fault with the statement or the user.
    Rejected,
    Unknown,
}

impl Fault {
    /// By the first two characters of a SQLSTATE, on which PostgreSQL and MySQL agree.
    pub(super) fn of_class(state: &str) -> Self {
        match state.get(..2).unwrap_or_default() {
            "22" | "23" | "27" | "44" | "45" | "P0" => Self::Violation,
            "02" | "0A" | "20" | "21" | "24" | "25" | "26" | "28" | "2B" | "2D" | "2F" | "34"
            | "3B" | "3D" | "3F" | "42" | "54" => Self::Rejected,
            _ => Self::Unknown,
        }
    }

    pub(super) fn verdict(self) -> Verdict {
        let impaired = |label| Verdict::permanent(label).counting_as(Outcome::Failure);
        match self {
            Self::Conflict(label) => {
                Verdict::transient(label).without_effect().counting_as(Outcome::Success)
            }
            Self::Unavailable(label) => Verdict::transient(label).without_effect(),
            Self::Lost => Verdict::transient("connection_lost"),
            Self::ReadOnly => impaired("read_only"),
            Self::Cancelled => impaired("cancelled"),
            Self::Broken => impaired("server_fault"),
            Self::Undecided => impaired("undecided"),
            Self::Violation | Self::Rejected => Verdict::permanent("database"),
            Self::Unknown => Verdict::permanent("database").counting_as(Outcome::Ignore),
        }
    }

    /// Whether, as the answer to a commit, it proves that nothing was committed.
    ///
    /// `Rejected` does not: "no transaction is active" is also the answer once it has committed.
    fn refuses_commit(self) -> bool {
        matches!(self, Self::Conflict(_) | Self::Unavailable(_) | Self::ReadOnly | Self::Violation)
    }
}

/// Runs a commit, and marks an effect on the attempt unless the server's answer is a refusal.
pub(super) async fn commit<E>(
    commit: impl Future<Output = Result<(), E>>,
    answer: fn(&E) -> Option<Fault>,
) -> Result<(), E> {
    let effect = PendingEffect::open(Effect::Write);
    let result = waits::accounted(commit).await;
    if result.as_ref().err().and_then(answer).is_some_and(Fault::refuses_commit) {
        effect.into_iter().for_each(PendingEffect::lift);
    }
    result
}
