//! Which writes are sent again.

use http::Method;
use resilience_core::{GiveUpReason, attempt};
use resilience_tests::{give_ups, ms, secs};

use crate::http::peers::*;
use crate::http::*;

const KEY: &str = "idempotency-key";

#[tokio::test]
async fn only_post_and_patch_need_a_key() {
    let (_env, client, server) = (isolate(), client(), Server::new([status(503)]).await);
    for (method, unkeyed) in [
        (Method::POST, 1),
        (Method::PATCH, 1),
        (Method::PUT, 4),
        (Method::DELETE, 4),
        (Method::HEAD, 4),
    ] {
        let request = || client.request(method.clone(), &server.url);
        assert_eq!(failure(request).await.0, unkeyed, "{method}");
        assert_eq!(failure(|| request().header(KEY, "")).await.0, unkeyed, "{method}");
        assert_eq!(failure(|| request().header(KEY, "order-7")).await.0, 4, "{method}");
        assert_eq!(failure(|| request().idempotency_key()).await.0, 4, "{method}");
    }
}

#[tokio::test]
async fn stalled_post_without_a_key_is_sent_once() {
    let (env, client, server) = (isolate(), client(), Server::new([Reply::Stall]).await);
    let (attempts, _) = run(&three_retries().timeout(secs(2)), || client.post(&server.url)).await;
    assert_eq!((attempts, server.seen().len()), (1, 1));
    assert_eq!(give_ups(&env), [GiveUpReason::NotIdempotent]);
}

#[tokio::test]
async fn stalled_post_with_a_key_is_sent_again_with_the_same_key() {
    let (_env, client) = (isolate(), client());
    let server = Server::new([Reply::Stall, status(201)]).await;
    let request = || client.post(&server.url).body("order").idempotency_key();
    assert_eq!(run(&three_retries().timeout(secs(2)), request).await.1.unwrap(), "201");
    let keys = server.values(KEY);
    assert!(keys.len() >= 2 && keys.iter().all(|key| *key == keys[0]), "{keys:?}");
}

#[tokio::test]
async fn post_whose_answer_is_lost_is_sent_once() {
    let (_env, client) = (isolate(), client());
    for url in [raw("").await, raw(HALF_A_BODY).await, tcp_reset().await] {
        assert_eq!(failure(|| client.post(&url)).await.0, 1);
    }
    let (reset, stalled) = (stream_reset(false).await, Server::new([Reply::Stall]).await);
    assert_eq!(failure(|| http2_client().post(&reset)).await.0, 1);
    assert_eq!(failure(|| client.post(&stalled.url).timeout(ms(50))).await.0, 1);
}

#[tokio::test]
async fn refusal_of_a_second_post_does_not_repeat_the_first() {
    let (_env, client) = (isolate(), client());
    let server = Server::new([status(201), status(429)]).await;
    let both = || async {
        client.post(&server.url).send_checked().await?;
        client.post(&server.url).send_checked().await
    };
    three_retries().run(both).await.unwrap_err();
    assert_eq!(server.seen().len(), 2);
}

#[tokio::test]
async fn key_is_unquoted_and_comes_before_the_clients_default() {
    let (_env, server) = (isolate(), Server::new([status(200)]).await);
    let client =
        builder().default_headers([(KEY.parse().unwrap(), 1.into())].into_iter().collect());
    let client = client.build().unwrap();
    let post = || async {
        let request = client.post(&server.url).idempotency_key();
        request
            .idempotency_key()
            .send_checked()
            .await
            .map(|_| attempt::idempotency_key().to_string())
    };
    let policy = three_retries();
    let keys = [policy.run(post).await.unwrap(), policy.run(post).await.unwrap()];
    assert_eq!(server.values(KEY), keys);
    assert_ne!(keys[0], keys[1]);
}

#[tokio::test]
async fn streamed_upload_is_sent_whole_and_gets_the_real_response() {
    let _env = isolate();
    for client in [client(), http2_client()] {
        let server = Server::new([status(503), status(503), status(201)]).await;
        let upload = || client.post(&server.url).body(streamed(&"0123456789".repeat(1_000), 20));
        let (attempts, error) = failure(upload).await;
        assert_eq!((attempts, error.status().unwrap().as_u16()), (1, 503));
        let (attempts, result) =
            run(&three_retries(), || upload().idempotency_key_for("upload")).await;
        assert_eq!((attempts, result.unwrap().as_str()), (2, "201"));
        assert!(server.seen().iter().all(|seen| seen.body == "0123456789".repeat(20_000)));
    }
}

