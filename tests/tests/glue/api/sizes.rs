//! The futures of calls that carry a plan of their own.

use std::future::IntoFuture;
use std::time::Duration;

use resilience_core::{Policy, resilient};
use resilience_tests::Fault;

#[test]
fn expressions_and_policies_keep_the_future_within_the_target() {
    #[resilient(timeout = limit, breaker = "size", per = "host".to_owned(), policy = "size")]
    async fn adjusted(limit: Duration) -> Result<u8, Fault> {
        Ok(1)
    }
    #[resilient(timeout = limit)]
    async fn timed(limit: Duration) -> Result<u8, Fault> {
        Ok(1)
    }
    let run = Policy::new().run(|| async { Ok::<_, Fault>(1) }).into_future();
    let sizes = [
        size_of_val(&adjusted(Duration::MAX)),
        size_of_val(&timed(Duration::MAX)),
        size_of_val(&run),
    ];
    assert!(sizes.iter().all(|size| *size <= 512), "{sizes:?}");
}
