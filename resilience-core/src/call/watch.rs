//! Who is told about a call as it goes: subscribers, `explain`, and a test. Most calls have nobody.

use tracing::Level;

use super::attempt::Attempt;
use crate::base::sync::lock;
use crate::registry::function::Function;
use crate::report::explain::{Audience, SharedReport};
use crate::report::spans::{self, AttemptTrace, WaitTrace};
use crate::report::story::{Awaited, Report};

#[derive(Default)]
pub(super) struct Watch {
    audience: Audience,
    /// Only for an audience.
    story: Option<SharedReport>,
    wait: Option<WaitTrace>,
    #[cfg(feature = "test-util")]
    pub(super) test: super::faults::UnderTest,
}

impl Watch {
    pub(super) fn tell(&mut self, audience: Audience) {
        (self.audience, self.story) = (audience, Some(SharedReport::default()));
    }

    /// The call waits for this from now on, unless it did already.
    pub(super) fn wait_for(&mut self, awaited: Awaited, function: &Function) {
        let is_wanted = self.story.is_some() || spans::are_wanted(Level::INFO);
        if is_wanted && self.wait.as_ref().is_none_or(|wait| wait.awaited != awaited) {
            self.end_wait();
            self.wait = Some(WaitTrace::start(&function.name, awaited, self.story.as_ref()));
        }
    }

    pub(super) fn end_wait(&mut self) {
        self.wait = None;
    }

    pub(super) fn start_attempt(&mut self, attempt: &mut Attempt, function: &Function) {
        self.end_wait();
        trace(attempt, function, self.story.as_ref());
    }

    /// Notes something for the audience, if there is one.
    pub(super) fn note(&self, edit: impl FnOnce(&mut Report)) {
        self.story.as_ref().inspect(|story| edit(&mut lock(story)));
    }

    /// The call is over, and `complete` fills in how.
    pub(super) fn finish(&mut self, complete: impl FnOnce(&mut Report)) {
        self.end_wait();
        self.note(|report| {
            complete(report);
            self.audience.tell(report);
        });
    }
}

pub(super) fn trace(attempt: &mut Attempt, function: &Function, story: Option<&SharedReport>) {
    let level = if attempt.number == 1 { Level::DEBUG } else { Level::INFO };
    if story.is_some() || spans::are_wanted(level) {
        attempt.limits.trace =
            Some(Box::new(AttemptTrace::start(&function.name, attempt.number, story)));
    }
}