#[tokio::test]
async fn a_method_that_is_not_known_to_be_idempotent_is_sent_once() {
    let (_env, client, lost) = (isolate(), client(), raw("").await);
    for (name, attempts) in [("LOCK", 1), ("CHARGE", 1), ("get", 1), ("PROPFIND", 4), ("QUERY", 4)]
    {
        let request = || client.request(name.parse().unwrap(), &lost);
        assert_eq!(failure(request).await.0, attempts, "{name}");
        assert_eq!(failure(|| request().idempotency_key()).await.0, 4, "{name}");
    }
}

#[tokio::test]
async fn a_429_from_a_handler_that_gave_up_proves_nothing() {
    #[resilience_core::resilient(retries = 3, retry_nested = true)]
    async fn post(url: &str) -> Result<reqwest::Response, Error> {
        client().post(url).send_checked().await
    }
    let (_env, server) = (isolate(), Server::new([with(429, "x-should-retry", "false")]).await);
    post(&server.url).await.unwrap_err();
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn a_write_in_a_hook_counts_even_if_no_attempt_follows() {
    #[resilience_core::resilient(breaker = "hooked", on_retry = |_, _| {
        attempt::mark_effect();
        resilience_core::Breaker::named("hooked").force_open();
    })]
    async fn refused(url: &str) -> Result<reqwest::Response, Error> {
        client().get(url).send_checked().await
    }
    let (env, closed) = (isolate(), closed_port());
    three_retries().run(|| refused(&closed)).await.unwrap_err();
    assert_eq!(give_ups(&env), [GiveUpReason::BreakerOpen, GiveUpReason::NotIdempotent]);
}

#[tokio::test]
async fn progress_does_not_send_a_post_with_no_key_again() {
    #[resilience_core::resilient(retries = 3)]
    async fn stream(url: &str) -> Result<(), resilience_tests::Fault> {
        crate::http::client().post(url).send_checked().await.unwrap();
        resilience_core::attempt::progress(1);
        Err(resilience_tests::Fault::Down)
    }
    let (_env, server) = (crate::http::isolate(), Server::new([status(200)]).await);
    stream(&server.url).await.unwrap_err();
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn after_progress_a_write_is_sent_under_its_old_key_or_not_at_all() {
    type Build = fn(reqwest::RequestBuilder, String) -> reqwest::RequestBuilder;
    #[resilience_core::resilient(backoff = "none")]
    async fn stream(url: &str, build: Build) -> anyhow::Result<()> {
        let number = resilience_core::attempt::number().to_string();
        build(crate::http::client().post(url), number).send_checked().await?;
        resilience_core::attempt::progress(1);
        Err(std::io::Error::from(std::io::ErrorKind::ConnectionReset).into())
    }
    let cases: [(Build, usize); 4] = [
        (|request, _| request.body("same").idempotency_key_for("stream"), 3),
        // It may be the next of several equal writes, which the old key would lose.
        (|request, _| request.body("same").idempotency_key(), 1),
        (|request, number| request.body(number).idempotency_key(), 1),
        (|request, number| request.header("idempotency-key", number), 1),
    ];
    for (build, sent) in cases {
        let (_env, server) = (crate::http::isolate(), Server::new([status(200)]).await);
        stream(&server.url, build).await.unwrap_err();
        let seen = server.seen();
        let keys: Vec<_> = seen.iter().map(|request| &request.headers["idempotency-key"]).collect();
        assert_eq!(keys, vec![keys[0]; sent]);
    }
}

#[tokio::test]
async fn a_queue_is_not_told_to_repeat_a_post_with_no_key_that_may_have_arrived() {
    use crate::http::peers::Reply::Stall;

    #[resilience_core::resilient(retries = 0, timeout = "200ms", idempotent = word == "idempotent")]
    async fn declared(url: &str, word: &str) -> Result<(), resilience_core::http::Error> {
        client().post(url).send_checked().await.map(drop)
    }
    #[resilience_core::resilient(retries = 0, timeout = "200ms")]
    async fn deliver(url: &str, word: &str) -> Result<(), resilience_core::http::Error> {
        let request = client().post(url);
        if word == "key" { request.idempotency_key() } else { request }
            .send_checked()
            .await
            .map(drop)
    }
    let _env = isolate();
    for (reply, is_a_refusal) in [(status(503), false), (Stall, false), (status(429), true)] {
        let url = &Server::new([reply]).await.url;
        let results = tokio::join!(
            deliver(url, ""),
            declared(url, ""),
            deliver(url, "key"),
            declared(url, "idempotent")
        );
        let again = <[_; 4]>::from(results)
            .map(|it| three_retries().next_wait(1, &it.unwrap_err()).is_some());
        assert_eq!(again, [is_a_refusal, is_a_refusal, true, true]);
    }
}
