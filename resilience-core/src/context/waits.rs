//! What an attempt has waited for.
//!
//! A wait is *unseen* unless an operation of ours accounts for it, and may then have been a write.
//! An *operation* is one `.await` of an annotated body. A body whose `.await`s we do not know, as
//! under `Policy::run`, is one operation, which only an operation of ours can end.
//!
//! For the length of one poll, the attempt's [`WaitLog`] are in a thread-local cell. Our futures say
//! there that they were polled, and whoever polled them reads that afterwards.

use std::cell::Cell;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::effects::{Effect, Proof};
use super::stack::own_scope;

thread_local!(static CURRENT: Cell<WaitLog> = const { Cell::new(WaitLog::NONE) });

#[inline(always)]
fn edit<R>(change: impl FnOnce(&mut WaitLog) -> R) -> R {
    // Unlike `get` and `set`, these are inlined. One around all of `change` would not always be.
    let mut waits = CURRENT.try_with(Cell::get).unwrap_or(WaitLog::NONE);
    let result = change(&mut waits);
    _ = CURRENT.try_with(|current| current.set(waits));
    result
}

// What has made itself known during one poll of a future.
/// Something that we know is waiting.
const HEARD_KNOWN: u32 = 1;
/// An operation is waiting, and has noted that as unseen.
const HEARD_UNSEEN: u32 = 1 << 1;
/// Something that we know has run.
const HEARD_ANY: u32 = 1 << 2;
const HEARD: u32 = HEARD_KNOWN | HEARD_UNSEEN | HEARD_ANY;

// The latest operation that had an unseen wait, while an error can still speak for it.
/// It is waiting, or has failed.
const LATEST_OPEN: u32 = 1 << 3;
/// The same, outside any `.await` that we know.
const LATEST_LOOSE: u32 = 1 << 4;
/// It ended without an error, as a request does whatever its status.
const LATEST_ANSWERED: u32 = 1 << 5;
const LATEST: u32 = LATEST_OPEN | LATEST_LOOSE | LATEST_ANSWERED;

/// An operation before the latest had an unseen wait.
const EARLIER: u32 = 1 << 6;
/// The author has yet to hear of an await that could be an unseen wait.
const WANTS_NEWS: u32 = 1 << 7;
/// There has been one since. The notes have its place.
const NEWS: u32 = 1 << 8;
/// An operation has failed, so the body's error may be that one's, whatever it did afterwards.
const HAS_FAILED: u32 = 1 << 9;
#[cfg(feature = "http")]
const EVER_ANNOUNCED: u32 = 1 << 10;
/// The upper half counts requests that have been announced, and whose waits are accounted for.
const ONE_ANNOUNCED: u32 = 1 << 16;
const ANNOUNCED: u32 = !(ONE_ANNOUNCED - 1);

/// Bits in one word: with separate fields, each copy of the whole would wait for their stores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WaitLog {
    bits: u32,
}

impl WaitLog {
    pub(crate) const NONE: Self = Self { bits: 0 };
    pub(crate) const WANTING_NEWS: Self = Self { bits: WANTS_NEWS };

    #[inline(always)]
    fn has(&self, any: u32) -> bool {
        self.bits & any != 0
    }

    #[inline(always)]
    fn set(&mut self, field: u32, value: u32) {
        self.bits = self.bits & !field | value;
    }

    /// Changes places with the waits of the code now running.
    #[inline(always)]
    pub(super) fn swap_with_current(&mut self) {
        edit(|current| (*self, *current) = (*current, *self));
    }

    /// A proof covers only the operation that failed. Only the author can say that of an answer.
    #[inline]
    pub(crate) fn effect(&self, proof: Proof) -> Effect {
        let uncovered = match proof {
            Proof::None => EARLIER | LATEST,
            Proof::Rules => EARLIER | LATEST_ANSWERED,
            Proof::Authors => EARLIER,
        };
        if self.has(uncovered) { Effect::Unseen } else { Effect::None }
    }

    /// As [`effect`](Self::effect), and starts afresh.
    pub(crate) fn take(&mut self, proof: Proof) -> Effect {
        let effect = self.effect(proof);
        self.set(LATEST | EARLIER | HAS_FAILED, 0);
        effect
    }

