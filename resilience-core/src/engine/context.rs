//! The attempts that enclose the code now running.
//!
//! Each call owns its [`Frame`], and lends it to a thread-local stack for the length of
//! one poll. So the context follows the future across threads and cannot outlive a poll.

use std::cell::RefCell;
use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tokio::task;
use uuid::Uuid;

use crate::value::time::{Span, Time};

thread_local! {
    static STACK: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

struct Entry {
    /// A body that runs a `LocalSet` polls other tasks inside its own poll.
    task: Option<task::Id>,
    frame: Frame,
}

/// What holds for one attempt, and is cleared for the next.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks {
    /// Given on first need, so that an [`Effect`] can find the attempt it belongs to.
    id: Option<NonZeroU64>,
    pub(crate) hint: Option<Span>,
    /// The length of the limit that is cutting the attempt off, while its body is dropped.
    pub(crate) cut_off: Option<Span>,
    /// Effects under way, which may yet prove not to have happened.
    pub(crate) open_effects: u32,
    pub(crate) effect: bool,
    pub(crate) nested_gave_up: bool,
    pub(crate) used_key: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    /// The attempt, from 1. A frame at 0 is a server's request, whose deadline came from a header.
    pub(crate) number: u32,
    pub(crate) deadline: Time,
    /// Nil until it is asked for.
    pub(crate) key: Uuid,
    /// The address of the breaker that this attempt is a probe of, or 0.
    pub(crate) probe_of: usize,
    /// The address of the bulkhead that this attempt has a slot in, or 0.
    pub(crate) slot_in: usize,
    /// Checkpoints that the call has yet to act on.
    pub(crate) checkpoints: u32,
    /// An effect was marked at some point of the call.
    pub(crate) ever_marked: bool,
    /// The body makes keyed writes that one error's `had_no_effect` cannot speak for.
    pub(crate) wrote: bool,
    pub(crate) marks: Marks,
}

impl Frame {
    #[inline]
    pub(crate) fn new(deadline: Time) -> Self {
        Self {
            number: 0,
            deadline,
            key: Uuid::nil(),
            probe_of: 0,
            slot_in: 0,
            checkpoints: 0,
            ever_marked: false,
            wrote: false,
            marks: Marks::default(),
        }
    }

    pub(crate) fn mark_effect(&mut self) {
        self.marks.effect = true;
        self.ever_marked = true;
    }

    pub(crate) fn has_effect(&self) -> bool {
        self.marks.effect || self.marks.open_effects > 0
    }

    /// Runs `code` with this frame innermost.
    #[inline]
    pub(crate) fn enter<R>(&mut self, code: impl FnOnce() -> R) -> R {
        struct Lent<'a>(&'a mut Frame);

        impl Drop for Lent<'_> {
            #[inline]
            fn drop(&mut self) {
                with_stack(|stack| stack.pop().map(|entry| *self.0 = entry.frame));
            }
        }

        with_stack(|stack| stack.push(Entry { task: task::try_id(), frame: *self }));
        let _lent = Lent(self);
        code()
    }
}

/// `None` while the thread is shutting down, when nothing is enclosed any more.
#[inline]
fn with_stack<R>(read: impl FnOnce(&mut Vec<Entry>) -> R) -> Option<R> {
    STACK.try_with(|stack| read(&mut stack.borrow_mut())).ok()
}

/// The first answer from the frames of this task, innermost first.
#[inline]
pub(crate) fn find<R>(mut ask: impl FnMut(&mut Frame) -> Option<R>) -> Option<R> {
    with_stack(|stack| {
        let mut own = stack.iter_mut().rev().take_while(|entry| entry.task == task::try_id());
        own.find_map(|entry| ask(&mut entry.frame))
    })?
}

#[inline]
pub(crate) fn innermost<R>(edit: impl FnOnce(&mut Frame) -> R) -> Option<R> {
    let mut edit = Some(edit);
    find(|frame| edit.take().map(|edit| edit(frame)))
}

#[inline]
pub(crate) fn any(mut holds: impl FnMut(&Frame) -> bool) -> bool {
    find(|frame| holds(frame).then_some(())).is_some()
}

#[inline]
pub(crate) fn for_each(mut visit: impl FnMut(&mut Frame)) {
    find(|frame| {
        visit(frame);
        None::<()>
    });
}

/// The earliest deadline of the enclosing frames.
pub(crate) fn deadline() -> Time {
    let mut earliest = Time::NEVER;
    for_each(|frame| earliest = earliest.min(frame.deadline));
    earliest
}

/// An effect under way in an enclosing attempt. It marks that attempt for good when
/// dropped, unless it is [lifted](Self::lift).
#[derive(Debug)]
pub(crate) struct Effect(NonZeroU64);

impl Effect {
    pub(crate) fn open() -> Option<Self> {
        static IDS: AtomicU64 = AtomicU64::new(0);
        innermost(|frame| {
            frame.marks.open_effects = frame.marks.open_effects.saturating_add(1);
            let fresh = || NonZeroU64::MIN.saturating_add(IDS.fetch_add(1, Relaxed));
            Self(*frame.marks.id.get_or_insert_with(fresh))
        })
    }

    /// Whether it marks the innermost attempt. A stored future can be polled by another.
    pub(crate) fn is_current(&self) -> bool {
        innermost(|frame| frame.marks.id == Some(self.0)).unwrap_or(true)
    }

    /// There is proof that it did not happen.
    pub(crate) fn lift(self) {
        self.close(false);
        std::mem::forget(self);
    }

    fn close(&self, happened: bool) {
        find(|frame| {
            (frame.marks.id == Some(self.0)).then(|| {
                frame.marks.open_effects = frame.marks.open_effects.saturating_sub(1);
                if happened {
                    frame.mark_effect();
                }
            })
        });
    }
}

impl Drop for Effect {
    fn drop(&mut self) {
        self.close(true);
    }
}
