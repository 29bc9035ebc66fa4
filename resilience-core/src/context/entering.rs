//! Puts an attempt on the thread's stack for the length of one poll.

use std::mem;

use tokio::task;

use super::frame::Frame;
use super::notes::Notebook;
use super::stack::{Scope, note_ended_call, with_stack};
use super::waits::WaitLog;

impl Frame {
    /// Runs `code` with this frame innermost.
    #[inline]
    pub(crate) fn enter<R>(
        self,
        notes: &mut Notebook,
        waits: &mut WaitLog,
        code: impl FnOnce() -> R,
    ) -> R {
        struct Entered<'a>(&'a mut Notebook, &'a mut WaitLog);

        impl Drop for Entered<'_> {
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
        let _entered = Entered(notes, waits);
        code()
    }
}
