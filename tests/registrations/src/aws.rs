//! The AWS SDK, through STS, which is among its smallest crates.

use std::time::Duration;

use anyhow::Result;
use aws_sdk_sts::config::retry::{RetryConfig, RetryPartition};
use aws_sdk_sts::config::timeout::TimeoutConfig;
use aws_sdk_sts::config::{BehaviorVersion, Credentials, Region};
use aws_sdk_sts::{Client, Config};

use crate::check::Expect::{self, *};
use crate::check::{ATTEMPTS, read_nested};
use crate::peer::{Peer, SHORT};

/// What the SDK sends by default, as the page says.
const TRIES: usize = 3;

/// Everything is given, so nothing is looked up.
fn config(peer: &Peer, retry: RetryConfig) -> aws_sdk_sts::config::Builder {
    Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .endpoint_url(peer.url())
        .region(Region::from_static("us-east-1"))
        .credentials_provider(Credentials::new("test", "test", None, None, "static"))
        .timeout_config(TimeoutConfig::builder().read_timeout(peer.patience).build())
        .retry_config(retry.with_max_backoff(Duration::from_millis(1)))
        // Clients of one partition share a budget for retries.
        .retry_partition(RetryPartition::new(peer.url()))
}

async fn identify(config: &Config) -> Result<()> {
    Client::from_conf(config.clone()).get_caller_identity().send().await?;
    Ok(())
}

fn failing(status: u16, code: &str) -> Peer {
    let body = format!("<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>");
    Peer::answering(status, &body)
}

async fn check(peer: Peer, expect: Expect) {
    let retrying = config(&peer, RetryConfig::standard()).build();
    let plain = config(&peer, RetryConfig::disabled()).build();
    let (tries, attempts) = if expect == Retried { (TRIES, ATTEMPTS) } else { (1, 1) };

    let sent = tries * expect.of(async || identify(&retrying).await).await;
    peer.assert_connections(sent);

    read_nested(&async || identify(&plain).await).await.unwrap_err();
    peer.assert_connections(sent + attempts);
}

cases! {
    refused: Peer::refusing(), Retried;
    reset: Peer::resetting(), Retried;
    hung_up: Peer::hanging_up(), Retried;
    timed_out: Peer::silent(), Retried;
    body_cut_off: Peer::cutting_off(), Retried;
    throttled: failing(400, "Throttling"), Retried;
    request_timeout: failing(400, "RequestTimeout"), Retried;
    too_many_requests: Peer::answering(429, ""), Retried;
    unavailable: failing(503, "ServiceUnavailable"), Retried;
    bad_gateway: Peer::answering(502, "<html>Bad gateway</html>"), Retried;
    bad_credentials: failing(403, "InvalidClientTokenId"), Rejected;
    invalid: failing(400, "ValidationError"), Rejected;
    not_aws: Peer::answering(200, "<html>Welcome</html>"), Ignored;
    not_http: Peer::sending("220 mail\r\n\r\n"), Ignored;
}

#[tokio::test]
async fn the_whole_operation_times_out() {
    let limit = TimeoutConfig::builder().operation_timeout(SHORT).build();
    let config = config(&Peer::silent(), RetryConfig::standard()).timeout_config(limit).build();
    Retried.of(async || identify(&config).await).await;
}

#[tokio::test]
async fn an_operation_with_no_registration_is_neither_multiplied_nor_health() {
    for (peer, expect) in [(Peer::resetting(), Retried), (failing(503, "Unavailable"), Ignored)] {
        let client = Client::from_conf(config(&peer, RetryConfig::standard()).build());
        let get_token = async || Ok(client.get_session_token().send().await.map(drop)?);
        peer.assert_connections(TRIES * expect.of(get_token).await);
    }
}
