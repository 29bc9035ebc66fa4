//! When a slot is given back.

use resilience_core::{BulkheadConfig, Config, resilient, snapshot, test_util};
use resilience_tests::Fault;

#[tokio::test]
async fn hooks_run_after_the_slot_is_free() {
    #[resilient(bulkhead = "one", retry_if = |_| {
        *free = snapshot().bulkhead("one").unwrap().available;
        false
    })]
    async fn call(free: &mut u32) -> Result<(), Fault> {
        Err(Fault::Down)
    }
    let (_env, mut free) = (test_util::isolate(), 0);
    Config::new().bulkhead("one", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    call(&mut free).await.unwrap_err();
    assert_eq!(free, 1);
}
