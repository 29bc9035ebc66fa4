//! An effect that is under way in an enclosing attempt.

use super::effects::{AttemptId, Effect};
use crate::context;

/// It raises that attempt's effect for good when dropped, unless it is [lifted](Self::lift).
#[derive(Debug)]
pub(crate) struct PendingEffect(AttemptId, Effect);

impl PendingEffect {
    /// `None` outside an attempt.
    pub(crate) fn open(effect: Effect) -> Option<Self> {
        context::innermost(|scope| Self(scope.notes.effects.open(effect), effect))
    }

    /// Whether it is this effect, on the innermost attempt. A stored future can be polled by another.
    pub(crate) fn is_current(&self, effect: Effect) -> bool {
        context::innermost(|scope| scope.notes.effects.belong_to(self.0)).unwrap_or(true)
            && self.1 == effect
    }

    /// There is proof that it did not happen.
    pub(crate) fn lift(mut self) {
        self.1 = Effect::None;
    }
}

impl Drop for PendingEffect {
    fn drop(&mut self) {
        context::find(|scope| {
            let effects = &mut scope.notes.effects;
            effects.belong_to(self.0).then(|| effects.close(self.1))
        });
    }
}

/// A write under way, even one that its own attempt may repeat.
///
/// Unless it is [lifted](Self::lift), nothing that encloses it can claim any longer to have had
/// no effect. That holds if it is dropped halfway, too.
#[cfg(feature = "http")]
#[derive(Debug)]
pub(crate) struct PendingWrite(());

#[cfg(feature = "http")]
impl PendingWrite {
    pub(crate) fn open() -> Self {
        Self(())
    }

    /// There is proof that it did not happen.
    pub(crate) fn lift(self) {
        std::mem::forget(self);
    }
}

#[cfg(feature = "http")]
impl Drop for PendingWrite {
    fn drop(&mut self) {
        context::for_each(|scope| scope.notes.effects.note_write());
    }
}
