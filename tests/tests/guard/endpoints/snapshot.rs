//! What the snapshot says of endpoints.

use resilience_core::{Breaker, BreakerConfig, Policy, resilient, snapshot, test_util};
use resilience_tests::Fault;

use crate::endpoints::{ABC, Replicas};

fn fragile() -> Policy {
    let config = BreakerConfig::new().consecutive_failures(1);
    Policy::new().breaker(Breaker::new("fragile", config)).retries(0)
}

fn line() -> String {
    snapshot().to_string().lines().find(|line| line.contains("keys open")).unwrap().to_owned()
}

#[tokio::test(start_paused = true)]
async fn the_table_names_a_few_endpoints_that_are_not_closed() {
    let _env = test_util::isolate();
    let (replicas, policy) = (Replicas::default(), fragile());
    replicas.calls(3, ABC, &policy).await;
    assert!(line().ends_with("0 reopened"), "{}", line());

    replicas.down.set("b");
    replicas.calls(3, ABC, &policy).await;
    assert!(line().ends_with("; b is open"), "{}", line());

    replicas.down.set("bwxyz");
    replicas.calls(4, &["z", "y", "x", "w"], &policy).await;
    let named = "; b is open, w is open, x is open, and 2 more";
    assert!(line().ends_with(named), "{}", line());
}

#[tokio::test(start_paused = true)]
async fn it_shows_no_secret() {
    #[resilient(endpoints = ["https://me:hunter2@replica/?key=hunter2"], policy = policy)]
    async fn routed(policy: &Policy) -> Result<(), Fault> {
        Err(Fault::Down)
    }
    #[resilient(per = tenant, policy = policy)]
    async fn keyed(tenant: &str, policy: &Policy) -> Result<(), Fault> {
        Err(Fault::Down)
    }
    let (_env, policy) = (test_util::isolate(), fragile());
    routed(&policy).await.unwrap_err();
    keyed("sk_live_0123456789_hunter2", &policy).await.unwrap_err();
    let line = line();
    assert!(line.contains("2 of 2 keys open") && !line.contains("hunter2"), "{line}");
    assert!(line.contains("; https://replica is open, sk_l...#"), "{line}");
    assert!(!serde_json::to_string(&snapshot()).unwrap().contains("hunter2"));
}
