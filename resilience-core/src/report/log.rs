//! The line that each event leaves in the log.

use tracing::{debug, info, warn};

use super::event::{BreakerState, ErrorKind, Event, GiveUpReason, KeyOutcome, TransitionCause};
use crate::base::mask::masked;
use crate::base::name::Name;
use crate::base::text::escaped;

impl Event {
    /// What an outage repeats for every call, without new information, stays at debug level.
    pub(crate) fn log(&self) {
        match self {
            Self::Retry { function, attempt, wait, label } => {
                info!(target: "resilience", %function, attempt, ?wait, label = &*escaped(label), "retrying");
            }
            Self::GiveUp { function, reason, attempts, label } => {
                log_give_up(function, *reason, *attempts, label);
            }
            Self::Timeout { function, attempt, kind, limit } => {
                debug!(target: "resilience", %function, attempt, %kind, ?limit, "timed out");
            }
            Self::Refusal { function, kind, by } => {
                log_refusal(function, *kind, by);
            }
            Self::Hedge { function } => debug!(target: "resilience", %function, "hedging"),
            Self::Idempotency { service, outcome: KeyOutcome::Unknown } => {
                warn!(target: "resilience", %service, "the outcome of a request with an idempotency key is unknown");
            }
            Self::Idempotency { service, outcome } => {
                debug!(target: "resilience", %service, %outcome, "request with an idempotency key");
            }
            Self::RateLimitPaused { rate_limit, key, wait } => {
                let key = key.as_deref().map(masked);
                info!(target: "resilience", %rate_limit, key = key.as_deref(), ?wait, "rate limit paused");
            }
            Self::FleetLink { service, connected: true } => {
                info!(target: "resilience", %service, "the fleet's Redis answers again");
            }
            // The warning is logged where the cause is known.
            Self::FleetLink { connected: false, .. } => {}
            Self::BreakerTransition { breaker, key, from, to, cause, after } => {
                let key = key.as_deref().map(masked);
                let key = key.as_deref();
                if *to == BreakerState::Open {
                    warn!(target: "resilience", %breaker, key, %from, %to, %cause, ?after, "breaker opened");
                } else if *cause == TransitionCause::Overloaded {
                    warn!(target: "resilience", %breaker, key, %from, %to, %cause, ?after, "breaker is limiting attempts");
                } else {
                    info!(target: "resilience", %breaker, key, %from, %to, %cause, ?after, "breaker changed state");
                }
            }
        }
    }
}

#[inline]
pub(crate) fn log_refusal(function: &Name, kind: ErrorKind, by: &Name) {
    debug!(target: "resilience", %function, %kind, %by, "attempt refused");
}

#[inline]
pub(crate) fn log_give_up(function: &Name, reason: GiveUpReason, attempts: u32, label: &str) {
    if reason == GiveUpReason::Permanent && attempts == 1 || attempts == 0 {
        debug!(target: "resilience", %function, %reason, attempts, label = &*escaped(label), "gave up");
    } else {
        warn!(target: "resilience", %function, %reason, attempts, label = &*escaped(label), "gave up");
    }
}
