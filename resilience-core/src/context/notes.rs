//! What code tells the attempt that encloses it.
//!
//! From the first [carry](super::tasks::carry) until the attempt is judged, its notes live behind a
//! lock that every task reaches. The attempt keeps a copy, which it renews after each poll.

use crate::base::on_demand::{Blank, OnDemand};
use crate::base::sync::Mutex;
use std::mem;
use std::panic::Location;
use std::sync::Arc;
use std::sync::Weak;

use super::effects::{Effect, Effects};
use crate::base::sync::lock;
use crate::base::time::{Nanos, Time};

#[derive(Debug)]
pub(crate) struct Notes {
    pub(crate) effects: Effects,
    pub(crate) hint: Option<Nanos>,
    pub(crate) nested_gave_up: bool,
    seldom: Option<Box<Seldom>>,
    /// Checkpoints that the call has yet to act on.
    pub(crate) checkpoints: u32,
    /// Once the context has been carried to another task, the real notes. These are then a copy.
    pub(super) link: Option<Arc<Mutex<SharedNotes>>>,
    /// Carried tasks may use the attempt's permits for as long as this lives.
    loan: Option<Arc<()>>,
}

/// What few bodies have to tell.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seldom {
    /// The first `.await` that the author should hear of, where it is known.
    pub(crate) unseen_at: Option<&'static Location<'static>>,
    /// The greatest position of the call, and the last of the attempt.
    furthest: u64,
    position: u64,
    /// When this attempt, or a call inside it, last moved on.
    pub(super) moved_at: Option<Time>,
    /// What the rate limit was last told that this attempt cost.
    charged: Option<u32>,
    // What the call has yet to act on.
    pub(crate) got_further: bool,
    pub(super) cost: Option<u32>,
}

#[derive(Debug)]
pub(super) struct SharedNotes {
    pub(super) notes: Notes,
    /// Carried futures that have not ended.
    pub(super) tasks: usize,
    pub(super) loan: Weak<()>,
}

pub(crate) type Notebook = OnDemand<Notes>;

impl Notes {
    #[inline(always)]
    const fn new() -> Self {
        Self {
            effects: Effects::NONE,
            hint: None,
            nested_gave_up: false,
            seldom: None,
            checkpoints: 0,
            link: None,
            loan: None,
        }
    }
}

impl Blank for Notes {
    #[inline(always)]
    fn make() -> Self {
        Self::new()
    }

    #[inline]
    fn blank() -> &'static Self {
        static BLANK: Notes = Notes::new();
        &BLANK
    }
}

impl Notes {
    /// The attempt has handed back its permits.
    #[inline]
    pub(crate) fn end_loan(&mut self) {
        self.loan = None;
    }

    pub(crate) fn seldom(&mut self) -> &mut Seldom {
        self.seldom.get_or_insert_default()
    }

    pub(crate) fn moved_at(&self) -> Time {
        self.seldom.as_ref().and_then(|seldom| seldom.moved_at).unwrap_or(Time::LONG_AGO)
    }

    /// A copy, after which what the call has to act on counts as done.
    pub(crate) fn take_seldom(&mut self) -> Option<Seldom> {
        let seldom = self.seldom.as_deref_mut()?;
        Some(mem::replace(seldom, Seldom { got_further: false, cost: None, ..*seldom }))
    }

    /// If the body has said what it cost: what the attempt has paid so far, and what it should have.
    pub(crate) fn take_correction(&mut self, estimate: u32) -> Option<(u32, u32)> {
        let seldom = self.seldom.as_deref_mut()?;
        let used = seldom.cost.take()?;
        Some((seldom.charged.replace(used).unwrap_or(estimate), used))
    }

    /// `waits` is what the unseen waits since the last one may have done.
    pub(super) fn checkpoint(&mut self, waits: Effect) {
        self.checkpoints = self.checkpoints.saturating_add(1);
        self.effects.checkpoint(waits);
        (self.nested_gave_up, self.hint) = (false, None);
    }

    /// Says whether the attempt has moved on. Its effects stay, since one may be the request that began the stream.
    pub(super) fn progress(&mut self, position: u64) -> bool {
        let seldom = self.seldom();
        let has_moved = position > mem::replace(&mut seldom.position, position);
        if position > seldom.furthest {
            (seldom.furthest, seldom.got_further) = (position, true);
            self.effects.note_progress();
            (self.nested_gave_up, self.hint) = (false, None);
        }
        has_moved
    }

    pub(crate) fn start_attempt(&mut self) {
        self.take_back();
        if let Some(seldom) = &mut self.seldom {
            (seldom.position, seldom.charged) = (0, None);
        }
        self.effects.start_attempt();
        (self.hint, self.nested_gave_up) = (None, false);
    }

    /// Counts one more task, and gives it the real notes.
    pub(super) fn share(&mut self) -> Arc<Mutex<SharedNotes>> {
        let link = self.link.take().unwrap_or_else(|| {
            self.effects.key.share();
            let notes = mem::replace(self, Self::new());
            let loan = Arc::downgrade(self.loan.insert(Arc::new(())));
            Arc::new(Mutex::new(SharedNotes { notes, tasks: 0, loan }))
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

    /// Ends the sharing. Tasks that go on are left with the notes of the attempt that made them.
    pub(crate) fn take_back(&mut self) {
        self.catch_up();
        (self.link, self.loan) = (None, None);
    }

    /// Renews the copy of notes that are shared.
    pub(crate) fn catch_up(&mut self) {
        let Some(link) = &self.link else { return };
        let SharedNotes { notes, tasks, .. } = &mut *lock(link);
        self.effects.clone_from(&notes.effects);
        if *tasks > 0 {
            self.effects.allow_for_anything();
        }
        if let Some(real) = notes.take_seldom() {
            let own = self.seldom.get_or_insert_default();
            let (unseen_at, cost) = (own.unseen_at.or(real.unseen_at), real.cost.or(own.cost));
            let (got_further, charged) =
                (own.got_further || real.got_further, own.charged.or(real.charged));
            **own = Seldom { unseen_at, cost, got_further, charged, ..real };
        }
        (self.hint, self.nested_gave_up) = (notes.hint, notes.nested_gave_up);
        self.checkpoints = self.checkpoints.saturating_add(mem::take(&mut notes.checkpoints));
    }
}
