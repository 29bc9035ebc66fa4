//! An attempt's context, taken into another task.
//!
//! From the first carry until the attempt is judged, its notes live behind a lock that every
//! task reaches. The call keeps a copy, which it renews after each poll.

use std::mem;
use std::sync::Arc;

use super::effects::Proof;
use super::waits::Waits;
use crate::base::sync::{Mutex, lock};
use crate::context::{self, Frame, Notebook, Notes, Scope, SharedPasses};

pub(crate) type Link = Arc<Mutex<Shared>>;

#[derive(Debug)]
pub(crate) struct Shared {
    notes: Notes,
    /// Carried futures that have not ended.
    tasks: usize,
}

impl Scope {
    /// Runs `edit` with the shared notes in place of this scope's.
    #[cold]
    pub(crate) fn with_shared_notes<R>(
        &mut self,
        link: &Link,
        edit: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let mut shared = lock(link);
        mem::swap(&mut *self.notes, &mut shared.notes);
        let result = edit(self);
        mem::swap(&mut *self.notes, &mut shared.notes);
        result
    }
}

impl Notes {
    fn share(&mut self) -> Link {
        let link = self.link.take().unwrap_or_else(|| {
            self.effects.key.share();
            Arc::new(Mutex::new(Shared { notes: mem::take(self), tasks: 0 }))
        });
        lock(&link).tasks += 1;
        Arc::clone(self.link.insert(link))
    }

    /// A change to the copy alone would be lost.
    pub(crate) fn edit_the_real_ones(&mut self, edit: impl FnOnce(&mut Self)) {
        match &self.link {
            Some(link) => edit(&mut lock(link).notes),
            None => edit(self),
        }
        self.catch_up();
    }

    /// Renews the copy of notes that are shared.
    #[inline]
    pub(crate) fn catch_up(&mut self) {
        if self.link.is_some() {
            self.copy_shared();
        }
    }

    /// Ends the sharing. Tasks that go on are left with the notes of the attempt that made them.
    #[inline]
    pub(crate) fn take_back(&mut self) {
        if self.link.is_some() {
            self.copy_shared();
            self.link = None;
        }
    }

    #[cold]
    fn copy_shared(&mut self) {
        let Some(link) = &self.link else { return };
        let Shared { notes, tasks } = &mut *lock(link);
        self.effects.clone_from(&notes.effects);
        if *tasks > 0 {
            self.effects.allow_for_anything();
        }
        (self.hint, self.nested_gave_up) = (notes.hint, notes.nested_gave_up);
        self.checkpoints = self.checkpoints.saturating_add(mem::take(&mut notes.checkpoints));
    }
}

/// The attempt that a future was carried from. Dropping it says that the future has ended.
#[derive(Debug)]
pub(crate) struct Origin {
    frame: Frame,
    link: Link,
    waits: Waits,
}

impl Origin {
    /// `None` outside an attempt or a request.
    pub(crate) fn here() -> Option<Self> {
        let mut frame =
            Frame { endpoint: context::endpoint(), cut_off: None, ..context::enclosing()? };
        context::any(|outer| {
            for (pass, outer) in frame.shared.iter_mut().zip(outer.shared) {
                if *pass == 0 {
                    *pass = outer;
                }
            }
            false
        });
        let link = context::own_scope(|scope| scope.notes.share())?;
        Some(Self { frame, link, waits: Waits::NONE })
    }

    pub(crate) fn enter<R>(&mut self, code: impl FnOnce() -> R) -> R {
        // An attempt that has let go of the link has handed back its passes too.
        if Arc::strong_count(&self.link) <= lock(&self.link).tasks {
            self.frame.shared = SharedPasses::default();
        }
        let mut notes = Notebook(Notes { link: Some(Arc::clone(&self.link)), ..Notes::default() });
        self.frame.enter(&mut notes, &mut self.waits, code)
    }
}

impl Drop for Origin {
    fn drop(&mut self) {
        let mut shared = lock(&self.link);
        shared.tasks -= 1;
        shared.notes.effects.raise(self.waits.effect(Proof::None));
    }
}
