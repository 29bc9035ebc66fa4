//! Notices when slots go to attempts that cannot finish.
//!
//! In a stall, the head of the queue has the least time left. If it always got the slot, no
//! attempt would run for long enough to succeed, or to show that the dependency hangs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::time::Nanos;

/// Of the attempts whose time has run out since the last answer.
#[derive(Debug, Default)]
pub(super) struct Stall {
    count: AtomicU64,
    longest: AtomicU64,
}

impl Stall {
    pub(super) fn note_answer(&self) {
        if self.count.load(Relaxed) != 0 {
            self.count.store(0, Relaxed);
            self.longest.store(0, Relaxed);
        }
    }

    pub(super) fn note_silence(&self, took: Nanos) {
        self.count.fetch_add(1, Relaxed);
        self.longest.fetch_max(took.nanos(), Relaxed);
    }

    /// Whether the queue has left an attempt at most twice the time that has just proved too little.
    pub(super) fn dooms(&self, slots: u64, waited: Nanos, left: Nanos) -> bool {
        self.count.load(Relaxed) >= slots.max(3)
            && waited > left.divided_by(8)
            && left.nanos() / 2 <= self.longest.load(Relaxed)
    }
}
