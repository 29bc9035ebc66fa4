//! Which key each request of a call gets.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Once;

use resilience_core::attempt;

use crate::http::peers::*;
use crate::http::*;

const KEY: &str = "idempotency-key";

thread_local!(static WARNINGS: RefCell<String> = const { RefCell::new(String::new()) });

struct Capture;

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        WARNINGS.with_borrow_mut(|text| text.push_str(&String::from_utf8_lossy(bytes)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Makes the requests in each of two attempts, and checks that both sent the same keys. Gives
/// those, the call's own key, and the warnings.
async fn keys_of(requests: impl AsyncFn(&Client, &str)) -> (Vec<String>, String, String) {
    static LISTEN: Once = Once::new();
    LISTEN.call_once(|| {
        let warnings = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
        warnings.with_writer(|| Capture).init();
    });
    let (_env, client, server) = (isolate(), client(), Server::new([status(201)]).await);
    let body = || async {
        requests(&client, &server.url).await;
        match attempt::number() {
            1 => Err(io::Error::from(io::ErrorKind::TimedOut)),
            _ => Ok(attempt::idempotency_key().to_string()),
        }
    };
    let own = three_retries().run(body).await.unwrap();
    let mut first = server.values(KEY);
    let second = first.split_off(first.len() / 2);
    assert_eq!(first.iter().collect::<HashSet<_>>(), second.iter().collect());
    (first, own, WARNINGS.take())
}

fn distinct(keys: &[String]) -> usize {
    keys.iter().collect::<HashSet<_>>().len()
}

async fn send(request: RequestBuilder) {
    request.send_checked().await.unwrap();
}

#[tokio::test]
async fn each_method_and_path_has_its_own_key_in_any_order() {
    let (keys, own, warnings) = keys_of(async |client, url| {
        let mut requests = [client.post(url), client.patch(url), client.post(format!("{url}b"))];
        if attempt::number() == 2 {
            requests.reverse();
        }
        for request in requests {
            send(request.idempotency_key()).await;
        }
    })
    .await;
    assert_eq!((distinct(&keys), &keys[0], warnings.as_str()), (3, &own, ""));
}

#[tokio::test]
async fn further_writes_to_one_target_get_keys_of_their_own() {
    let (keys, own, _) = keys_of(async |client, url| {
        send(client.post(url).idempotency_key()).await;
        send(client.post(format!("{url}?page=2")).idempotency_key()).await;
        send(client.post(url).body("a").idempotency_key()).await;
    })
    .await;
    assert_eq!((distinct(&keys), &keys[0]), (3, &own));
}

#[tokio::test]
async fn a_step_has_the_attempts_key_for_it() {
    let (keys, _, warnings) = keys_of(async |client, url| {
        for step in ["debit", "credit", "POST /"] {
            let request = client.post(url).idempotency_key_for(step);
            let built = request.try_clone().unwrap().build().unwrap();
            assert_eq!(built.headers()[KEY], attempt::idempotency_key_for(step).to_string());
            send(request).await;
        }
        send(client.put(url).idempotency_key()).await;
        send(client.post(url).idempotency_key()).await;
    })
    .await;
    assert_eq!((distinct(&keys), warnings.as_str()), (5, ""));
}

#[tokio::test]
async fn reads_are_not_numbered() {
    let (keys, own, warnings) = keys_of(async |client, url| {
        send(client.get(url).idempotency_key()).await;
        send(client.get(url).idempotency_key()).await;
    })
    .await;
    assert_eq!((keys, warnings.as_str()), (vec![own; 2], ""));
}

#[tokio::test]
async fn a_refused_write_that_the_body_sends_again_keeps_its_key() {
    let (_env, client) = (isolate(), client());
    for (refusal, again, expected) in [(401, "a", 2), (429, "a", 2), (429, "c", 3)] {
        let server = Server::new([status(refusal), status(201), status(503), status(201)]).await;
        let post = |body| client.post(&server.url).idempotency_key().body(body).send_checked();
        let body = || async {
            if post("a").await.is_err() {
                post(again).await?;
            }
            post("b").await
        };
        three_retries().run(body).await.unwrap();
        let keys = server.values(KEY);
        assert_eq!(distinct(&keys), expected, "{refusal} {keys:?}");
        if again == "a" {
            assert_eq!([&keys[0], &keys[1], &keys[2]], [&keys[3], &keys[3], &keys[4]]);
        }
    }
}

#[tokio::test]
async fn a_builders_error_survives_the_key() {
    let (_env, client) = (isolate(), client());
    let request = || client.post(closed_port()).header("bad name", "");
    let cause = |error: &dyn std::error::Error| format!("{:?}", error.source());
    let (attempts, error) = failure(|| request().idempotency_key()).await;
    let unkeyed = request().send_checked().await.unwrap_err();
    assert_eq!((attempts, cause(&error)), (1, cause(&unkeyed)));
}

#[tokio::test]
async fn an_attempt_with_too_many_targets_to_remember_is_not_repeated() {
    let (_env, client, url) = (isolate(), client(), closed_port());
    for (targets, attempts) in [(4_096, 4), (4_097, 1)] {
        let request = || {
            let keyed = |path| client.post(format!("{url}{path}")).idempotency_key();
            (0..targets).map(keyed).reduce(|first, _| first).unwrap()
        };
        assert_eq!(failure(request).await.0, attempts);
    }
}

/// The attempts of a caller around a call that makes its own key and does not retry.
async fn attempts_above(inner: impl AsyncFn() -> Result<reqwest::Response, Error>) -> usize {
    let (attempts, once) = (Cell::new(0), Policy::new().retries(0));
    let body = || async {
        attempts.set(attempts.get() + 1);
        once.run(|| inner()).await
    };
    three_retries().run(body).await.unwrap_err();
    attempts.get()
}

#[tokio::test]
async fn a_refusal_lifts_the_mark_only_if_no_other_keyed_write_may_have_happened() {
    let (_env, client, closed) = (isolate(), client(), closed_port());
    let (open, stalled) = (Server::new([status(201)]).await, Server::new([Reply::Stall]).await);
    let refused = async || client.post(&closed).idempotency_key().send_checked().await;
    assert_eq!(attempts_above(&refused).await, 4);
    let step = async || client.post(&closed).idempotency_key_for(1).send_checked().await;
    assert_eq!(attempts_above(step).await, 4);

    let after_a_plain_send = async || {
        client.post(&open.url).idempotency_key().send().await?;
        refused().await
    };
    assert_eq!(attempts_above(after_a_plain_send).await, 1);

    let after_a_drop = async || {
        tokio::select! {
            _ = client.post(&stalled.url).idempotency_key().send_checked() => {}
            () = async { while stalled.seen().is_empty() { tokio::task::yield_now().await } } => {}
        }
        refused().await
    };
    assert_eq!(attempts_above(after_a_drop).await, 1);
}

#[tokio::test]
async fn every_copy_of_a_write_that_is_sent_again_keeps_its_key() {
    let (_env, client, policy) = (isolate(), client(), three_retries());
    let server = Server::new([status(401), status(503), status(201)]).await;
    let post = || client.post(&server.url).idempotency_key().body("a");
    let body = || async {
        post().send_checked().await.unwrap_err();
        let again = post();
        policy.run(|| again.try_clone().unwrap().send_checked()).await
    };
    policy.run(body).await.unwrap();
    let keys = server.values(KEY);
    assert_eq!((keys.len(), distinct(&keys)), (3, 1));
}
