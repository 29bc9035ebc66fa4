//! Turning it on and off.

use resilience_core::BreakerState::{Closed, HalfOpen, Limited, Open};
use resilience_core::{snapshot, test_util};
use resilience_tests::transitions;

use super::*;
use resilience_core::{BreakerConfig, Config};

fn load(text: &str) {
    Config::from_toml(text).unwrap().install().unwrap();
}

fn is_adaptive(name: &str) -> bool {
    snapshot().breaker(name).unwrap().adaptive
}

#[test]
fn a_classic_threshold_is_refused_beside_it() {
    let _env = test_util::isolate();
    for line in [
        "failure_rate = 0.5",
        "window = 100",
        "time_window = '1s'",
        "min_calls = 1",
        "consecutive_failures = 1",
        "slow_calls = ['1s', 0.5]",
        "probes = 3",
    ] {
        let text = format!("[breakers.a]\nadaptive = true\n{line}");
        let error = Config::from_toml(text).unwrap_err().to_string();
        let key = line.split(' ').next().unwrap();
        assert!(error.contains(&format!("`{key}`: an adaptive breaker has no")), "{error}");
    }
    load("[breakers.a]\nadaptive = true\nopen_for = '1s'\nmax_keys = 5");
    let mixed = BreakerConfig::new().adaptive(true).probes(1).time_window(secs(1));
    assert!(Breaker::try_new("own", mixed.clone()).is_err());
    assert!(Config::new().breaker("own", mixed.clone()).install().is_err());
    let _lenient = Breaker::new("own", mixed);
    assert!(is_adaptive("a") && is_adaptive("own"));
}

#[test]
fn an_entry_with_a_threshold_stays_classic_under_adaptive_defaults() {
    let _env = test_util::isolate();
    load(
        "[defaults.breaker]\nadaptive = true\n[breakers.a]\nprobes = 1\n[breakers.b]\nopen_for = '1s'",
    );
    assert_eq!(["a", "b", "below"].map(is_adaptive), [false, true, true]);
    load("[defaults.breaker]\nprobes = 1\n[breakers.a]\nadaptive = true");
    assert_eq!(["a", "b"].map(is_adaptive), [true, false]);
}

#[test]
fn it_is_the_default_unless_a_threshold_or_false_picks_the_classic_one() {
    let _env = test_util::isolate();
    load("[breakers]\na = {}\nb.open_for = '1s'\nc.failure_rate = 0.5\nd.adaptive = false");
    assert_eq!(["a", "b", "c", "d"].map(is_adaptive), [true, true, false, false]);
    let _out_of_range = Breaker::new("own", BreakerConfig::new().failure_rate(50.0));
    assert!(!is_adaptive("own"));
}

#[tokio::test(start_paused = true)]
async fn a_live_change_keeps_it_open_or_closed() {
    let (env, classic) = (test_util::isolate(), || load("breakers.below.adaptive = false"));
    open().await;
    classic();
    sleep(secs(5)).await;
    assert_eq!(state(), HalfOpen);
    load("[breakers.below]");
    sleep(secs(1)).await;
    limit().await;
    let (in_flight, held, ()) =
        tokio::join!(biased; call(10, Ok(())), call(10, Ok(())), async { classic() });
    assert_eq!((in_flight, held), (Ok(()), Ok(())));
    assert_eq!(transitions(&env), [Open, HalfOpen, Open, Closed, Limited, Closed]);
}
