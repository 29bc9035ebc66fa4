//! Each value of the fixture arrives.

use resilience_core::test_util::isolate;
use resilience_core::{
    Backoff, BreakerConfig, BudgetConfig, BulkheadConfig, Config, Policy, resilient, snapshot,
};
use resilience_tests::{Fault, ms, secs};

use crate::{FORMAT_1, install_file, read, settings};

#[test]
fn fixture_equals_the_same_config_in_code() {
    let payments = BreakerConfig::new()
        .failure_rate(0.25)
        .window(40)
        .min_calls(8)
        .consecutive_failures(6)
        .slow_calls(secs(2), 0.75)
        .open_for(secs(10))
        .probes(2)
        .max_keys(500);
    let search =
        BreakerConfig::new().failure_rate(0.35).time_window(secs(90)).slow_calls(ms(250), 0.5);
    let checkout = Policy::new()
        .retries(5)
        .backoff(Backoff::FullJitter)
        .base_delay(ms(50))
        .max_delay(secs(4))
        .timeout(secs(3))
        .total_timeout(secs(20))
        .max_retry_after(secs(7))
        .breaker("payments")
        .budget("shared")
        .bulkhead("database");
    let background = Policy::new().retries(u32::MAX).backoff(Backoff::Constant).budget(false);
    let in_code = Config::new()
        .track_latency(true)
        .breaker("payments", payments)
        .breaker("search", search)
        .budget("shared", BudgetConfig::new().ratio(0.1).per_second(2.5).burst(30))
        .bulkhead("database", BulkheadConfig::new().max_concurrent(16).max_waiting(4))
        .policy("background", background)
        .policy("checkout", checkout);
    assert_eq!(read(FORMAT_1), settings(&in_code));
}

#[resilient(name = "buy", policy = "checkout")]
async fn buy() -> Result<(), Fault> {
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn fixture_takes_effect() {
    let _env = isolate();
    let _config = install_file(FORMAT_1).unwrap();
    buy().await.unwrap();
    let now = snapshot();
    let function = now.function("buy").unwrap();
    let used = function.settings.as_ref().unwrap();
    assert_eq!((used.retries, used.backoff), (Some(5), Backoff::FullJitter));
    assert_eq!((used.base_delay, used.max_delay, used.max_retry_after), (ms(50), secs(4), secs(7)));
    assert_eq!((used.timeout, used.total_timeout), (Some(secs(3)), Some(secs(20))));
    assert_eq!(used.budget.as_deref(), Some("shared"));
    assert_eq!(used.bulkhead.as_deref(), Some("database"));
    assert_eq!(function.latency.as_ref().unwrap().answered, 1);
    assert_eq!(now.breaker("payments").unwrap().window_attempts, 1);
    assert_eq!(now.budget("shared").unwrap().burst, 30);
    let database = now.bulkhead("database").unwrap();
    assert_eq!((database.max_concurrent, database.max_waiting), (16, 4));
}
