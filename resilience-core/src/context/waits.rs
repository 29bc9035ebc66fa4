//! What an attempt has waited for.
//!
//! A wait is *unseen* unless an operation of ours accounts for it, and may then have been a write.
//! An *operation* is one `.await` of an annotated body. A body whose `.await`s we do not know, as
//! under `Policy::run`, is one operation, which only an operation of ours can end.
//!
//! For the length of one poll, the attempt's [`Waits`] are in a thread-local cell. Our futures say
//! there that they were polled, and whoever polled them reads that afterwards.

use std::cell::Cell;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::effects::{Effect, Proof};

thread_local!(static CURRENT: Cell<Waits> = const { Cell::new(Waits::NONE) });

#[inline(always)]
fn edit<R>(change: impl FnOnce(&mut Waits) -> R) -> R {
    // Unlike `with`, this is inlined.
    let changed = CURRENT.try_with(|current| {
        let mut waits = current.get();
        let result = change(&mut waits);
        current.set(waits);
        result
    });
    changed.expect("a thread-local without a destructor is always there")
}

/// What has made itself known during one poll of a future.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Heard {
    Nothing,
    /// Something that we know has run, and is not waiting.
    Ended,
    /// Something that we know is waiting.
    Accounted,
    /// An operation is waiting, and has noted that as unseen.
    Unseen,
}

/// The latest operation that had an unseen wait, while an error can still speak for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Latest {
    None,
    /// It is waiting, or has failed.
    Open,
    /// The same, outside any `.await` that we know.
    Loose,
    /// It ended without an error, as a request does whatever its status.
    Answered,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Waits {
    heard: Heard,
    latest: Latest,
    /// An operation before the latest had an unseen wait.
    has_earlier: bool,
    /// Requests that have been announced, and whose waits are therefore accounted for.
    announced: u8,
    ever_announced: bool,
    /// Something was awaited that could have been an unseen wait, and nobody has been told.
    has_news: bool,
    /// Where the first such `.await` is.
    place: Option<&'static Location<'static>>,
}

impl Waits {
    pub(crate) const NONE: Self = Self {
        heard: Heard::Nothing,
        latest: Latest::None,
        has_earlier: false,
        announced: 0,
        ever_announced: false,
        has_news: false,
        place: None,
    };

    /// Changes places with the waits of the code now running.
    #[inline(always)]
    pub(super) fn swap_with_current(&mut self) {
        edit(|current| std::mem::swap(self, current));
    }

    /// A proof covers only the operation that failed. Only the author can say that of an answer.
    #[inline]
    pub(crate) fn effect(&self, proof: Proof) -> Effect {
        let is_covered = match self.latest {
            Latest::None => true,
            Latest::Open | Latest::Loose => proof != Proof::None,
            Latest::Answered => proof == Proof::Authors,
        };
        if is_covered && !self.has_earlier { Effect::None } else { Effect::Unseen }
    }

    /// As [`effect`](Self::effect), and starts afresh.
    pub(crate) fn take(&mut self, proof: Proof) -> Effect {
        let effect = self.effect(proof);
        (self.latest, self.has_earlier) = (Latest::None, false);
        effect
    }

    /// Whether there has been an await that we cannot account for, and where, if that is known.
    #[inline]
    pub(crate) fn take_news(&mut self) -> Option<Option<&'static Location<'static>>> {
        std::mem::take(&mut self.has_news).then_some(self.place)
    }

    #[inline]
    fn note_news(&mut self, place: Option<&'static Location<'static>>) {
        (self.has_news, self.place) = (true, self.place.or(place));
    }

    /// Another operation is at work, so no error can speak for the one before it.
    #[inline]
    fn move_on(&mut self) {
        self.has_earlier |= self.latest != Latest::None;
        self.latest = Latest::None;
    }

    fn wait_loosely(&mut self) {
        if self.latest != Latest::Loose {
            self.move_on();
            self.latest = Latest::Loose;
            self.note_news(None);
        }
    }
}

/// Runs one poll of a whole body.
#[inline(always)]
pub(crate) fn around_body<T>(poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
    edit(|waits| waits.heard = Heard::Nothing);
    let polled = poll();
    if polled.is_pending() {
        edit(|waits| {
            if waits.heard < Heard::Accounted && waits.announced == 0 {
                waits.wait_loosely();
            }
        });
    }
    polled
}

