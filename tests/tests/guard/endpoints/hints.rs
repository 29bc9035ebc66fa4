//! Whether a server's advice speaks for one endpoint or for the call.

use http::{HeaderMap, Method, StatusCode};
use resilience_core::http::{StatusError, classify};
use resilience_core::{attempt, resilient, test_util};
use tokio::time::Instant;

fn reply(status: u16, header: Option<(&'static str, &str)>) -> StatusError {
    let header = header.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    let (status, headers) = (StatusCode::from_u16(status).unwrap(), HeaderMap::from_iter(header));
    classify(&Method::GET, &HeaderMap::new(), status, &headers).unwrap_err()
}

fn plain() -> StatusError {
    reply(503, None)
}

fn hinting(status: u16, seconds: u64) -> StatusError {
    reply(status, Some(("retry-after", &seconds.to_string())))
}

/// The endpoint and the second of each attempt, where two endpoints always reply so.
async fn attempts(replies: [StatusError; 2]) -> Vec<(usize, u64)> {
    #[resilient(endpoints = ["a", "b"], retries = 3, backoff = "none", into_error = |_| plain())]
    async fn get(
        replies: &[StatusError; 2],
        log: &mut Vec<(usize, Instant)>,
    ) -> Result<(), StatusError> {
        log.push((attempt::endpoint_index(), Instant::now()));
        Err(replies[attempt::endpoint_index()].clone())
    }
    let (_env, start, mut log) = (test_util::isolate(), Instant::now(), Vec::new());
    get(&replies, &mut log).await.unwrap_err();
    log.into_iter().map(|(index, time)| (index, (time - start).as_secs())).collect()
}

#[tokio::test(start_paused = true)]
async fn a_503s_hint_keeps_the_call_from_that_endpoint_only() {
    let unavailable = |seconds| hinting(503, seconds);
    assert_eq!(attempts([unavailable(3_600), plain()]).await, [(0, 0), (1, 0), (1, 0), (1, 0)]);
    assert_eq!(attempts([unavailable(5), unavailable(3)]).await, [(0, 0), (1, 0), (1, 3), (0, 5)]);
    assert_eq!(attempts([3_600; 2].map(unavailable)).await, [(0, 0), (1, 0)]);
}

#[tokio::test(start_paused = true)]
async fn other_hints_hold_up_the_call() {
    for status in [429, 500] {
        assert_eq!(attempts([hinting(status, 2), plain()]).await, [(0, 0), (1, 2), (0, 2), (1, 4)]);
    }
}

#[tokio::test(start_paused = true)]
async fn already_retried_ends_the_call() {
    assert_eq!(attempts([reply(503, Some(("x-should-retry", "false"))), plain()]).await, [(0, 0)]);
}
