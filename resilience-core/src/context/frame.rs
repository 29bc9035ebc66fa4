//! What code can learn of an attempt that encloses it.

use super::priority::Priority;
use crate::base::time::{Nanos, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// With its number, from 1.
    Attempt(u32),
    /// A server's request, whose deadline came from a header.
    Request,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    pub(crate) role: Role,
    /// The number of the attempt's function, or 0.
    pub(crate) function: u32,
    pub(crate) deadline: Time,
    /// The length of the shortest configured time limit, which a header's never is.
    pub(crate) limit: Nanos,
    /// In a server's request, the caller's deadline.
    pub(crate) caller: Option<Time>,
    /// The addresses of a breaker and a bulkhead that nested calls enter on its permits, or zeros.
    pub(crate) lent: [usize; 2],
    /// The length of the limit that is cutting the attempt off, while its body is dropped.
    pub(crate) cut_off: Option<Nanos>,
    /// The attempt's place in its own call's `endpoints`.
    pub(crate) endpoint: Option<usize>,
    /// Its call or an enclosing one has `hedge_after`. Hedges in two layers would multiply.
    pub(crate) may_hedge: bool,
    pub(crate) priority: Priority,
    /// Its own call has `idempotent = true`.
    #[cfg_attr(not(feature = "http"), allow(dead_code))]
    pub(crate) is_idempotent: bool,
}

impl Frame {
    pub(crate) fn request(deadline: Time) -> Self {
        Self { deadline, caller: Some(deadline), ..Self::unlimited(Role::Request) }
    }

    #[inline]
    pub(crate) fn unlimited(role: Role) -> Self {
        Self {
            role,
            function: 0,
            deadline: Time::NEVER,
            limit: Nanos::MAX,
            caller: None,
            lent: [0; 2],
            cut_off: None,
            endpoint: None,
            may_hedge: false,
            priority: Priority::Normal,
            is_idempotent: false,
        }
    }

    pub(super) fn inherit(&mut self, outer: &Self) {
        self.deadline = self.deadline.min(outer.deadline);
        self.limit = self.limit.min(outer.limit);
        self.caller = self.caller.into_iter().chain(outer.caller).min();
        self.cut_off = self.cut_off.or(outer.cut_off);
        self.priority = self.priority.max(outer.priority);
        self.may_hedge |= outer.may_hedge;
    }
}
