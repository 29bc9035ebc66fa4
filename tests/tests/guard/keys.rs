//! A handle to the breaker of one `per` value.

use resilience_core::BreakerState::{Closed, Open};
use resilience_core::test_util::isolate;
use resilience_core::{Breaker, BreakerConfig, Config, resilient, snapshot};
use resilience_tests::Fault;

#[resilient(retries = 0, breaker = "customers", per = customer)]
async fn deliver(customer: &str, result: Result<(), Fault>) -> Result<(), Fault> {
    result
}

#[tokio::test(start_paused = true)]
async fn it_shows_and_resets_one_key() {
    let _env = isolate();
    Config::new()
        .breaker("customers", BreakerConfig::new().consecutive_failures(1))
        .install()
        .unwrap();
    for customer in ["a", "b"] {
        deliver(customer, Err(Fault::Down)).await.unwrap_err();
    }
    let all = Breaker::named("customers");
    all.key("a").reset();
    assert_eq!(["a", "b"].map(|key| all.key(key).state()), [Closed, Open]);
    let listed = snapshot().breaker("customers").unwrap().troubled_keys.clone();
    assert!(
        matches!(&listed[..], [one] if (&*one.key, one.state, one.forced) == ("b", Open, false)),
        "{listed:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn its_force_outlasts_eviction_a_reload_and_a_reset_of_the_whole() {
    let (_env, all) = (isolate(), Breaker::named("customers"));
    all.key(7).force_open();
    Config::new().breaker("customers", BreakerConfig::new().max_keys(2)).install().unwrap();
    for customer in ["a", "b", "c"] {
        deliver(customer, Ok(())).await.unwrap();
    }
    all.reset();
    assert!(deliver("7", Ok(())).await.is_err());
    all.key(7).reset();
    deliver("7", Ok(())).await.unwrap();
}
