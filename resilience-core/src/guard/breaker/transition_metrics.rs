//! The metrics that a breaker's transition changes.

use metrics::{counter, gauge};

use super::machine::Transition;
use crate::report::environment::Environment;
use crate::report::event::BreakerState;
use crate::report::gauges::{Metric, label_value};

pub(super) const OPENED: Metric =
    Metric("resilience_breaker_opened_total", "Times that the breaker opened.");
pub(super) const TRANSITIONS: Metric = Metric(
    "resilience_breaker_transitions_total",
    "Changes of state, by the new state and the cause.",
);
pub(super) const STATE: Metric =
    Metric("resilience_breaker_state", "1 for the state that the breaker is in, else 0.");

pub(super) fn count(breaker: &str, is_of_a_key: bool, transition: Transition) {
    let (to, cause) = (transition.to, transition.cause);
    counter!(TRANSITIONS.0, "breaker" => label_value(breaker), "to" => to.as_str(), "cause" => cause.as_str())
        .increment(1);
    OPENED.add(("breaker", breaker), (to == BreakerState::Open).into());
    if !is_of_a_key {
        Environment::current().gauged_breakers.note(breaker);
        set_state(breaker, to);
    }
}

pub(super) fn set_state(breaker: &str, current: BreakerState) {
    for &state in BreakerState::ALL {
        gauge!(STATE.0, "breaker" => label_value(breaker), "state" => state.as_str())
            .set(u8::from(state == current));
    }
}
