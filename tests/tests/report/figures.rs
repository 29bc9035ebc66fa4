//! One known sequence, and its exact figures in each form.

use std::time::Duration;

use resilience_core::{
    BreakerConfig, BreakerState, BudgetConfig, BulkheadConfig, Config, GiveUpReason,
    TransitionCause, resilient, snapshot, test_util,
};
use resilience_tests::{Fault, Script, ms, secs};
use serde_json::json;
use tokio::time::{resume, sleep, timeout};

use crate::page::{Page, recorder};

#[resilient(name = "order", retries = 1, backoff = "none", timeout = "1s", breaker = "shop")]
async fn order(script: &Script, takes: Duration) -> Result<(), Fault> {
    sleep(takes).await;
    script.call()
}

#[resilient(name = "export", retries = 5, backoff = "none", budget = "scarce", bulkhead = "pool")]
async fn export(script: &Script) -> Result<(), Fault> {
    sleep(ms(10)).await;
    script.call()
}

#[resilient(retries = 7, breaker = "unused")]
async fn idle() -> Result<(), Fault> {
    Ok(())
}

async fn drive() {
    let fixed = |burst| BudgetConfig::new().ratio(0.0).per_second(0.0).burst(burst);
    Config::new()
        .breaker("shop", BreakerConfig::new().consecutive_failures(3).open_for(secs(10)).probes(1))
        .budget("shop", fixed(10))
        .budget("scarce", fixed(1))
        .bulkhead("pool", BulkheadConfig::new().max_concurrent(1))
        .install()
        .unwrap();
    let (up, down, quick) = (Script::failing(0), Script::always(Fault::Down), Duration::ZERO);
    order(&up, quick).await.unwrap();
    order(&Script::failing(1), quick).await.unwrap();
    order(&Script::always(Fault::Rejected), quick).await.unwrap_err();
    timeout(ms(10), order(&up, secs(2))).await.unwrap_err(); // Cancelled.
    order(&up, secs(2)).await.unwrap_err(); // Times out twice.
    order(&down, quick).await.unwrap_err(); // Opens the breaker.
    order(&up, quick).await.unwrap_err(); // Refused.
    sleep(secs(10)).await;
    order(&down, quick).await.unwrap_err(); // Reopens it.
    sleep(secs(10)).await;
    order(&up, quick).await.unwrap(); // Closes it.
    order(&Script::failing(1), quick).await.unwrap();

    // One drains the budget while the other finds the bulkhead full.
    let (drained, crowded) = tokio::join!(export(&down), export(&up));
    assert!(drained.is_err() && crowded.is_err());
}

#[tokio::test(start_paused = true)]
async fn the_snapshot_has_the_exact_figures() {
    use GiveUpReason::{BreakerOpen, Permanent, RetriesExhausted};
    let _env = test_util::isolate();
    drive().await;
    let now = snapshot();
    let order = now.function("order").unwrap();
    assert_eq!((order.calls, order.attempts, order.retries, order.retry_share), (10, 12, 3, 0.25));
    assert_eq!((order.successes, order.saved_by_retry), (4, 2));
    assert_eq!((order.timeouts, order.cancelled), (2, 1));
    assert_eq!(order.give_ups, [(Permanent, 1), (RetriesExhausted, 1), (BreakerOpen, 3)].into());
    let shop = now.breaker("shop").unwrap();
    assert_eq!((shop.state, shop.failure_rate), (BreakerState::Closed, 0.5));
    assert_eq!((shop.times_opened, shop.time_open), (2, secs(20)));
    assert_eq!((shop.rounds_closed, shop.rounds_reopened), (1, 1));
    assert_eq!(shop.last_cause, Some(TransitionCause::ProbeFailed));
    assert_eq!(now.budget("shop").unwrap().tokens, 7.0);
    assert_eq!(now.budget("scarce").unwrap().refused, 1);
    assert_eq!(now.bulkhead("pool").unwrap().refused, 1);
    assert_eq!(snapshot(), now, "looking changes nothing");
}

