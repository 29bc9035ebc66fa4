//! A breaker's transitions: how they are added up, and reported.

use std::time::Duration;

use super::machine::Transition;
use crate::base::name::Name;
use crate::base::time::Nanos;
use crate::guard::config_error::heading;
use crate::guard::entry::Kind;
use crate::report::environment::report;
use crate::report::event::{BreakerState, Event, TransitionCause};

/// What a breaker and the breakers of its keys have been through.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct History {
    pub(crate) times_opened: u64,
    /// Not counting a spell that is still going on.
    pub(crate) time_open: Duration,
    pub(crate) last_opened_by: Option<TransitionCause>,
    pub(crate) rounds_closed: u64,
    pub(crate) rounds_reopened: u64,
}

impl History {
    pub(super) fn add_time_open(&mut self, time: Nanos) {
        self.time_open = self.time_open.saturating_add(time.duration());
    }

    pub(super) fn record(&mut self, transition: &Transition) {
        if transition.to == BreakerState::Open {
            self.times_opened += 1;
            self.last_opened_by = Some(transition.cause);
        }
        if transition.from == BreakerState::Open {
            self.add_time_open(transition.after);
        }
        self.rounds_closed += u64::from(transition.cause == TransitionCause::ProbesSucceeded);
        self.rounds_reopened += u64::from(transition.cause == TransitionCause::ProbeFailed);
    }
}

/// A transition that has yet to be reported.
pub(super) struct Change {
    pub(super) breaker: Name,
    pub(super) key: Option<Name>,
    pub(super) transition: Transition,
}

impl Change {
    pub(super) fn report(self) {
        #[cfg(feature = "metrics")]
        super::transition_metrics::count(&self.breaker, self.key.is_some(), self.transition);
        let Self { breaker, key, transition: Transition { from, to, cause, after } } = self;
        report(Event::BreakerTransition { breaker, key, from, to, cause, after: after.duration() });
    }
}

pub(crate) fn warn(name: &str, problem: &str) {
    tracing::warn!(target: "resilience", "{}{problem}", heading(Kind::Breaker, name));
}
