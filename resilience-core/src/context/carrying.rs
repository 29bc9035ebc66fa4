//! An attempt's context, taken into another task.

use crate::base::sync::Mutex;
use std::sync::Arc;

use super::effects::Proof;
use super::frame::Frame;
use super::notes::{Notebook, SharedNotes};
use super::stack::own_scope;
use super::waits::WaitLog;
use crate::base::sync::lock;
use crate::context;

/// The attempt that a future was carried from. Dropping it says that the future has ended.
#[derive(Debug)]
pub(super) struct Origin {
    frame: Frame,
    link: Arc<Mutex<SharedNotes>>,
    waits: WaitLog,
}

impl Origin {
    /// `None` outside an attempt or a request.
    pub(super) fn here() -> Option<Self> {
        let mut frame =
            Frame { endpoint: context::endpoint(), cut_off: None, ..context::enclosing()? };
        context::find(|outer| {
            for (guard, outer) in frame.lent.iter_mut().zip(outer.frame.lent) {
                if *guard == 0 {
                    *guard = outer;
                }
            }
            None::<()>
        });
        let link = own_scope(|scope| scope.notes.share())?;
        Some(Self { frame, link, waits: WaitLog::NONE })
    }

    pub(super) fn enter<R>(&mut self, code: impl FnOnce() -> R) -> R {
        if lock(&self.link).loan.strong_count() == 0 {
            self.frame.lent = [0; 2];
        }
        let mut notes = Notebook::new();
        notes.link = Some(Arc::clone(&self.link));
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
