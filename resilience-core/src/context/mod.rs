//! The attempts that enclose the code now running.
//!
//! For the length of one poll, an attempt lends its [`Frame`] and its call's [`Notes`] to a
//! thread-local stack. So the context follows the future across threads and cannot outlive a poll.

pub mod attempt;
pub(crate) mod carrying;
pub(crate) mod effects;
pub(crate) mod key;
pub(crate) mod pending;
mod stack;
mod tasks;
pub(crate) mod types;
pub(crate) mod waits;
#[cfg(feature = "http")]
pub(crate) mod writes;

use std::mem;
use std::ops::{Deref, DerefMut};
use std::panic::Location;

use tokio::task;

use self::carrying::Link;
use self::effects::Effects;
pub(crate) use self::stack::hide;
use self::stack::with_stack;
use self::waits::Waits;
use crate::base::time::{Nanos, Time};

pub(crate) struct Scope {
    /// A body that runs a `LocalSet` polls other tasks inside its own poll.
    task: Option<task::Id>,
    /// With the limits of the scopes around it folded in, so that nothing has to walk the stack.
    pub(crate) frame: Frame,
    pub(crate) notes: Notebook,
    /// A call that may have written has ended inside it. The scope around it hears when it closes.
    call_ended: bool,
}

impl Scope {
    pub(crate) fn vacant() -> Self {
        let frame = Frame::request(Time::NEVER);
        Self { task: None, frame, notes: Notebook::default(), call_ended: false }
    }

    #[inline]
    fn visit<R>(&mut self, edit: impl FnOnce(&mut Self) -> R) -> R {
        match self.notes.link.clone() {
            None => edit(self),
            Some(link) => self.with_shared_notes(&link, edit),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// With its number, from 1.
    Attempt(u32),
    /// A server's request, whose deadline came from a header.
    Request,
}

/// For each gate, its address if nested calls go in on this attempt's pass, or else 0.
pub(crate) type SharedPasses = [usize; GATES];
pub(crate) const GATES: usize = 2;

/// What code can learn of an attempt that encloses it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    pub(crate) role: Role,
    pub(crate) deadline: Time,
    /// The length of the shortest configured time limit, which a header's never is.
    pub(crate) limit: Nanos,
    /// In a server's request, the caller's deadline.
    pub(crate) caller: Option<Time>,
    pub(crate) shared: SharedPasses,
    /// The length of the limit that is cutting the attempt off, while its body is dropped.
    pub(crate) cut_off: Option<Nanos>,
    /// The attempt's place in its own call's `endpoints`.
    pub(crate) endpoint: Option<usize>,
    /// Its call or an enclosing one has `hedge_after`. Hedges in two layers would multiply.
    pub(crate) may_hedge: bool,
    /// Its own call has `idempotent = true`.
    #[cfg_attr(not(feature = "http"), allow(dead_code))]
    pub(crate) is_idempotent: bool,
}

/// What code tells the call that encloses it. Attempts that run at once have these in common.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub(crate) effects: Effects,
    pub(crate) hint: Option<Nanos>,
    pub(crate) nested_gave_up: bool,
    /// The first `.await` that the author should hear of, where it is known.
    pub(crate) unseen_at: Option<&'static Location<'static>>,
    /// Checkpoints that the call has yet to act on.
    pub(crate) checkpoints: u32,
    /// Once the context has been carried to another task, the real notes. These are then a copy.
    pub(crate) link: Option<Link>,
    /// Only [`Notebook`] sets this. It is here because it fits in the padding.
    is_blank: bool,
}

/// Notes that know whether anything has had the chance to write in them. Most calls leave theirs
/// blank, like those of every closed scope, so there is nothing to lend or to take back.
#[derive(Debug)]
pub(crate) struct Notebook(Notes);

impl Notebook {
    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        self.0.is_blank
    }
}

impl Default for Notebook {
    #[inline]
    fn default() -> Self {
        Self(Notes { is_blank: true, ..Notes::default() })
    }
}

impl Deref for Notebook {
    type Target = Notes;

    #[inline]
    fn deref(&self) -> &Notes {
        &self.0
    }
}

impl DerefMut for Notebook {
    #[inline]
    fn deref_mut(&mut self) -> &mut Notes {
        self.0.is_blank = false;
        &mut self.0
    }
}

