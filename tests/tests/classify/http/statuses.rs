//! What each error status means.

use resilience_core::{Outcome, Transient, resilient};

use crate::http::peers::*;
use crate::http::*;

fn expected(code: u16) -> Class {
    match code {
        425 | 429 => Class::NoEffect,
        408 | 500 | 502..=504 | 520..=525 | 527 | 529 | 530 => Class::Transient,
        _ => Class::Permanent,
    }
}

#[tokio::test]
async fn every_error_status_has_its_class() {
    let (_env, client) = (isolate(), client());
    for code in (400..=431).chain(500..=511).chain(520..=530).chain([451, 499, 599]) {
        let (server, expected) = (Server::new([status(code)]).await, expected(code));
        let (gets, error) = failure(|| client.get(&server.url)).await;
        let (posts, _) = failure(|| client.post(&server.url)).await;
        let (attempts, outcome) = match expected {
            Class::Permanent if code > 505 => ((1, 1), Outcome::Failure),
            Class::Permanent => ((1, 1), Outcome::Success),
            Class::Transient => ((4, 1), Outcome::Failure),
            Class::NoEffect => ((4, 4), Outcome::Failure),
        };
        assert_eq!((class(&error), (gets, posts)), (expected, attempts), "{code}");
        assert_eq!(error.breaker_outcome(), outcome, "{code}");
        assert_eq!(error.status().unwrap(), code);

        let plain = client.get(&server.url).send().await.unwrap().error_for_status();
        assert_eq!(class(&plain.unwrap_err()), expected.unproven(), "{code}");
    }
}

#[tokio::test]
async fn status_below_400_is_no_error() {
    for code in [200, 201, 204, 304] {
        let server = Server::new([status(code)]).await;
        assert_eq!(client().get(&server.url).send_checked().await.unwrap().status(), code);
    }
}

#[tokio::test]
async fn conflict_is_transient_only_with_a_key() {
    let (_env, client, server) = (isolate(), client(), Server::new([status(409)]).await);
    let (attempts, error) = failure(|| client.post(&server.url)).await;
    assert_eq!((attempts, class(&error)), (1, Class::Permanent));
    let (attempts, error) = failure(|| client.post(&server.url).idempotency_key()).await;
    assert_eq!((attempts, class(&error)), (4, Class::Transient));
}

#[tokio::test]
async fn error_keeps_the_response() {
    let server = Server::new([with(422, "x-field", "amount")]).await;
    let error = client().get(&server.url).send_checked().await.unwrap_err();
    assert_eq!(error.response().unwrap().headers()["x-field"], "amount");
    assert_eq!(error.into_response().unwrap().text().await.unwrap(), "422");
}

#[tokio::test]
async fn both_errors_are_recognised_inside_anyhow() {
    use anyhow::Context;

    #[resilient(retries = 3, budget = false)]
    async fn fetch(url: &str, checked: bool) -> anyhow::Result<()> {
        if checked {
            client().get(url).send_checked().await.context("fetching")?;
        } else {
            client().get(url).send().await?.error_for_status().context("fetching")?;
        }
        Ok(())
    }

    let _env = isolate();
    for (reply, checked, requests) in [
        (status(503), true, 4),
        (status(503), false, 1),
        (status(404), true, 1),
        (status(404), false, 1),
        (with(503, "x-should-retry", "false"), true, 1),
        (with(503, "retry-after", "3600"), true, 1),
    ] {
        let server = Server::new([reply]).await;
        fetch(&server.url, checked).await.unwrap_err();
        assert_eq!(server.seen().len(), requests);
    }
    assert_eq!(class(&fetch(&closed_port(), true).await.unwrap_err()), Class::NoEffect);
}

#[tokio::test]
async fn neither_a_header_nor_a_conflict_opens_a_breaker_under_retry_if() {
    #[resilient(retries = 0, breaker = "healthy", retry_if = |error| error.is_transient())]
    async fn post(client: &reqwest::Client, url: &str) -> Result<(), resilience_core::http::Error> {
        client.post(url).idempotency_key().send_checked().await.map(drop)
    }
    let (env, client) = (isolate(), client());
    for reply in [with(400, "x-should-retry", "true"), status(409)] {
        let server = Server::new([reply]).await;
        for _ in 0..30 {
            assert!(post(&client, &server.url).await.unwrap_err().is_transient());
        }
    }
    assert_eq!(resilience_tests::transitions(&env), []);
}
