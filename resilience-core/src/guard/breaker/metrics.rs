//! The gauges that are set from a breaker's snapshot.

use super::transition_metrics::start_at_zero;
use crate::guard::entry::Kind;
use crate::guard::observer;
use metrics::describe_gauge;

use super::BreakerSnapshot;
use super::transition_metrics::{OPENED, STATE, TRANSITIONS, set_state};
use crate::report::event::BreakerState;
use crate::report::gauges::{Gauged, Metric};

const FAILURE_RATIO: Metric =
    Metric("resilience_breaker_failure_ratio", "Share of the window that failed.");
const SLOW_RATIO: Metric =
    Metric("resilience_breaker_slow_ratio", "Share of the window that was slow.");
const OPEN_SECONDS: Metric = Metric("resilience_breaker_open_seconds", "Time spent open so far.");
const OPEN_KEYS: Metric = Metric("resilience_breaker_open_keys", "Keys whose breaker is open.");
const LIMIT: Metric = Metric(
    "resilience_breaker_limit",
    "Attempts that an adaptive breaker admits at once; NaN unless it is limited.",
);
const LIMITED_KEYS: Metric =
    Metric("resilience_breaker_limited_keys", "Keys whose adaptive breaker is limited.");
const FORCED: Metric = Metric(
    "resilience_breaker_forced",
    "1 while code, a config or the fleet forces it open or closed, else 0.",
);

impl BreakerSnapshot {
    pub(crate) fn publish(all: &[Self], gauged: &Gauged) {
        OPENED.describe_counter();
        TRANSITIONS.describe_counter();
        describe_gauge!(STATE.0, STATE.1);
        gauged.publish(all, |one| &one.name, publish_name);
    }
}

/// Where instances share a name, the one in most trouble shows. Where none is left, all is well.
fn publish_name(name: &str, namesakes: &[BreakerSnapshot]) {
    let trouble = |one: &&BreakerSnapshot| {
        (one.state == BreakerState::Open, one.state != BreakerState::Closed)
    };
    let (label, worst) = (("breaker", name), namesakes.iter().max_by_key(trouble));
    let figure = |read: fn(&BreakerSnapshot) -> f64| worst.map_or(0.0, read);
    set_state(name, worst.map_or(BreakerState::Closed, |one| one.state));
    start_at_zero(name);
    observer::publish(Kind::Breaker, name, 0);
    FAILURE_RATIO.set(label, figure(|one| one.failure_rate));
    SLOW_RATIO.set(label, figure(|one| one.slow_rate));
    OPEN_SECONDS.set(label, figure(|one| one.time_open.as_secs_f64()));
    OPEN_KEYS.set(label, namesakes.iter().map(|one| one.open_keys).sum::<u64>() as f64);
    LIMITED_KEYS.set(label, namesakes.iter().map(|one| one.limited_keys).sum::<u64>() as f64);
    LIMIT.set(label, namesakes.iter().filter_map(|one| one.limit).fold(f64::NAN, f64::min));
    FORCED.set(label, namesakes.iter().any(|one| one.forced).into());
}