    /// Whether there has been an await that we cannot account for. True at most once.
    #[inline]
    pub(crate) fn take_news(&mut self) -> bool {
        let had = self.has(NEWS);
        self.set(NEWS, 0);
        had
    }

    #[inline]
    fn note_news(&mut self, place: Option<&'static Location<'static>>) {
        #[cold]
        fn note_place(place: Option<&'static Location<'static>>) {
            own_scope(|scope| scope.notes.seldom().unseen_at = place);
        }

        if self.has(WANTS_NEWS) {
            self.set(WANTS_NEWS, NEWS);
            note_place(place);
        }
    }

    /// Another operation is at work, so no error can speak for the one before it.
    #[inline]
    fn move_on(&mut self) {
        if self.has(LATEST) {
            self.set(LATEST, EARLIER);
        }
    }

    #[inline]
    fn begin_unseen(&mut self, latest: u32, place: Option<&'static Location<'static>>) {
        self.bits |= if self.has(LATEST | HAS_FAILED) { EARLIER } else { 0 };
        self.set(LATEST, latest);
        self.note_news(place);
    }

    fn wait_loosely(&mut self) {
        if !self.has(LATEST_LOOSE) {
            self.begin_unseen(LATEST_LOOSE, None);
        }
    }
}

/// Runs one poll of a whole body.
#[inline(always)]
pub(crate) fn around_body<T>(poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
    edit(|waits| waits.set(HEARD, 0));
    let polled = poll();
    if polled.is_pending() {
        edit(|waits| {
            if !waits.has(HEARD_KNOWN | HEARD_UNSEEN | ANNOUNCED) {
                waits.wait_loosely();
            }
        });
    }
    polled
}

/// Runs code whose waits are nobody's.
pub(super) fn apart<R>(code: impl FnOnce() -> R) -> R {
    struct Restore(WaitLog);

    impl Drop for Restore {
        fn drop(&mut self) {
            self.0.swap_with_current();
        }
    }

    let _restore = Restore(CURRENT.replace(WaitLog::NONE));
    code()
}

/// Runs code that blocks, which is one unseen wait whatever it says of itself.
pub(crate) fn around_blocking<R>(code: impl FnOnce() -> R) -> R {
    struct Blocked;

    impl Drop for Blocked {
        fn drop(&mut self) {
            edit(WaitLog::wait_loosely);
        }
    }

    let _blocked = Blocked;
    code()
}

/// An operation of ours has been polled. What it may have changed, it reports by itself.
#[inline(always)]
pub(crate) fn account(is_waiting: bool) {
    edit(|waits| {
        waits.move_on();
        waits.bits |= if is_waiting { HEARD_ANY | HEARD_KNOWN } else { HEARD_ANY };
    });
}

/// The waits that follow belong to another operation than those before.
#[inline]
pub fn next_operation() {
    edit(WaitLog::move_on);
}

/// The body starts a task, which may write whether or not it is awaited.
#[track_caller]
pub fn starts_a_task() {
    let at = Location::caller();
    edit(|waits| {
        waits.bits |= EARLIER;
        waits.note_news(Some(at));
    });
}

/// An operation of ours is dropped halfway, so whatever is waited for next is something else.
pub(crate) fn abandon() {
    edit(|waits| waits.set(HEARD_KNOWN, 0));
}

/// Runs `future` as an operation of ours.
pub(crate) fn accounted<F: Future>(future: F) -> impl Future<Output = F::Output> {
    Accounted { future, is_waiting: false }
}

pin_project_lite::pin_project! {
    struct Accounted<F> {
        #[pin]
        future: F,
        is_waiting: bool,
    }

    impl<F> PinnedDrop for Accounted<F> {
        fn drop(this: Pin<&mut Self>) {
            if this.is_waiting {
                abandon();
            }
        }
    }
}

impl<F: Future> Future for Accounted<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let polled = this.future.poll(cx);
        *this.is_waiting = polled.is_pending();
        account(*this.is_waiting);
        polled
    }
}

/// Leaves it to the enclosing attempt to tell its author of an await.
pub(crate) fn pass_on_news(place: Option<&'static Location<'static>>) {
    edit(|waits| waits.note_news(place));
}

#[inline]
pub(crate) fn wants_news() -> bool {
    edit(|waits| waits.has(WANTS_NEWS))
}

/// What the running attempt's unseen waits so far may have done. They are then forgotten.
pub(super) fn take_current() -> Effect {
    edit(|waits| waits.take(Proof::None))
}