#[tokio::test(start_paused = true)]
async fn the_json_has_the_exact_figures() {
    let _env = test_util::isolate();
    drive().await;
    let all = serde_json::to_value(snapshot()).unwrap();
    let has = |list: &str, expected: serde_json::Value| {
        let found =
            all[list].as_array().unwrap().iter().find(|one| one["name"] == expected["name"]);
        assert_eq!(found, Some(&expected));
    };
    has(
        "functions",
        json!({
            "name": "order", "calls": 10, "attempts": 12, "retries": 3, "retry_share": 0.25,
            "successes": 4, "saved_by_retry": 2, "timeouts": 2, "cancelled": 1, "latency": null,
            "withheld_retries": 0, "callers": [], "failures": { "Down": 4, "Rejected": 1, "timeout": 2 },
            "latest_give_ups": [
                { "reason": "permanent", "label": "Rejected", "attempts": 1, "in_doubt": false, "ago_seconds": 22.0 },
                { "reason": "retries_exhausted", "label": "timeout", "attempts": 2, "in_doubt": false, "ago_seconds": 20.0 },
                { "reason": "breaker_open", "label": "Down", "attempts": 1, "in_doubt": false, "ago_seconds": 10.0 },
            ],
            "hedges": 0, "unrecognised_errors": 0,
            "give_ups": { "permanent": 1, "retries_exhausted": 1, "breaker_open": 3 },
            "settings": {
                "retries": 1, "backoff": "none", "base_delay_seconds": 0.1, "max_delay_seconds": 2.0,
                "timeout_seconds": 1.0, "total_timeout_seconds": null, "max_retry_after_seconds": 60.0,
                "breaker": "shop", "budget": "shop", "bulkhead": null, "policy": null,
                "rate_limit": null, "retry_for_seconds": null, "idle_timeout_seconds": null, "priority": null,
                "hedge_after": null,
                "idempotent": null, "retry_nested": false, "per_call": [],
            },
        }),
    );
    has(
        "breakers",
        json!({
            "name": "shop", "state": "closed", "forced": false, "window_attempts": 2,
            "failure_rate": 0.5, "slow_rate": 0.0, "times_opened": 2, "time_open_seconds": 20.0,
            "last_cause": "probe_failed", "rounds_closed": 1, "rounds_reopened": 1,
            "keys": 0, "open_keys": 0, "adaptive": false, "limit": null, "limited_keys": 0,
            "troubled_keys": [], "observe": false, "would_refuse": 0,
        }),
    );
    has(
        "budgets",
        json!({ "name": "scarce", "tokens": 0.0, "burst": 1, "refused": 1, "fleet": false }),
    );
    has(
        "bulkheads",
        json!({
            "name": "pool", "available": 1, "max_concurrent": 1, "waiting": 0, "max_waiting": 0,
            "refused": 1, "limit": null, "max_latency": null, "keys": 0, "full_keys": [],
            "observe": false, "would_refuse": 0,
        }),
    );
}

#[tokio::test(start_paused = true)]
async fn a_scraped_page_has_the_exact_figures() {
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    drive().await;
    resume();
    Page::scrape(recorder.handle()).await.assert_has(
        r#"calls_total{function="order"} 10
        attempts_total{function="order",kind="first"} 9
        attempts_total{function="order",kind="retry"} 3
        successes_total{function="order"} 4
        saved_by_retry_total{function="order"} 2
        timeouts_total{function="order"} 2
        cancelled_total{function="order"} 1
        give_ups_total{function="order",reason="permanent"} 1
        give_ups_total{function="order",reason="retries_exhausted"} 1
        give_ups_total{function="order",reason="breaker_open"} 3
        give_ups_total{function="order",reason="out_of_time"} 0
        give_ups_total{function="export",reason="budget_exhausted"} 1
        give_ups_total{function="export",reason="bulkhead_full"} 1
        breaker_state{breaker="shop",state="closed"} 1
        breaker_state{breaker="shop",state="open"} 0
        breaker_state{breaker="shop",state="half_open"} 0
        breaker_opened_total{breaker="shop"} 2
        breaker_open_seconds{breaker="shop"} 20
        breaker_failure_ratio{breaker="shop"} 0.5
        breaker_slow_ratio{breaker="shop"} 0
        breaker_transitions_total{breaker="shop",to="open",cause="consecutive_failures"} 1
        breaker_transitions_total{breaker="shop",to="half_open",cause="open_time_elapsed"} 2
        breaker_transitions_total{breaker="shop",to="open",cause="probe_failed"} 1
        breaker_transitions_total{breaker="shop",to="closed",cause="probes_succeeded"} 1
        budget_tokens{budget="shop"} 7
        budget_refused_total{budget="shop"} 0
        budget_refused_total{budget="scarce"} 1
        bulkhead_available{bulkhead="pool"} 1
        bulkhead_waiting{bulkhead="pool"} 0
        bulkhead_refused_total{bulkhead="pool"} 1"#,
    );
}