/// Runs code whose waits are nobody's.
pub(super) fn apart<R>(code: impl FnOnce() -> R) -> R {
    struct Restore(Waits);

    impl Drop for Restore {
        fn drop(&mut self) {
            self.0.swap_with_current();
        }
    }

    let _restore = Restore(CURRENT.replace(Waits::NONE));
    code()
}

/// Runs code that blocks, which is one unseen wait whatever it says of itself.
pub(crate) fn around_blocking<R>(code: impl FnOnce() -> R) -> R {
    struct Blocked;

    impl Drop for Blocked {
        fn drop(&mut self) {
            edit(Waits::wait_loosely);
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
        waits.heard = waits.heard.max(if is_waiting { Heard::Accounted } else { Heard::Ended });
    });
}

/// An operation of ours is dropped halfway, so whatever is waited for next is something else.
pub(crate) fn abandon() {
    edit(|waits| {
        if waits.heard == Heard::Accounted {
            waits.heard = Heard::Ended;
        }
    });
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
            (waits.announced, waits.ever_announced) = (waits.announced.saturating_add(1), true);
        });
        Self(())
    }

    /// The same after the event, for a body that announces none of its requests.
    pub(crate) fn of_the_last_operation() {
        edit(|waits| {
            if !waits.ever_announced {
                waits.latest = Latest::None;
            }
        });
    }
}

#[cfg(feature = "http")]
impl Drop for Announcement {
    fn drop(&mut self) {
        edit(|waits| waits.announced = waits.announced.saturating_sub(1));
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
    was_unseen: bool,
    announced: u8,
}

/// What one poll of an operation has set aside.
pub(crate) struct Outer {
    heard: Heard,
    announced: u8,
}

impl Operation {
    #[inline(always)]
    pub(crate) fn before_poll(&mut self) -> Outer {
        edit(|waits| {
            if !self.has_waited {
                self.announced = std::mem::take(&mut waits.announced);
            }
            let outer = Outer { heard: waits.heard, announced: waits.announced };
            (waits.heard, waits.announced) = (Heard::Nothing, self.announced);
            outer
        })
    }

    #[inline(always)]
    pub(crate) fn waits(&mut self, outer: Outer, nature: Nature, at: &'static Location<'static>) {
        edit(|waits| {
            let is_known = nature == Nature::Harmless || waits.announced > 0;
            match waits.heard {
                Heard::Unseen => self.was_unseen = true,
                Heard::Accounted => {}
                _ if is_known => waits.heard = Heard::Accounted,
                _ => self.note_unseen(waits, at),
            }
            (self.has_waited, self.announced) = (true, waits.announced);
            (waits.heard, waits.announced) = (waits.heard.max(outer.heard), outer.announced);
        });
    }

    #[inline(always)]
    pub(crate) fn ends(
        &mut self,
        outer: Outer,
        nature: Nature,
        at: &'static Location<'static>,
        has_failed: impl FnOnce() -> bool,
    ) {
        edit(|waits| {
            if !self.has_waited && waits.announced == 0 {
                match nature {
                    Nature::Io => self.note_unseen(waits, at),
                    // It may well wait another time.
                    Nature::Unknown if waits.heard == Heard::Nothing => waits.note_news(Some(at)),
                    Nature::Unknown | Nature::Harmless => {}
                }
            }
            if waits.latest != Latest::None {
                match (self.was_unseen, has_failed()) {
                    (true, false) => waits.latest = Latest::Answered,
                    (false, true) => waits.move_on(),
                    _ => {}
                }
            }
            // An announcement is for the next operation that waits.
            let unused = if self.has_waited { 0 } else { waits.announced };
            waits.announced = outer.announced.saturating_add(unused);
            waits.heard = outer.heard.max(Heard::Ended);
        });
    }

    #[inline(always)]
    fn note_unseen(&mut self, waits: &mut Waits, at: &'static Location<'static>) {
        if !std::mem::replace(&mut self.was_unseen, true) {
            waits.move_on();
            waits.note_news(Some(at));
        }
        (waits.latest, waits.heard) = (Latest::Open, Heard::Unseen);
    }
}
