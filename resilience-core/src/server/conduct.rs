//! Watches a handler, and keeps its response from denying what it did.

#![cfg_attr(not(feature = "tower"), allow(dead_code, reason = "each layer uses its own part"))]

use std::task::Poll;

use http::{Response, StatusCode};

use super::wire::{NoEffect, TRUE};
use crate::classify::headers::MAY_HAVE_WRITTEN;
use crate::classify::quota;
use crate::context::effects::{Effect, Proof};
use crate::context::waits::{self, WaitLog};
use crate::context::{self, Frame, Notebook, Role};

/// What a handler has done, as far as a layer around it can tell.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conduct {
    pub(crate) has_written: bool,
    /// It has written, or had an unseen wait.
    pub(crate) may_have_written: bool,
    pub(crate) nested_gave_up: bool,
}

impl Conduct {
    /// Keeps a response from saying that nothing happened, unless that is known.
    pub(crate) fn correct<Out>(&mut self, response: &mut Response<Out>) {
        if response.extensions().get::<NoEffect>().is_some() {
            (self.has_written, self.may_have_written) = (false, false);
        }
        let claims_no_effect = match response.status().as_u16() {
            425 | 429 => true,
            403 => quota::is_mentioned(response.headers()),
            _ => false,
        };
        if claims_no_effect && self.has_written {
            // Proxies and other clients would send it again after a 503.
            *response.status_mut() = StatusCode::BAD_GATEWAY;
        } else if claims_no_effect && self.may_have_written {
            let _ = response.headers_mut().try_insert(MAY_HAVE_WRITTEN, TRUE);
        }
    }

    /// Tells a layer further out.
    pub(crate) fn pass_outward(self) {
        context::innermost(|outer| {
            if outer.frame.role == Role::Request {
                outer.notes.nested_gave_up |= self.nested_gave_up;
                if self.has_written {
                    outer.notes.effects.note_write();
                }
            }
        });
    }
}

/// The context that a handler runs in.
pub(crate) struct Watch {
    pub(crate) frame: Frame,
    notes: Notebook,
    waits: WaitLog,
}

impl Watch {
    pub(crate) fn new(frame: Frame) -> Self {
        Self { frame, notes: Notebook::new(), waits: WaitLog::NONE }
    }

    pub(crate) fn enter<R>(&mut self, code: impl FnOnce() -> R) -> R {
        self.frame.enter(&mut self.notes, &mut self.waits, code)
    }

    pub(crate) fn poll<T>(&mut self, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        self.enter(|| waits::around_body(poll))
    }

    pub(crate) fn conduct(&mut self) -> Conduct {
        self.notes.catch_up();
        let (effects, nested_gave_up) = (&self.notes.effects, self.notes.nested_gave_up);
        let unseen = effects.of_attempt().max(self.waits.effect(Proof::None)) >= Effect::Unseen;
        let has_written = effects.include_a_write();
        Conduct { has_written, may_have_written: has_written || unseen, nested_gave_up }
    }
}
