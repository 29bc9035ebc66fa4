//! The thread's stack of scopes, which works until the thread's very end.
//!
//! A thread-local that has a destructor is gone for the destructors that run after it, and those
//! may make calls too. So the stack has none, and a second thread-local frees its memory.

use super::priority::Priority;
use crate::base::sync::Mutex;
use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};

use tokio::task;

use super::frame::{Frame, Role};
use super::notes::{Notebook, SharedNotes};
use crate::base::sync::lock;
use crate::base::time::Time;

thread_local! {
    static STACK: ManuallyDrop<RefCell<Stack>> = const {
        ManuallyDrop::new(RefCell::new(Stack { scopes: Vec::new(), depth: 0, hidden: 0, is_ending: false }))
    };
    static AT_THREAD_END: FreesStack = const { FreesStack };
}

pub(crate) struct Scope {
    /// A body that runs a `LocalSet` polls other tasks inside its own poll.
    pub(super) task: Option<task::Id>,
    /// With the limits of the scopes around it folded in, so that nothing has to walk the stack.
    pub(crate) frame: Frame,
    pub(crate) notes: Notebook,
    /// A call that may have written has ended inside it. The scope around it hears when it closes.
    pub(super) call_ended: bool,
}

impl Scope {
    fn vacant() -> Self {
        let frame = Frame::request(Time::NEVER);
        Self { task: None, frame, notes: Notebook::new(), call_ended: false }
    }

    #[inline]
    fn visit<R>(&mut self, edit: impl FnOnce(&mut Self) -> R) -> R {
        match self.notes.link.clone() {
            None => edit(self),
            Some(link) => self.with_shared_notes(&link, edit),
        }
    }

    /// Runs `edit` with the shared notes in place of this scope's.
    #[cold]
    fn with_shared_notes<R>(
        &mut self,
        link: &Mutex<SharedNotes>,
        edit: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let mut shared = lock(link);
        mem::swap(&mut *self.notes, &mut shared.notes);
        let result = edit(self);
        mem::swap(&mut *self.notes, &mut shared.notes);
        result
    }
}

/// Closed scopes stay in place to be filled again, which is quicker than moving them in and out.
pub(crate) struct Stack {
    scopes: Vec<Scope>,
    depth: usize,
    /// How many of the outermost scopes are out of sight.
    hidden: usize,
    is_ending: bool,
}

struct FreesStack;

impl Drop for FreesStack {
    fn drop(&mut self) {
        with_stack(Stack::free_closed);
    }
}

#[inline]
pub(crate) fn with_stack<R>(edit: impl FnOnce(&mut Stack) -> R) -> R {
    // Unlike `with`, this is inlined.
    let edited = STACK.try_with(|stack| edit(&mut stack.borrow_mut()));
    edited.expect("a thread-local without a destructor is always there")
}

/// Runs `code` with every open scope out of sight.
pub(crate) fn hide<R>(code: impl FnOnce() -> R) -> R {
    struct Unhide(usize);

    impl Drop for Unhide {
        fn drop(&mut self) {
            with_stack(|stack| stack.hidden = self.0);
        }
    }

    let _restore = with_stack(|stack| Unhide(std::mem::replace(&mut stack.hidden, stack.depth)));
    code()
}

impl Stack {
    /// The outermost first.
    #[inline]
    pub(crate) fn open_scopes(&mut self) -> &mut [Scope] {
        &mut self.scopes[self.hidden..self.depth]
    }

    /// One more scope, for the caller to fill.
    #[inline]
    pub(crate) fn open(&mut self) -> &mut Scope {
        if self.depth == self.scopes.len() {
            self.grow();
        }
        self.depth += 1;
        &mut self.scopes[self.depth - 1]
    }

    #[inline]
    pub(super) fn is_nested(&self) -> bool {
        self.depth > self.hidden + 1
    }

    /// Folds the limits of the scope around the innermost into it.
    pub(super) fn inherit(&mut self) {
        if let [.., outer, scope] = self.open_scopes() {
            if outer.task == scope.task {
                scope.frame.inherit(&outer.frame);
            }
        }
    }

    #[inline]
    pub(crate) fn close<R>(&mut self, empty: impl FnOnce(&mut Scope) -> R) -> R {
        self.depth -= 1;
        let result = empty(&mut self.scopes[self.depth]);
        if self.is_ending {
            self.free_closed();
        }
        result
    }

    #[cold]
    fn grow(&mut self) {
        // Its first use registers its destructor.
        let _ = AT_THREAD_END.try_with(|_| ());
        self.scopes.push(Scope::vacant());
    }

    #[cold]
    fn free_closed(&mut self) {
        self.is_ending = true;
        self.scopes.truncate(self.depth);
        self.scopes.shrink_to_fit();
    }
}

/// Whether there may be a scope around the code now running.
#[inline]
pub(crate) fn is_open() -> bool {
    with_stack(|stack| stack.depth > stack.hidden)
}

/// How many scopes this thread has open, in sight or not.
pub(crate) fn depth() -> usize {
    with_stack(|stack| stack.depth)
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

/// Whether an enclosing attempt lends its permit for the guard at this address.
#[inline]
pub(crate) fn is_lent(guard: usize) -> bool {
    find(|scope| scope.frame.lent.contains(&guard).then_some(())).is_some()
}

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

/// The lowest of the enclosing frames'.
#[inline]
pub(crate) fn priority() -> Priority {
    own_scope(|scope| scope.frame.priority).unwrap_or_default()
}

/// Tells every enclosing call that a nested one, which may have written, has ended.
#[inline]
pub(crate) fn note_ended_call() {
    innermost(|scope| {
        if !scope.notes.is_blank() {
            scope.notes.effects.note_nested_call();
        }
        scope.call_ended = true;
    });
}