/// Dashboards and alerts depend on these, so to change one is a breaking change.
#[tokio::test(start_paused = true)]
async fn metric_names_labels_and_types_are_fixed() {
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    drive().await;
    Config::new().track_latency(true).install().unwrap();
    let promised = [
        "resilience_attempts_total{function,kind} counter",
        "resilience_breaker_failure_ratio{breaker} gauge",
        "resilience_breaker_forced{breaker} gauge",
        "resilience_breaker_limit{breaker} gauge",
        "resilience_breaker_limited_keys{breaker} gauge",
        "resilience_breaker_open_keys{breaker} gauge",
        "resilience_breaker_open_seconds{breaker} gauge",
        "resilience_breaker_opened_total{breaker} counter",
        "resilience_breaker_slow_ratio{breaker} gauge",
        "resilience_breaker_state{breaker,state} gauge",
        "resilience_breaker_transitions_total{breaker,to,cause} counter",
        "resilience_budget_refused_total{budget} counter",
        "resilience_budget_tokens{budget} gauge",
        "resilience_bulkhead_available{bulkhead} gauge",
        "resilience_bulkhead_limit{bulkhead} gauge",
        "resilience_bulkhead_refused_total{bulkhead} counter",
        "resilience_bulkhead_waiting{bulkhead} gauge",
        "resilience_calls_total{function} counter",
        "resilience_cancelled_total{function} counter",
        "resilience_failures_total{function,label} counter",
        "resilience_would_refuse_total{kind,name} counter",
        "resilience_give_ups_total{function,reason} counter",
        "resilience_latency_p50_seconds{function} gauge",
        "resilience_latency_p99_seconds{function} gauge",
        "resilience_saved_by_retry_total{function} counter",
        "resilience_successes_total{function} counter",
        "resilience_suggested_timeout_seconds{function} gauge",
        "resilience_timeouts_total{function} counter",
        "resilience_unrecognised_errors_total{function} counter",
        "resilience_withheld_retries_total{function} counter",
    ];
    assert_eq!(Page::render(&recorder.handle()).schema(), promised.map(String::from).into());
}

#[tokio::test(start_paused = true)]
async fn the_table_has_each_figure_under_its_heading() {
    let _env = test_util::isolate();
    drive().await;
    let text = snapshot().to_string();
    let row = |heading: &str, name: &str| {
        let table = text.split("\n\n").find(|table| table.contains(heading)).unwrap();
        let top = table.lines().next().unwrap();
        let line = table.lines().find(|line| line.starts_with(&format!("{name} "))).unwrap();
        let starts =
            (0..top.len()).filter(|&at| top[..at].ends_with("  ") && !top[at..].starts_with(' '));
        let edges: Vec<_> = [0].into_iter().chain(starts).collect();
        let cell = |text: &str, n: usize| {
            text[edges[n]..edges.get(n + 1).copied().unwrap_or(text.len())].trim_end().to_owned()
        };
        let cells = (1..edges.len()).map(|n| format!("{}: {}", cell(top, n), cell(line, n)));
        cells.collect::<Vec<_>>().join("; ")
    };
    assert_eq!(
        row("CALLS", "order"),
        "CALLS: 10; ATTEMPTS: 12; RETRIES: 3 (25%); SAVED: 2; TIMEOUTS: 2; CANCELLED: 1; \
         GAVE UP: 1 permanent, 1 retries_exhausted, 3 breaker_open"
    );
    assert_eq!(
        row("BREAKER", "shop"),
        "STATE: closed; FAILED: 50% of 2; SLOW: 0%; OPENED: 2; TIME OPEN: 20.0s; \
         LAST CAUSE: probe_failed; PROBE ROUNDS: 1 closed, 1 reopened"
    );
    assert_eq!(row("BUDGET", "shop"), "TOKENS: 7.0 of 10; REFUSED: 0");
    assert_eq!(row("BULKHEAD", "pool"), "FREE: 1 of 1; WAITING: 0 of 0; REFUSED: 1");
    assert!(row("SETTINGS", "order").contains("retries=1 backoff=none"), "{text}");
    assert!(!text.contains("P99"), "a table with no rows is left out");
}

#[tokio::test]
async fn a_function_is_listed_before_it_runs() {
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    let (name, before) = ("report::figures::idle", snapshot());
    let listed = before.function(name).unwrap();
    assert_eq!((listed.calls, listed.retry_share), (0, 0.0));
    assert_eq!(listed.settings.as_ref().unwrap().retries, Some(7));
    Page::render(&recorder.handle()).assert_has(
        r#"calls_total{function="report::figures::idle"} 0
        breaker_state{breaker="unused",state="closed"} 1"#,
    );
    idle().await.unwrap();
    assert_eq!(snapshot().function(name).unwrap().calls, 1);
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_shows_the_rate_that_opened_it() {
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    Config::new().breaker("shop", BreakerConfig::new().consecutive_failures(2)).install().unwrap();
    order(&Script::always(Fault::Down), Duration::ZERO).await.unwrap_err();
    let shop = snapshot().breaker("shop").unwrap().clone();
    assert_eq!((shop.state, shop.window_attempts, shop.failure_rate), (BreakerState::Open, 2, 1.0));
    Page::render(&recorder.handle()).assert_has(r#"breaker_failure_ratio{breaker="shop"} 1"#);
}
