//! How long a success takes when nothing queues: a mean that falls quickly and rises slowly.

use super::numbers::{BLOCK, FALL, RISE};
use crate::base::time::{Nanos, Time};

#[derive(Debug, Default)]
pub(super) struct Baseline {
    value: Option<Nanos>,
    /// The successes since it last moved, and their total time.
    block: (u32, Nanos),
    /// Blocks start small, so that one slow first answer is soon forgotten.
    block_size: u32,
    block_began: Time,
}

impl Baseline {
    pub(super) fn get(&self) -> Option<Nanos> {
        self.value
    }

    /// It must not rise while successes are slow because a limit lets them be.
    pub(super) fn learn(&mut self, took: Nanos, goal: Nanos, may_rise: bool, now: Time) {
        self.block = (self.block.0.saturating_add(1), self.block.1 + took);
        let ((count, total), elapsed) = (self.block, now - self.block_began);
        // The quick ones of a burst end first, so a block also lasts until the slow ones have.
        if self.value.is_some() && (count < self.block_size || elapsed < goal) {
            return;
        }
        let mean = total.divided_by(count.into());
        let value = match self.value {
            None => mean,
            Some(old) if mean < old => mean.towards(old, FALL),
            // Time spent idle is no evidence.
            Some(old) if may_rise => old.towards(mean, elapsed.over(RISE).min(FALL)),
            Some(old) => old,
        };
        self.reset(value, now);
        self.block_size = count.min(BLOCK / 2) * 2 + 1;
    }

    /// What it measures has moved, and this is the new normal.
    pub(super) fn reset(&mut self, value: Nanos, now: Time) {
        *self = Self {
            value: Some(value),
            block: Default::default(),
            block_size: BLOCK,
            block_began: now,
        };
    }
}