impl Notes {
    #[inline]
    pub(crate) fn start_attempt(&mut self) {
        self.take_back();
        self.effects.start_attempt();
        (self.hint, self.nested_gave_up) = (None, false);
    }
}

impl Frame {
    pub(crate) fn request(deadline: Time) -> Self {
        Self {
            role: Role::Request,
            deadline,
            limit: Nanos::MAX,
            caller: Some(deadline),
            shared: SharedPasses::default(),
            cut_off: None,
            endpoint: None,
            may_hedge: false,
            is_idempotent: false,
        }
    }

    fn inherit(&mut self, outer: &Self) {
        self.deadline = self.deadline.min(outer.deadline);
        self.limit = self.limit.min(outer.limit);
        self.caller = self.caller.into_iter().chain(outer.caller).min();
        self.cut_off = self.cut_off.or(outer.cut_off);
        self.may_hedge |= outer.may_hedge;
    }

    /// Runs `code` with this frame innermost.
    #[inline]
    pub(crate) fn enter<R>(
        self,
        notes: &mut Notebook,
        waits: &mut Waits,
        code: impl FnOnce() -> R,
    ) -> R {
        struct Lent<'a>(&'a mut Notebook, &'a mut Waits);

        impl Drop for Lent<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.1.swap_with_current();
                let give_back = |scope: &mut Scope| {
                    if !scope.notes.is_blank() {
                        mem::swap(self.0, &mut scope.notes);
                    }
                    scope.call_ended
                };
                if with_stack(|stack| stack.close(give_back)) {
                    note_ended_call();
                }
            }
        }

        let task = task::try_id();
        with_stack(|stack| {
            let scope = stack.open();
            (scope.task, scope.frame, scope.call_ended) = (task, self, false);
            if !notes.is_blank() {
                mem::swap(notes, &mut scope.notes);
            }
            if let [.., outer, scope] = stack.open_scopes() {
                if outer.task == task {
                    scope.frame.inherit(&outer.frame);
                }
            }
        });
        waits.swap_with_current();
        let _lent = Lent(notes, waits);
        code()
    }
}

/// Whether there may be a scope around the code now running.
#[inline]
pub(crate) fn is_open() -> bool {
    with_stack(|stack| !stack.open_scopes().is_empty())
}

/// The first answer from the scopes of this task, innermost first.
#[inline]
pub(crate) fn find<R>(mut ask: impl FnMut(&mut Scope) -> Option<R>) -> Option<R> {
    with_stack(|stack| {
        stack
            .open_scopes()
            .iter_mut()
            .rev()
            .take_while(|scope| scope.task == task::try_id())
            .find_map(|scope| scope.visit(&mut ask))
    })
}

#[inline]
pub(crate) fn innermost<R>(edit: impl FnOnce(&mut Scope) -> R) -> Option<R> {
    own_scope(|scope| scope.visit(edit))
}

/// The innermost scope, whose notes may be only a copy.
#[inline]
pub(crate) fn own_scope<R>(edit: impl FnOnce(&mut Scope) -> R) -> Option<R> {
    with_stack(|stack| {
        stack.open_scopes().last_mut().filter(|scope| scope.task == task::try_id()).map(edit)
    })
}

#[inline]
pub(crate) fn any(mut holds: impl FnMut(&Frame) -> bool) -> bool {
    find(|scope| holds(&scope.frame).then_some(())).is_some()
}

#[cfg(feature = "http")]
pub(crate) fn for_each(mut visit: impl FnMut(&mut Scope)) {
    find(|scope| {
        visit(scope);
        None::<()>
    });
}

/// What the enclosing attempts and request have in force.
#[inline]
pub(crate) fn enclosing() -> Option<Frame> {
    own_scope(|scope| scope.frame)
}

/// The place in its `endpoints` of the innermost attempt that has any.
pub(crate) fn endpoint() -> Option<usize> {
    find(|scope| match scope.frame.role {
        Role::Attempt(_) => scope.frame.endpoint,
        // A handler that runs inside its client's attempt is not part of it.
        Role::Request => Some(0),
    })
}

/// The earliest deadline of the enclosing frames.
pub(crate) fn deadline() -> Time {
    enclosing().map_or(Time::NEVER, |frame| frame.deadline)
}

/// Tells every enclosing call that a nested one, which may have written, has ended.
#[inline]
pub(crate) fn note_ended_call() {
    innermost(|scope| {
        scope.notes.effects.note_nested_call();
        scope.call_ended = true;
    });
}
