//! The metrics that change with time rather than with an event.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::{BreakerSnapshot, BudgetSnapshot, FunctionSnapshot, TimeoutAdvice, snapshot};
use crate::registry::Registry;
use crate::registry::metrics::{self as live, set_breaker_state};
use crate::value::event::BreakerState;

/// Brings the gauges of the `metrics` facade up to date. Call it before each scrape, or on
/// a timer.
///
/// Counters and breaker states are reported as they change, without this. It also describes
/// every metric, and starts each counter at zero so that its first increase shows in a rate.
pub fn publish_metrics() {
    let (registry, snapshot) = (Registry::current(), snapshot());
    for (name, help) in live::COUNTERS {
        describe_counter!(name, help);
    }
    for function in registry.functions.values() {
        function.metrics.register_all();
    }
    // Once published, a gauge stays, so after tracking is turned off it must read as unknown.
    if registry.ever_tracked_latency.load(Relaxed) {
        snapshot.functions.iter().for_each(publish_latency);
    }
    publish_breakers(&snapshot.breakers, &registry);
    publish_budgets(&snapshot.budgets, &registry);
    for bulkhead in &snapshot.bulkheads {
        let label = ("bulkhead", &*bulkhead.name);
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

fn set(name: &'static str, help: &'static str, label: (&'static str, &str), value: f64) {
    describe_gauge!(name, help);
    gauge!(name, label.0 => label.1.to_owned()).set(value);
}

fn publish_latency(function: &FunctionSnapshot) {
    let (label, latency) = (("function", &*function.name), function.latency.as_ref());
    let seconds = |known: Option<Duration>| known.map_or(f64::NAN, |time| time.as_secs_f64());
    let (p50, p99) = latency.map_or((None, None), |latency| (latency.p50, latency.p99));
    let suggested = match latency.map(|latency| latency.advice) {
        Some(TimeoutAdvice::Suggested(time)) => Some(time),
        _ => None,
    };
    set("resilience_latency_p50_seconds", "Median time of recent attempts.", label, seconds(p50));
    set(
        "resilience_latency_p99_seconds",
        "99th percentile of recent attempts.",
        label,
        seconds(p99),
    );
    set(
        "resilience_suggested_timeout_seconds",
        "The 99th percentile plus half.",
        label,
        seconds(suggested),
    );
}

/// Where instances share a name, the one in most trouble shows. Where none is left, all is well.
fn publish_breakers(breakers: &[BreakerSnapshot], registry: &Registry) {
    let publish = |name: &str, worst: Option<&BreakerSnapshot>| {
        let (label, figure) =
            (("breaker", name), |read: fn(&BreakerSnapshot) -> f64| worst.map_or(0.0, read));
        set_breaker_state(name, worst.map_or(BreakerState::Closed, |one| one.state));
        counter!(live::BREAKER_OPENED, "breaker" => name.to_owned()).increment(0);
        set(
            "resilience_breaker_failure_ratio",
            "Share of the window that failed.",
            label,
            figure(|one| one.failure_rate),
        );
        set(
            "resilience_breaker_slow_ratio",
            "Share of the window that was slow.",
            label,
            figure(|one| one.slow_rate),
        );
        set(
            "resilience_breaker_open_seconds",
            "Time spent open so far.",
            label,
            figure(|one| one.time_open.as_secs_f64()),
        );
        set(
            "resilience_breaker_open_keys",
            "Keys whose breaker is open.",
            label,
            figure(|one| one.open_keys as f64),
        );
    };
    describe_gauge!(live::BREAKER_STATE, "1 for the state that the breaker is in, else 0.");
    let mut gone = registry.gauged_breakers.take();
    for namesakes in breakers.chunk_by(|a, b| a.name == b.name) {
        let trouble = |one: &&BreakerSnapshot| {
            (one.state == BreakerState::Open, one.state != BreakerState::Closed)
        };
        let name = &namesakes[0].name;
        gone.remove(name);
        registry.gauged_breakers.note(name);
        publish(name, namesakes.iter().max_by_key(trouble));
    }
    gone.iter().for_each(|name| publish(name, None));
}

/// Where instances share a name, the emptiest shows. Where none is left, it is unknown.
fn publish_budgets(budgets: &[BudgetSnapshot], registry: &Registry) {
    let publish = |name: &str, tokens: f64| {
        counter!(live::BUDGET_REFUSED, "budget" => name.to_owned()).increment(0);
        set(
            "resilience_budget_tokens",
            "Retries that the budget has left.",
            ("budget", name),
            tokens,
        );
    };
    let mut gone = registry.gauged_budgets.take();
    for namesakes in budgets.chunk_by(|a, b| a.name == b.name) {
        let name = &namesakes[0].name;
        gone.remove(name);
        registry.gauged_budgets.note(name);
        publish(name, namesakes.iter().map(|one| one.tokens).fold(f64::INFINITY, f64::min));
    }
    gone.iter().for_each(|name| publish(name, f64::NAN));
}
