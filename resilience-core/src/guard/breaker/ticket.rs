//! What a breaker's rule gives out: tickets, and moves to another state.

use crate::report::event::{BreakerState, TransitionCause};

pub(super) type Move = (BreakerState, TransitionCause);

/// Proof that an attempt was admitted. Its outcome counts only in the same generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(crate) generation: u32,
    /// The probe's number in its round, from 1, or 0 for an ordinary attempt.
    pub(crate) probe: u32,
    pub(crate) kind: TicketKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TicketKind {
    Classic,
    /// An adaptive breaker's. While all is well, its success is not looked at.
    Plain,
    /// Its time is looked at even then.
    Sampled,
    /// It counts against the limit.
    Permit,
    /// For the rest of a body after a checkpoint, whose time says nothing.
    Untimed,
}
