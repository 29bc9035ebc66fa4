//! object_store, as a client of S3.

use std::time::Duration;

use anyhow::Result;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{BackoffConfig, ClientOptions, ObjectStoreExt, RetryConfig};

use crate::check::Expect::{self, *};
use crate::check::{ATTEMPTS, read_nested};
use crate::peer::{Peer, response};

/// What object_store sends by default, as the page says.
const TRIES: usize = 11;

/// Static credentials keep it from looking for any, and a proxy of its own from using the system's.
fn store(peer: &Peer, retry: RetryConfig) -> AmazonS3 {
    crate::install_crypto_provider();
    let options = ClientOptions::new()
        .with_allow_http(true)
        .with_no_system_certificates(true)
        .with_timeout(peer.patience)
        .with_proxy_url(peer.url())
        .with_proxy_excludes("127.0.0.1");
    let wait = Duration::from_millis(1);
    let backoff = BackoffConfig { init_backoff: wait, max_backoff: wait, base: 2.0 };
    AmazonS3Builder::new()
        .with_client_options(options)
        .with_endpoint(peer.url())
        .with_region("us-east-1")
        .with_bucket_name("bucket")
        .with_access_key_id("test")
        .with_secret_access_key("test")
        .with_retry(RetryConfig { backoff, ..retry })
        .build()
        .unwrap()
}

async fn get(store: &AmazonS3) -> Result<()> {
    store.get(&"a".into()).await?.bytes().await?;
    Ok(())
}

async fn put(store: &AmazonS3) -> Result<()> {
    store.put(&"a".into(), "text".into()).await?;
    Ok(())
}

async fn copy(store: &AmazonS3) -> Result<()> {
    Ok(store.copy(&"a".into(), &"b".into()).await?)
}

fn failing(status: u16, code: &str) -> Peer {
    Peer::answering(status, &format!("<Error><Code>{code}</Code></Error>"))
}

/// Sends an object's head and no body, also when it is asked to resume.
fn cutting_off() -> Peer {
    Peer::new(|mut line| {
        let status = if line.read_request()?.contains("\nrange:") { 206 } else { 200 };
        let headers = "etag: \"1\"\r\ncontent-range: bytes 0-3/4\r\n\
                       last-modified: Mon, 01 Jan 2024 00:00:00 GMT\r\n";
        line.send(response(status, headers, "lost").trim_end_matches("lost"))
    })
}

async fn check(peer: Peer, operation: impl AsyncFn(&AmazonS3) -> Result<()>, expect: Expect) {
    let (retrying, plain) =
        (RetryConfig::default(), RetryConfig { max_retries: 0, ..Default::default() });
    let (retrying, plain) = (store(&peer, retrying), store(&peer, plain));
    let (tries, attempts) = if expect == Retried { (TRIES, ATTEMPTS) } else { (1, 1) };

    let sent = tries * expect.of(async || operation(&retrying).await).await;
    peer.assert_connections(sent);

    read_nested(&async || operation(&plain).await).await.unwrap_err();
    peer.assert_connections(sent + attempts);
}

cases! {
    refused: Peer::refusing(), get, Retried;
    reset: Peer::resetting(), get, Retried;
    hung_up: Peer::hanging_up(), put, Retried;
    timed_out: Peer::silent(), get, Retried;
    body_cut_off: cutting_off(), get, Retried;
    slow_down: failing(503, "SlowDown"), put, Retried;
    bad_gateway: Peer::answering(502, ""), get, Retried;
    too_many_requests: Peer::answering(429, ""), get, Retried;
    failed_inside_a_200: failing(200, "InternalError"), copy, Retried;
    not_found: failing(404, "NoSuchKey"), get, Rejected;
    not_modified: Peer::answering(304, ""), get, Rejected;
    bad_credentials: failing(403, "InvalidAccessKeyId"), get, Rejected;
    too_large: failing(400, "EntityTooLarge"), put, Rejected;
    wrong_region: failing(301, "PermanentRedirect"), get, Ignored;
    not_http: Peer::sending("220 mail\r\n\r\n"), get, Ignored;
}
