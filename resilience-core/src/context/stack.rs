//! The thread's stack of scopes, which works until the thread's very end.
//!
//! A thread-local that has a destructor is gone for the destructors that run after it, and those
//! may make calls too. So the stack has none, and a second thread-local frees its memory.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use crate::context::Scope;

thread_local! {
    static STACK: ManuallyDrop<RefCell<Stack>> = const {
        ManuallyDrop::new(RefCell::new(Stack { scopes: Vec::new(), depth: 0, hidden: 0, is_ending: false }))
    };
    static AT_THREAD_END: FreesStack = const { FreesStack };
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
    struct Restore(usize);

    impl Drop for Restore {
        fn drop(&mut self) {
            with_stack(|stack| stack.hidden = self.0);
        }
    }

    let _restore = with_stack(|stack| Restore(std::mem::replace(&mut stack.hidden, stack.depth)));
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
