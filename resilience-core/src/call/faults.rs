//! What a test's faults do to a call.

use super::halt::Halt;
use crate::base::isolation;
use crate::base::name::Name;
use crate::base::sync::lock;
use crate::options::shape::Shape;
use crate::report::environment::Environment;
use crate::report::error::{Expiry, Refusal};
use crate::report::faults::{Fault, RunEntry};

pub(super) const LOST: Halt = Halt::Expired(Expiry::Attempt);

/// What keeps a body from running.
pub(super) enum Obstacle {
    Halt(Halt),
    /// Until a time limit.
    Hang,
}

#[derive(Default)]
pub(super) struct UnderTest {
    entry: Option<RunEntry>,
    /// Of the attempt that is running.
    fault: Option<Fault>,
    is_running: bool,
}

/// For a call that starts: whether a test has faults, or a sweep.
pub(super) fn are_about(function: &Name) -> bool {
    isolation::forbid_escape(function);
    let environment = Environment::current();
    environment.sweep.is_some() || !lock(&environment.injected.0).is_empty()
}

impl UnderTest {
    pub(super) fn start_call(&mut self, function: (&Name, u32), shape: Shape) {
        let sweep = Environment::current().sweep.clone();
        self.entry =
            sweep.map(|run| RunEntry::new(run, function, shape.converts, shape.falls_back));
    }

    pub(super) fn start_attempt(&mut self, function: &Name, number: u32, converts: bool) {
        let swept = self.entry.as_ref().and_then(|entry| entry.fault_for(number));
        self.fault = swept.or_else(|| Environment::current().injected.next(function));
        assert!(
            converts || self.fault.is_none(),
            "a fault cannot be injected into `{function}`, since its error cannot hold the library's; \
             implement `From<resilience_core::Error>` for that error"
        );
        self.is_running = true;
    }

    pub(super) fn obstacle(&self, can_wait: bool) -> Option<Obstacle> {
        match self.fault? {
            Fault::Refuse => Some(Obstacle::Halt(Halt::Refused(Refusal::Injected))),
            Fault::Hang if can_wait && self.entry.is_none() => Some(Obstacle::Hang),
            Fault::Hang => Some(Obstacle::Halt(LOST)),
            Fault::LoseReply => None,
        }
    }

    pub(super) fn loses_reply(&self) -> bool {
        self.fault == Some(Fault::LoseReply)
    }

    pub(super) fn end_attempt(&mut self, key: impl FnOnce() -> Option<String>) {
        let ran = std::mem::take(&mut self.is_running) && self.obstacle(true).is_none();
        if let Some(entry) = self.entry.as_ref().filter(|_| ran) {
            entry.edit(|call| call.runs.push(key()));
        }
        self.fault = None;
    }

    pub(super) fn note_fallback(&self) {
        self.entry.as_ref().inspect(|entry| entry.edit(|call| call.fell_back = true));
    }
}
