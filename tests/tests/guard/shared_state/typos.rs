//! A configured name that narrowly misses the one in an attribute.
//!
//! Every attribute in this binary counts as a use, whether or not its function has run.

use resilience_core::test_util::isolate;
use resilience_core::{BreakerConfig, BudgetConfig, Config, ConfigError, resilient};
use resilience_tests::Fault;

use crate::shared_state::payments::{assert_opens_after, touchy};

#[resilient(breaker = "order-store", budget = "reporting")]
async fn load_order() -> Result<(), Fault> {
    Ok(())
}

#[resilient(breaker = "shard1")]
async fn read_shard() -> Result<(), Fault> {
    Ok(())
}

#[resilient(breaker = "mail")]
async fn send_mail() -> Result<(), Fault> {
    Ok(())
}

#[resilient(breaker = "rail")]
async fn book_train() -> Result<(), Fault> {
    Ok(())
}

fn install(breakers: &[&str]) -> Result<(), ConfigError> {
    let add = |config: Config, name| config.breaker(name, BreakerConfig::new());
    breakers.iter().fold(Config::new(), add).install()
}

fn assert_names(result: Result<(), ConfigError>, typo: &str, meant: &str) {
    let message = result.expect_err(typo).to_string();
    for part in [&format!("{typo:?}"), &format!("{meant:?}"), "typos::load_order"] {
        assert!(message.contains(part), "{part} in: {message}");
    }
}

#[test]
fn one_wrong_letter_names_both_spellings_and_the_function() {
    let _env = isolate();
    for typo in ["order-stor", "orders-store", "order-stare", "order-sotre"] {
        assert_names(install(&[typo]), typo, "order-store");
    }
}

#[test]
fn case_and_separators_are_typos() {
    let _env = isolate();
    for typo in ["Order-Store", "order_store", "orderstore", "order.store", "ORDER_STORE"] {
        assert_names(install(&[typo]), typo, "order-store");
    }
}

#[test]
fn budgets_are_checked_too() {
    let _env = isolate();
    let config = Config::new().budget("reportng", BudgetConfig::new());
    assert_names(config.install(), "reportng", "reporting");
}

#[test]
fn digits_and_distant_names_are_not_typos() {
    for name in ["shard2", "shard12", "shard", "order-store2", "order-stack", "inventory"] {
        let _env = isolate();
        assert_eq!(install(&[name]), Ok(()));
    }
}

#[test]
fn name_of_another_kind_is_not_a_typo() {
    let _env = isolate();
    assert_eq!(install(&["reportng"]), Ok(()));
}

#[test]
fn name_that_an_attribute_uses_is_not_a_typo() {
    let _env = isolate();
    assert_eq!(install(&["mail"]), Ok(()));
}

#[test]
fn neighbour_of_a_configured_name_is_not_a_typo() {
    let _env = isolate();
    assert_eq!(install(&["order-stores", "order-store"]), Ok(()));
    assert_eq!(install(&["order_store"]), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn typo_changes_nothing_and_is_caught_again_after_the_functions_ran() {
    let _env =
        crate::shared_state::payments::isolate_with(crate::shared_state::payments::classic());
    let config = Config::new().breaker("payments", touchy()).breaker("order_store", touchy());
    assert_names(config.install(), "order_store", "order-store");
    tokio::try_join!(load_order(), read_shard(), send_mail(), book_train()).unwrap();
    assert_names(config.install(), "order_store", "order-store");
    assert_opens_after(20).await;
}
