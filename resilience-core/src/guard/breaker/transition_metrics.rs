//! The metrics that a breaker's transition changes.

use crate::report::event::TransitionCause;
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
    let to = transition.to;
    add_transitions(breaker, to, transition.cause, 1);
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

fn add_transitions(breaker: &str, to: BreakerState, cause: TransitionCause, amount: u64) {
    counter!(TRANSITIONS.0, "breaker" => label_value(breaker), "to" => to.as_str(), "cause" => cause.as_str())
        .increment(amount);
}

/// So that each one's first increase shows in a rate.
pub(super) fn start_at_zero(breaker: &str) {
    use BreakerState::*;
    use TransitionCause::*;

    OPENED.add(("breaker", breaker), 0);
    for &cause in TransitionCause::ALL {
        let leads_to: &[_] = match cause {
            FailureRate | ConsecutiveFailures | SlowCalls | ProbeFailed | Down => &[Open],
            OpenTimeElapsed => &[HalfOpen],
            ProbesSucceeded | Recovered => &[Closed],
            Overloaded => &[Limited],
            Answered => &[Closed, Limited],
            Manual | Reconfigured => &[Open, Closed],
        };
        leads_to.iter().for_each(|to| add_transitions(breaker, *to, cause, 0));
    }
}
