//! What every named mechanism starts from.

use resilience_core::BreakerState::{Closed, HalfOpen, Open};
use resilience_core::test_util::isolate;
use resilience_core::{
    Breaker, BreakerConfig, BudgetConfig, BulkheadConfig, Config, Policy, snapshot,
};
use resilience_tests::{Fault, secs};
use tokio::time::advance;

use crate::support::{failures_to_open, install, reload};
use crate::{FORMAT_2, install_file, read, settings};

#[tokio::test(start_paused = true)]
async fn the_second_fixture_takes_effect() {
    let _env = isolate();
    let _config = install_file(FORMAT_2).unwrap();
    assert_eq!(failures_to_open("any").await, 2);
    advance(secs(19)).await;
    assert_eq!(Breaker::named("any").state(), Open);
    advance(secs(1)).await;
    assert_eq!(Breaker::named("any").state(), HalfOpen);
    assert_eq!(Breaker::named("legacy").state(), Open);
    assert_eq!(failures_to_open("trusted").await, 1_000);
    let now = snapshot();
    assert_eq!(now.budget("any").unwrap().burst, 7);
    let exports = now.bulkhead("exports").unwrap();
    assert_eq!((exports.max_concurrent, exports.available, exports.max_waiting), (5, 5, 0));
}

#[test]
fn a_file_equals_the_same_defaults_in_code() {
    let text = "[defaults]\nbreaker.probes = 1\nbudget.ratio = 0.5\nbulkhead.max_waiting = 2";
    let in_code = Config::new()
        .default_breaker(BreakerConfig::new().probes(1))
        .default_budget(BudgetConfig::new().ratio(0.5))
        .default_bulkhead(BulkheadConfig::new().max_waiting(2));
    assert_eq!(read(text), settings(&in_code));
    assert_ne!(read(text), settings(&Config::new()));
}

#[tokio::test(start_paused = true)]
async fn they_reach_names_made_or_configured_before_and_after() {
    let _env = isolate();
    Breaker::named("made-before");
    install("breakers.listed-before.probes = 1\nbreakers.own.consecutive_failures = 4");
    install("defaults.breaker.consecutive_failures = 2");
    install("breakers.listed-after.probes = 1");
    for name in ["made-before", "listed-before", "listed-after", "made-after"] {
        assert_eq!(failures_to_open(name).await, 2, "{name}");
    }
    assert_eq!(failures_to_open("own").await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_key_set_to_its_built_in_value_is_not_inherited() {
    let _env = isolate();
    const SET: BudgetConfig = BudgetConfig::new().burst(100);
    assert_ne!(SET, BudgetConfig::new());
    let config = Config::new().default_budget(BudgetConfig::new().burst(5));
    config.budget("set", SET).budget("unset", BudgetConfig::new()).install().unwrap();
    assert_eq!(["set", "unset"].map(|name| snapshot().budget(name).unwrap().burst), [100, 5]);
}

#[test]
fn configs_are_equal_when_they_set_the_same() {
    let ceiling = || BulkheadConfig::new().max_latency(secs(1)).max_concurrent(100);
    assert_eq!(ceiling(), ceiling());
    assert_ne!(ceiling(), BulkheadConfig::new().max_latency(secs(1)));
    assert_ne!(BreakerConfig::new().max_keys(10_000), BreakerConfig::new());
}

#[tokio::test(start_paused = true)]
async fn a_reload_without_them_takes_them_away() {
    let env = isolate();
    env.no_delays();
    install("defaults.breaker.consecutive_failures = 2");
    Breaker::named("before");
    reload("[defaults]");
    assert_eq!([failures_to_open("before").await, failures_to_open("after").await], [20, 20]);
}

#[tokio::test(start_paused = true)]
async fn an_instance_keeps_its_own_settings() {
    let _env = isolate();
    install("defaults.breaker.consecutive_failures = 1");
    let own = Breaker::new("own", BreakerConfig::new());
    let policy = Policy::new().breaker(&own);
    policy.run(|| async { Err::<(), _>(Fault::Down) }).await.unwrap_err();
    assert_eq!(own.state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn min_calls_is_judged_against_the_window_that_is_in_force() {
    let _env = isolate();
    install(
        "breakers = { small.window = 10, patient.min_calls = 300 }
        defaults.breaker = { window = 500, min_calls = 50 }",
    );
    assert_eq!([failures_to_open("small").await, failures_to_open("patient").await], [10, 300]);
    let error = Config::from_toml("defaults.breaker.window = 200").unwrap().install().unwrap_err();
    assert!(error.to_string().contains("\"patient\": `min_calls`: 300 can never"), "{error}");
    assert!(Config::from_toml("breakers.a.min_calls = 101").is_err());
}

#[test]
fn mistakes_in_them_are_placed() {
    let _env = isolate();
    for (text, expected) in [
        (
            "[defaults.budget]\nburst = 0",
            "app.toml:2: [defaults.budget]: `burst`: expected a whole",
        ),
        (
            "[defaults.breaker]\nforce = 'open'",
            "app.toml:2: [defaults.breaker]: `force`: this is for one",
        ),
        (
            "[defaults.breakers]",
            "app.toml:1: [defaults]: unknown key `breakers`; did you mean `breaker`?",
        ),
        ("[default.breaker]", "app.toml:1: unknown key `default`; did you mean `defaults`?"),
        (
            "[defaults.policy]",
            "app.toml:1: [defaults]: unknown key `policy`; expected one of `breaker`,",
        ),
    ] {
        let error = install_file(text).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(Config::new().default_breaker(BreakerConfig::new().probes(0)).install().is_err());
}
