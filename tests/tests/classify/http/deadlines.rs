//! The time left, as a request carries it.

use resilience_tests::{ms, secs};

use crate::http::peers::*;
use crate::http::*;

const TIME_LEFT: &str = "x-request-timeout-ms";

async fn sent(policy: Policy, edit: impl Fn(RequestBuilder) -> RequestBuilder) -> Vec<u64> {
    let (_env, server) = (isolate(), Server::new([status(200)]).await);
    run(&policy, || edit(client().get(&server.url))).await.1.unwrap();
    server.values(TIME_LEFT).iter().map(|value| value.parse().unwrap()).collect()
}

fn limited(seconds: u64) -> Policy {
    Policy::new().timeout(secs(seconds))
}

#[track_caller]
fn assert_a_minute_at_most(sent: &[u64]) {
    assert!(matches!(sent, [30_000..=60_000]), "{sent:?}");
}

#[tokio::test]
async fn no_limit_sends_no_header() {
    assert!(sent(Policy::new(), |get| get).await.is_empty());
}

#[tokio::test]
async fn shortest_limit_is_sent() {
    assert_a_minute_at_most(&sent(limited(60), |get| get).await);
    assert_a_minute_at_most(&sent(limited(600).total_timeout(secs(60)), |get| get).await);
    assert_eq!(sent(limited(600), |get| get.timeout(secs(60))).await, [60_000]);
    assert_eq!(sent(limited(600), |get| get.header(TIME_LEFT, 250)).await, [250]);
}

#[tokio::test]
async fn forwarded_header_never_lengthens_the_limit() {
    for text in ["600000", &"9".repeat(30), "-1", "soon", ""] {
        assert_a_minute_at_most(&sent(limited(60), |get| get.header(TIME_LEFT, text)).await);
    }
}

#[tokio::test]
async fn zero_is_never_sent() {
    assert_eq!(sent(limited(60), |get| get.header(TIME_LEFT, 0)).await, [1]);

    // The request starts in an attempt whose time has run out, and is finished outside it.
    let (_env, server) = (isolate(), Server::new([status(200)]).await);
    let start = || async {
        std::thread::sleep(ms(20));
        let mut request = Box::pin(client().get(&server.url).send_checked());
        assert!(futures::poll!(&mut request).is_pending());
        Ok::<_, Error>(request)
    };
    Policy::new().timeout(ms(10)).run(start).await.unwrap().await.unwrap();
    assert_eq!(server.values(TIME_LEFT), ["1"]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_of_the_bodys_own_converts_and_is_transient() {
    #[resilience_core::resilient(retries = 2, idempotent = true)]
    async fn slow(attempts: &mut u32) -> Result<(), resilience_core::http::Error> {
        *attempts += 1;
        tokio::time::timeout(std::time::Duration::from_secs(1), std::future::pending()).await?
    }
    let mut attempts = 0;
    let error = slow(&mut attempts).await.unwrap_err();
    assert_eq!((attempts, error.to_string()), (3, "HTTP request failed (timed_out)".to_owned()));
}
