//! Puts an attempt on the thread's stack for the length of one poll.

use std::mem::{self, ManuallyDrop};

use tokio::task;

use super::frame::Frame;
use super::notes::Notebook;
use super::stack::{Scope, note_ended_call, with_stack};
use super::waits::WaitLog;

struct Entered<'a>(&'a mut Notebook, &'a mut WaitLog);

impl Entered<'_> {
    #[inline(always)]
    fn leave(&mut self) {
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

/// Only a panic gets here, since a destructor is not inlined.
impl Drop for Entered<'_> {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Frame {
    /// Runs `code` with this frame innermost.
    #[inline(always)]
    pub(crate) fn enter<R>(
        self,
        notes: &mut Notebook,
        waits: &mut WaitLog,
        code: impl FnOnce() -> R,
    ) -> R {
        let task = task::try_id();
        with_stack(|stack| {
            let scope = stack.open();
            (scope.task, scope.frame, scope.call_ended) = (task, self, false);
            if !notes.is_blank() {
                mem::swap(notes, &mut scope.notes);
            }
            if stack.is_nested() {
                stack.inherit();
            }
        });
        waits.swap_with_current();
        let entered = Entered(notes, waits);
        let result = code();
        ManuallyDrop::new(entered).leave();
        result
    }
}
