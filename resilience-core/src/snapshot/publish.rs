//! The metrics that change with time rather than with an event.

use std::time::Duration;

use super::records::{FunctionSnapshot, TimeoutAdvice};
use super::snapshot;
use crate::guard::breaker::BreakerSnapshot;
use crate::guard::budget::BudgetSnapshot;
use crate::guard::bulkhead::BulkheadSnapshot;
use crate::guard::rate_limit::RateLimitSnapshot;
use crate::registry::Registry;
use crate::report::environment::Environment;
use crate::report::gauges::Metric;
use crate::report::metrics::describe;

const P50: Metric = Metric("resilience_latency_p50_seconds", "Median time of recent attempts.");
const P99: Metric = Metric("resilience_latency_p99_seconds", "99th percentile of recent attempts.");
const SUGGESTED: Metric =
    Metric("resilience_suggested_timeout_seconds", "The 99th percentile plus half.");

/// Brings the gauges of the `metrics` facade up to date. Call it before each scrape, or on
/// a timer.
///
/// Counters and changes of state are reported as they change, without this. It also describes
/// every metric, and starts each counter at zero so that its first increase shows in a rate.
///
/// ```
/// fn scrape(render: impl Fn() -> String) -> String {
///     resilience_core::publish_metrics();
///     render() // such as `PrometheusHandle::render`
/// }
/// ```
pub fn publish_metrics() {
    let (environment, snapshot) = (Environment::current(), snapshot());
    describe();
    Registry::current()
        .functions
        .values()
        .iter()
        .for_each(|one| one.metrics.register_all(&one.name));
    snapshot.functions.iter().for_each(publish_latency);
    BreakerSnapshot::publish(&snapshot.breakers, &environment.gauged_breakers);
    BudgetSnapshot::publish(&snapshot.budgets, &environment.gauged_budgets);
    snapshot.bulkheads.iter().for_each(BulkheadSnapshot::publish);
    snapshot.rate_limits.iter().for_each(RateLimitSnapshot::publish);
    snapshot.fleet.inspect(super::FleetSnapshot::publish);
}

fn publish_latency(function: &FunctionSnapshot) {
    let (label, latency) = (("function", &*function.name), function.latency.as_ref());
    let seconds = |known: Option<Duration>| known.map_or(f64::NAN, |time| time.as_secs_f64());
    let (p50, p99) = latency.map_or((None, None), |latency| (latency.p50, latency.p99));
    let suggested = match latency.map(|latency| latency.advice) {
        Some(TimeoutAdvice::Suggested(time)) => Some(time),
        _ => None,
    };
    P50.set(label, seconds(p50));
    P99.set(label, seconds(p99));
    SUGGESTED.set(label, seconds(suggested));
}
