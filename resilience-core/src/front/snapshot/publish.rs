//! The metrics that change with time rather than with an event.

use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::{TimeoutAdvice, snapshot};
use crate::registry::Registry;
use crate::registry::metrics::{self as live, set_breaker_state};
use crate::value::event::BreakerState;

/// Brings the gauges of the `metrics` facade up to date. Call it before each scrape, or on
/// a timer.
///
/// Counters and breaker states are reported as they change, without this. It also describes
/// every metric, and starts each counter at zero so that its first increase shows in a rate.
pub fn publish_metrics() {
    let snapshot = snapshot();
    for (name, help) in live::COUNTERS {
        describe_counter!(name, help);
    }
    for function in Registry::current().functions.values() {
        function.metrics.register_all();
    }
    describe_gauge!(live::BREAKER_STATE, "1 for the state that the breaker is in, else 0.");

    let set =
        |name: &'static str, help: &'static str, label: (&'static str, &String), value: f64| {
            describe_gauge!(name, help);
            gauge!(name, label.0 => label.1.clone()).set(value);
        };
    for function in &snapshot.functions {
        let Some(latency) = &function.latency else { continue };
        let label = ("function", &function.name);
        let seconds = |known: Option<Duration>| known.map_or(f64::NAN, |time| time.as_secs_f64());
        let suggested =
            if let TimeoutAdvice::Suggested(time) = latency.advice { Some(time) } else { None };
        set(
            "resilience_latency_p50_seconds",
            "Median time of recent attempts.",
            label,
            seconds(latency.p50),
        );
        set(
            "resilience_latency_p99_seconds",
            "99th percentile of recent attempts.",
            label,
            seconds(latency.p99),
        );
        set(
            "resilience_suggested_timeout_seconds",
            "The 99th percentile plus half.",
            label,
            seconds(suggested),
        );
    }
    // Where instances share a name, one that is in trouble is written last, and so shows.
    let mut breakers: Vec<_> = snapshot.breakers.iter().collect();
    breakers.sort_by_key(|breaker| {
        (breaker.state == BreakerState::Open, breaker.state != BreakerState::Closed)
    });
    for breaker in breakers {
        let label = ("breaker", &breaker.name);
        set_breaker_state(&breaker.name, breaker.state);
        counter!(live::BREAKER_OPENED, "breaker" => breaker.name.clone()).increment(0);
        set(
            "resilience_breaker_failure_ratio",
            "Share of the window that failed.",
            label,
            breaker.failure_rate,
        );
        set(
            "resilience_breaker_slow_ratio",
            "Share of the window that was slow.",
            label,
            breaker.slow_rate,
        );
        set(
            "resilience_breaker_open_seconds",
            "Time spent open so far.",
            label,
            breaker.time_open.as_secs_f64(),
        );
        set(
            "resilience_breaker_open_keys",
            "Keys whose breaker is open.",
            label,
            breaker.keys_open as f64,
        );
    }
    let mut budgets: Vec<_> = snapshot.budgets.iter().collect();
    budgets.sort_by(|a, b| b.tokens.total_cmp(&a.tokens));
    for budget in budgets {
        counter!(live::BUDGET_REFUSED, "budget" => budget.name.clone()).increment(0);
        set(
            "resilience_budget_tokens",
            "Retries that the budget has left.",
            ("budget", &budget.name),
            budget.tokens,
        );
    }
    for bulkhead in &snapshot.bulkheads {
        let label = ("bulkhead", &bulkhead.name);
        counter!(live::BULKHEAD_REFUSED, "bulkhead" => bulkhead.name.clone()).increment(0);
        set("resilience_bulkhead_available", "Free slots.", label, bulkhead.available.into());
        set(
            "resilience_bulkhead_waiting",
            "Attempts in the queue.",
            label,
            bulkhead.waiting.into(),
        );
    }
}