/// Accounts for the waits of the next operation, which is another client's request.
#[cfg(feature = "http")]
#[derive(Debug)]
pub(crate) struct Announcement(());

#[cfg(feature = "http")]
impl Announcement {
    pub(crate) fn new() -> Self {
        account(false);
        edit(|waits| {
            waits.bits =
                waits.bits.checked_add(ONE_ANNOUNCED).unwrap_or(waits.bits) | EVER_ANNOUNCED;
        });
        Self(())
    }

    /// The same after the event, for a body that announces none of its requests.
    pub(crate) fn of_the_last_operation() {
        edit(|waits| {
            if !waits.has(EVER_ANNOUNCED) {
                waits.set(LATEST, 0);
            }
        });
    }
}

#[cfg(feature = "http")]
impl Drop for Announcement {
    fn drop(&mut self) {
        edit(|waits| waits.bits = waits.bits.checked_sub(ONE_ANNOUNCED).unwrap_or(waits.bits));
    }
}

/// What is known of an operation before it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Nature {
    Harmless,
    /// It counts as a wait even if it is ready at once, as a write to a socket usually is.
    Io,
    Unknown,
}

/// The state of one operation.
#[derive(Debug, Default)]
pub(crate) struct Operation {
    has_waited: bool,
    /// It had an unseen wait that was not one of an operation inside it.
    was_unseen: bool,
    held_unseen: bool,
    announced: u16,
}

/// What one poll of an operation has set aside: what was heard, and what was announced.
pub(crate) struct Outer(u32);

impl Operation {
    #[inline(always)]
    pub(crate) fn before_poll(&mut self) -> Outer {
        edit(|waits| {
            // At its first poll, it takes the announcements for its own.
            let set_aside = if self.has_waited { HEARD | ANNOUNCED } else { HEARD };
            let outer = Outer(waits.bits & set_aside);
            waits.set(set_aside, u32::from(self.announced) * ONE_ANNOUNCED);
            outer
        })
    }

    #[inline(always)]
    pub(crate) fn waits(&mut self, outer: Outer, nature: Nature, at: &'static Location<'static>) {
        edit(
            #[inline(always)]
            |waits| {
                if waits.has(HEARD_UNSEEN) {
                    self.held_unseen = true;
                } else if nature == Nature::Harmless || waits.has(HEARD_KNOWN | ANNOUNCED) {
                    waits.bits |= HEARD_KNOWN;
                } else {
                    self.note_unseen(waits, at);
                }
                (self.has_waited, self.announced) = (true, (waits.bits / ONE_ANNOUNCED) as u16);
                waits.set(ANNOUNCED, outer.0 | HEARD_ANY);
            },
        );
    }

    #[inline(always)]
    pub(crate) fn ends(
        &mut self,
        outer: Outer,
        nature: Nature,
        at: &'static Location<'static>,
        has_failed: impl FnOnce() -> bool,
    ) {
        edit(
            #[inline(always)]
            |waits| {
                if !self.has_waited && !waits.has(ANNOUNCED | HEARD) {
                    match nature {
                        Nature::Io => self.note_unseen(waits, at),
                        // It may well wait another time.
                        Nature::Unknown => waits.note_news(Some(at)),
                        Nature::Harmless => {}
                    }
                }
                if has_failed() {
                    if !(self.was_unseen || self.held_unseen) {
                        waits.move_on();
                    }
                    waits.bits |= HAS_FAILED;
                } else if self.was_unseen && waits.has(LATEST) {
                    waits.set(LATEST, LATEST_ANSWERED);
                }
                // An announcement is for the next operation that waits, so one that did not leaves it.
                let set_aside = if self.has_waited { HEARD | ANNOUNCED } else { HEARD };
                waits.set(set_aside, outer.0 | HEARD_ANY);
            },
        );
    }

    #[inline(always)]
    fn note_unseen(&mut self, waits: &mut WaitLog, at: &'static Location<'static>) {
        // An operation inside this one may have had its answer since the last wait.
        if !std::mem::replace(&mut self.was_unseen, true) || !waits.has(LATEST_OPEN) {
            waits.begin_unseen(LATEST_OPEN, Some(at));
        }
        waits.bits |= HEARD_UNSEEN;
    }
}
