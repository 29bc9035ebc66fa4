//! Installing a `Config` made in code.

use std::time::Duration;

use resilience_core::BreakerState::{HalfOpen, Open};
use resilience_core::test_util::isolate;
use resilience_core::{Breaker, BreakerConfig, BudgetConfig, Config, snapshot};
use resilience_tests::secs;
use tokio::time::advance;

use crate::shared_state::payments::*;

/// Adds `mistake` to a valid config, none of which may then take effect.
async fn assert_rejected(mistake: impl FnOnce(Config) -> Config, words: [&str; 2]) {
    let _env = isolate_with(BreakerConfig::new().window(3));
    let config = mistake(Config::new().breaker("payments", touchy()));
    let message = config.install().expect_err(words[1]).to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} in: {message}");
    assert_opens_after(3).await;
}

#[tokio::test(start_paused = true)]
async fn invalid_breaker_names_its_field_and_changes_nothing() {
    let new = BreakerConfig::new;
    let mut cases = vec![
        ("window", new().window(0)),
        ("window", new().window(u32::MAX)),
        ("time_window", new().time_window(secs(0))),
        ("min_calls", new().min_calls(0)),
        ("min_calls", new().min_calls(101)),
        ("min_calls", new().min_calls(11).window(10)),
        ("consecutive_failures", new().consecutive_failures(0)),
        ("slow_calls", new().slow_calls(secs(0), 0.5)),
        ("open_for", new().open_for(secs(0))),
        ("probes", new().probes(0)),
        ("max_keys", new().max_keys(0)),
    ];
    for share in [f64::NAN, f64::INFINITY, -0.1, 0.0, 1.01, 50.0] {
        cases.push(("failure_rate", new().failure_rate(share)));
        cases.push(("slow_calls", new().slow_calls(secs(1), share)));
    }
    for (field, breaker) in cases {
        assert_rejected(|config| config.breaker("search", breaker), ["search", field]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn invalid_budget_names_its_field_and_changes_nothing() {
    let mut cases = vec![("burst", BudgetConfig::new().burst(0))];
    for amount in [f64::NAN, f64::INFINITY, -0.1] {
        cases.push(("ratio", BudgetConfig::new().ratio(amount)));
        cases.push(("per_second", BudgetConfig::new().per_second(amount)));
    }
    for (field, budget) in cases {
        assert_rejected(|config| config.budget("search", budget), ["search", field]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn name_listed_twice_is_rejected() {
    assert_rejected(|config| config.breaker("payments", touchy()), ["payments", "twice"]).await;
    let budget = |config: Config| config.budget("search", BudgetConfig::new());
    assert_rejected(|config| budget(budget(config)), ["search", "twice"]).await;
}

#[tokio::test(start_paused = true)]
async fn values_at_the_edge_of_their_range_work() {
    let edge = BreakerConfig::new().failure_rate(1.0).min_calls(2).open_for(Duration::MAX);
    for config in [edge.clone().window(2), edge.time_window(Duration::MAX)] {
        let _env = isolate_with(config.slow_calls(Duration::MAX, 1.0));
        assert_opens_after(2).await;
        advance(secs(365 * 86_400)).await;
        assert_refused().await;
    }
}

#[tokio::test(start_paused = true)]
async fn install_reaches_a_function_that_already_ran() {
    let _env = isolate();
    succeed(5).await;
    configure(touchy());
    assert_opens_after(1).await;
}

#[tokio::test(start_paused = true)]
async fn reinstall_keeps_the_window() {
    for config in
        [crate::shared_state::payments::classic(), BreakerConfig::new().time_window(secs(10))]
    {
        let _env = isolate_with(config.clone());
        succeed(15).await;
        fail(10).await;
        configure(config.open_for(secs(9)));
        assert_opens_after(5).await;
    }
}

#[tokio::test(start_paused = true)]
async fn reinstall_keeps_it_open_for_the_new_time() {
    let _env = isolate_with(touchy());
    fail(1).await;
    advance(secs(3)).await;
    configure(touchy().open_for(secs(10)));
    advance(secs(6)).await;
    assert_eq!(state(), Open);
    advance(secs(1)).await;
    assert_eq!(state(), HalfOpen);
}

#[tokio::test(start_paused = true)]
async fn reinstall_keeps_manual_control() {
    let _env = isolate();
    Breaker::named("payments").force_open();
    configure(touchy());
    advance(secs(60)).await;
    assert_refused().await;
}

#[tokio::test(start_paused = true)]
async fn reinstall_replaces_every_setting_of_a_listed_name() {
    let _env = isolate_with(touchy());
    configure(BreakerConfig::new().min_calls(4));
    assert_opens_after(4).await;
}

#[tokio::test(start_paused = true)]
async fn reinstall_leaves_other_names_alone() {
    let _env = isolate_with(touchy());
    Config::new().breaker("search", BreakerConfig::new()).install().unwrap();
    assert_opens_after(1).await;
}

#[test]
fn a_breakers_first_use_does_not_undo_the_install_of_its_budget() {
    for name in (0..200).map(|round| format!("raced{round}")) {
        let both = std::sync::Barrier::new(2);
        std::thread::scope(|scope| {
            scope.spawn(|| (both.wait(), Breaker::named(&name)));
            both.wait();
            Config::new().budget(&*name, BudgetConfig::new().burst(7)).install().unwrap();
        });
        assert_eq!(snapshot().budget(&name).unwrap().burst, 7);
    }
}
