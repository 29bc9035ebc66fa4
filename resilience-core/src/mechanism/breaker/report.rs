//! What a breaker shows of itself: its events, its snapshot and its metrics.

use std::time::Duration;

use super::Breaker;
use super::machine::Transition;
use crate::base::columns::{Row, or_dash, percent, rounded, row};
use crate::base::name::Name;
use crate::base::record::record;
use crate::base::time::Time;
use crate::mechanism::config_error::heading;
use crate::mechanism::{Configurable, Observable};
use crate::outcome::event::{BreakerState, Event, TransitionCause};
use crate::registry::report::report;

record! {
    /// One breaker. Its rates and history take in the breakers of its `per` values.
    pub struct BreakerSnapshot {
        /// Its name.
        pub name: String,
        /// The state for calls without `per`.
        pub state: BreakerState,
        /// Whether `force_open`, `force_closed`, the fleet or a config's `force` holds it there.
        pub forced: bool,
        /// The attempts in the window. Until it closes again, an opened breaker shows its last one.
        pub window_attempts: u64,
        /// The share of them that failed.
        pub failure_rate: f64,
        /// The share of them that were slow.
        pub slow_rate: f64,
        /// Times it opened, reopenings included.
        pub times_opened: u64,
        /// The time spent open, up to now. Time half-open is not part of it.
        #[cfg_attr(feature = "serde", serde(rename = "time_open_seconds", serialize_with = "crate::base::record::seconds"))]
        pub time_open: Duration,
        /// Why it last opened.
        pub last_cause: Option<TransitionCause>,
        /// Half-open rounds that closed it.
        pub rounds_closed: u64,
        /// Half-open rounds that reopened it.
        pub rounds_reopened: u64,
        /// The `per` values that it keeps a breaker for.
        pub keys: u64,
        /// How many of those are open.
        pub open_keys: u64,
        /// Whether it is [adaptive](crate::BreakerConfig::adaptive).
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::base::record::is_default"))]
        pub adaptive: bool,
        /// While it is limited, the attempts that it admits at once. Below 1, it rests between them.
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::base::record::is_default"))]
        pub limit: Option<f64>,
        /// How many of its keys are limited.
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::base::record::is_default"))]
        pub limited_keys: u64,
        /// For the table: a few of the endpoints that are not closed.
        #[cfg_attr(feature = "serde", serde(skip))]
        troubled: String,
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
        super::metrics::count(&self);
        let Self { breaker, key, transition: Transition { from, to, cause, after } } = self;
        report(Event::BreakerTransition { breaker, key, from, to, cause, after: after.duration() });
    }
}

pub(super) fn warn(name: &str, problem: &str) {
    tracing::warn!(target: "resilience", "{}{problem}", heading(Breaker::KIND, name));
}

fn name_a_few(mut endpoints: Vec<(Name, BreakerState)>) -> String {
    const NAMED: usize = 3;
    endpoints.sort_by(|(one, _), (other, _)| one.as_str().cmp(other.as_str()));
    let named = endpoints.iter().take(NAMED).map(|(key, state)| format!("{key} is {state}"));
    let rest = (endpoints.len() > NAMED).then(|| format!("and {} more", endpoints.len() - NAMED));
    named.chain(rest).collect::<Vec<_>>().join(", ")
}

impl Observable for Breaker {
    type Snapshot = BreakerSnapshot;
    const COLUMNS: &'static str =
        "BREAKER|STATE|FAILED|SLOW|OPENED|TIME OPEN|LAST CAUSE|PROBE ROUNDS";

    #[inline]
    fn name(&self) -> &Name {
        &self.name
    }

    fn snapshot(&self, now: Time) -> BreakerSnapshot {
        let status = self.status(now);
        BreakerSnapshot {
            name: self.name.as_str().to_owned(),
            state: status.state,
            forced: status.forced,
            window_attempts: status.window.calls,
            failure_rate: status.window.failure_rate(),
            slow_rate: status.window.slow_rate(),
            times_opened: status.history.times_opened,
            time_open: status.history.time_open,
            last_cause: status.history.last_opened_by,
            rounds_closed: status.history.rounds_closed,
            rounds_reopened: status.history.rounds_reopened,
            keys: status.keys,
            open_keys: status.open_keys,
            adaptive: status.adaptive,
            limit: status.limit,
            limited_keys: status.limited_keys,
            troubled: name_a_few(status.troubled),
        }
    }

    fn row(one: &BreakerSnapshot) -> Row {
        let mut state = one.state.to_string();
        if let Some(limit) = one.limit {
            state += &format!(" to {limit:.1}");
        }
        if one.forced {
            state += " (forced)";
        }
        if one.keys > 0 {
            state += &format!(", {} of {} keys open", one.open_keys, one.keys);
        }
        if one.limited_keys > 0 {
            state += &format!(", {} limited", one.limited_keys);
        }
        let failed = format!("{} of {}", percent(one.failure_rate), one.window_attempts);
        let mut rounds = format!("{} closed, {} reopened", one.rounds_closed, one.rounds_reopened);
        if !one.troubled.is_empty() {
            rounds += &format!("; endpoints: {}", one.troubled);
        }
        let (slow, cause) = (percent(one.slow_rate), or_dash(one.last_cause));
        row![one.name, state, failed, slow, one.times_opened, rounded(one.time_open), cause, rounds]
    }

    #[cfg(feature = "metrics")]
    fn publish(all: &[BreakerSnapshot], registry: &crate::registry::Registry) {
        super::metrics::publish(all, registry);
    }
}
