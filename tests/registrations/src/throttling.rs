//! Refusals for quota that only their body explains.

use std::time::Duration;

use anyhow::Result;
use reqwest::{Client, Method, RequestBuilder, Response};
use resilience_core::{Outcome, Transient, resilient, test_util};

use crate::peer::{Peer, response};
use crate::{send_to_aws, send_to_github};

const SECONDARY: &str = r#"{"message":"You have exceeded a secondary rate limit."}"#;
const THROTTLING: &str = r#"{"__type":"ThrottlingException","message":"Rate exceeded"}"#;

fn request(method: Method, peer: &Peer) -> RequestBuilder {
    crate::install_crypto_provider();
    let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    client.request(method, peer.url()).body("{}")
}

#[resilient(retries = 2, budget = false)]
async fn call_github(method: &Method, peer: &Peer) -> Result<Response> {
    send_to_github(request(method.clone(), peer)).await
}

#[resilient(retries = 2, budget = false, idempotent = true)]
async fn read_aws(peer: &Peer) -> Result<Response> {
    send_to_aws(request(Method::POST, peer)).await
}

#[resilient(retries = 2, budget = false)]
async fn write_aws(peer: &Peer) -> Result<Response> {
    send_to_aws(request(Method::POST, peer)).await
}

mod github {
    use super::*;

    /// Three requests and a wait in seconds for a refusal that passes, or else one request.
    async fn check(status: u16, headers: &str, body: &str, wait: Option<u64>) {
        let env = test_util::isolate();
        env.no_delays();
        let peer = Peer::sending(response(status, headers, body));
        let error = call_github(&Method::GET, &peer).await.unwrap_err();
        peer.assert_connections(if wait.is_some() { 3 } else { 1 });
        assert_eq!(error.retry_after(), wait.map(Duration::from_secs));
        assert_eq!(error.is_over_quota(), wait.is_some());
    }

    cases! {
        secondary_limit: 403, "x-ratelimit-remaining: 4000\r\n", SECONDARY, Some(60);
        secondary_limit_as_429: 429, "", SECONDARY, Some(60);
        the_servers_own_wait_wins: 403, "retry-after: 5\r\n", SECONDARY, Some(5);
        forbidden: 403, "", r#"{"message":"Resource not accessible by integration"}"#, None;
        another_status_that_quotes_the_words: 422, "", SECONDARY, None;
    }
}

mod aws {
    use super::*;

    async fn check(body: &str, is_throttling: bool) {
        let env = test_util::isolate();
        env.no_delays();
        let peer = Peer::answering(400, body);
        let error = read_aws(&peer).await.unwrap_err();
        peer.assert_connections(if is_throttling { 3 } else { 1 });
        assert_eq!(error.is_over_quota(), is_throttling);
        assert_eq!(error.breaker_outcome() == Outcome::Success, !is_throttling);
    }

    cases! {
        json: THROTTLING, true;
        json_with_a_prefix:
            r#"{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}"#, true;
        xml: "<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>", true;
        invalid: r#"{"__type":"ValidationException","message":"No table named Throttling"}"#, false;
    }
}

#[tokio::test]
async fn a_read_succeeds_once_the_throttling_ends() {
    let env = test_util::isolate();
    env.no_delays();
    let throttling_once = |status, body| {
        Peer::new(move |mut line| {
            line.read_request()?;
            let (status, body) = if line.number == 0 { (status, body) } else { (200, "done") };
            line.send(&response(status, "", body))
        })
    };
    let (github, aws) = (throttling_once(403, SECONDARY), throttling_once(400, THROTTLING));
    assert_eq!(call_github(&Method::GET, &github).await.unwrap().text().await.unwrap(), "done");
    assert_eq!(read_aws(&aws).await.unwrap().text().await.unwrap(), "done");
    github.assert_connections(2);
    aws.assert_connections(2);
}

#[tokio::test]
async fn a_post_without_a_key_is_sent_once() {
    let env = test_util::isolate();
    env.no_delays();
    let (github, aws) = (Peer::answering(403, SECONDARY), Peer::answering(400, THROTTLING));
    assert!(call_github(&Method::POST, &github).await.unwrap_err().is_over_quota());
    assert!(write_aws(&aws).await.unwrap_err().is_over_quota());
    github.assert_connections(1);
    aws.assert_connections(1);
}
