//! A failure after POST and 303 belongs to the GET: the POST has taken effect.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use http::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::http::peers::*;
use crate::http::*;

type Fill = fn(RequestBuilder) -> RequestBuilder;

const EMPTY: [Fill; 2] = [|post| post, |post| post.body("")];
const BUFFERED: [Fill; 2] = [|post| post.body("order"), |post| post.json(&["order"])];
const STREAMED: [Fill; 2] = [
    |post| post.body(streamed("order", 1)),
    |post| post.header("content-length", 5).body(streamed("order", 1)),
];

/// Each kind of body over each version of HTTP, with a name for messages.
fn posts(fills: &[Fill]) -> Vec<(String, impl Fn(&str) -> RequestBuilder + use<>)> {
    let mut posts = Vec::new();
    for (version, client) in [(1, client()), (2, http2_client())] {
        for (index, &fill) in fills.iter().enumerate() {
            let client = client.clone();
            let post = move |url: &str| fill(client.post(url));
            posts.push((format!("HTTP/{version}, body {index}"), post));
        }
    }
    posts
}

async fn assert_sent_once(fills: &[Fill], target: &str) {
    let _env = isolate();
    for (case, post) in posts(fills) {
        for code in [301, 302, 303] {
            let server = Server::new([with(code, "location", target), status(429)]).await;
            let (attempts, error) = failure(|| post(&server.url)).await;
            assert_eq!(
                (attempts, class(&error)),
                (1, Class::Transient),
                "{case}, {code} to {target}"
            );
        }
    }
}

#[tokio::test]
async fn post_that_was_redirected_to_a_get_is_sent_once() {
    let (closed, busy) = (closed_port(), Server::new([status(429)]).await);
    for target in [&closed, &busy.url, "/receipt"] {
        assert_sent_once(&[EMPTY, BUFFERED, STREAMED].concat(), target).await;
    }
}

#[tokio::test]
async fn buffered_post_that_was_redirected_to_its_own_url_is_sent_once() {
    assert_sent_once(&BUFFERED, "/").await;
}

#[tokio::test]
async fn empty_or_streamed_post_that_was_redirected_to_its_own_url_is_sent_once() {
    assert_sent_once(&[EMPTY, STREAMED].concat(), "/").await;
}

#[tokio::test]
async fn plain_reqwest_calls_the_refusal_after_a_303_a_failure_to_connect() {
    let server = Server::new([with(303, "location", &closed_port())]).await;
    assert!(client().post(&server.url).send().await.unwrap_err().is_connect());
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn post_that_was_itself_turned_away_is_retried() {
    let _env = isolate();
    let (closed, busy) = (closed_port(), Server::new([status(429)]).await);
    for (case, post) in posts(&[EMPTY, BUFFERED].concat()) {
        for url in [&closed, &busy.url, &format!("{}#part", busy.url)] {
            let (attempts, error) = failure(|| post(url)).await;
            assert_eq!((attempts, class(&error)), (4, Class::NoEffect), "{case}");
        }
    }
}

#[tokio::test]
async fn streamed_post_is_retried_only_if_it_never_left() {
    let _env = isolate();
    let (closed, busy) = (closed_port(), Server::new([status(429)]).await);
    for (case, post) in posts(&STREAMED) {
        assert_eq!(failure(|| post(&closed)).await.0, 4, "{case}");
        // This 429 looks the same as one after a redirect to the same URL.
        assert_eq!(failure(|| post(&busy.url)).await.0, 1, "{case}");
    }
}

#[tokio::test]
async fn redirect_that_keeps_the_method_is_followed_with_the_body() {
    let _env = isolate();
    for (case, post) in posts(&[EMPTY, BUFFERED].concat()) {
        for code in [307, 308] {
            let moved = Server::new([status(201)]).await;
            let server = Server::new([with(code, "location", &moved.url)]).await;
            let (attempts, result) = run(&three_retries(), || post(&server.url)).await;
            assert_eq!((attempts, result.unwrap().as_str()), (1, "201"), "{case}");
            let (sent, arrived) = (&server.seen()[0], &moved.seen()[0]);
            assert_eq!((&arrived.method, &arrived.body), (&Method::POST, &sent.body), "{case}");
        }
    }
}

#[tokio::test]
async fn redirect_does_not_stop_a_get_or_a_keyed_post() {
    let (_env, client) = (isolate(), client());
    let server = Server::new([with(303, "location", &closed_port())]).await;
    assert_eq!(failure(|| client.get(&server.url)).await.0, 4);
    assert_eq!(failure(|| client.post(&server.url).idempotency_key()).await.0, 4);
}

#[tokio::test]
async fn a_declared_write_is_sent_once_by_any_method_and_either_send() {
    let (_env, client, policy) = (isolate(), client(), three_retries());
    let busy = Server::new([status(429)]).await;
    for target in [closed_port(), busy.url] {
        for method in [Method::POST, Method::GET] {
            let server = Server::new([with(303, "location", &target)]).await;
            let request = || client.request(method.clone(), &server.url);
            let plain = || async { request().send().await?.error_for_status() };
            let converted = || async { Ok::<_, Error>(plain().await?) };
            let boxed = || async { Ok::<_, tower::BoxError>(plain().await?) };
            policy.run(converted).idempotent(false).await.unwrap_err();
            policy.run(boxed).idempotent(false).await.unwrap_err();
            policy.run(|| request().send_checked()).idempotent(false).await.unwrap_err();
            assert_eq!(server.seen().len(), 3, "{method} {target}");
        }
    }
}

#[tokio::test]
async fn a_post_that_is_redirected_before_it_has_been_read_is_sent_once() {
    let (_env, busy) = (isolate(), Server::new([status(429)]).await);
    for target in [closed_port(), busy.url, "/".to_owned()] {
        let posts = Arc::new(AtomicUsize::new(0));
        let (count, location) = (Arc::clone(&posts), target.clone());
        let url = accept("http", move |mut socket| {
            let (count, location) = (Arc::clone(&count), location.clone());
            async move {
                let is_post = socket.read_u8().await.unwrap() == b'P';
                count.fetch_add(is_post.into(), Relaxed);
                let code = if is_post { 303 } else { 429 };
                let head =
                    format!("HTTP/1.1 {code} -\r\nlocation: {location}\r\ncontent-length: 0");
                socket.write_all(format!("{head}\r\n\r\n").as_bytes()).await.unwrap();
                std::future::pending::<()>().await;
            }
        });
        let (url, client) = (url.await, client());
        let (_, error) = failure(|| client.post(&url).body(vec![0; 8 << 20])).await;
        assert_eq!((posts.load(Relaxed), class(&error)), (1, Class::Transient), "{target}");
    }
}

#[tokio::test]
async fn a_write_that_was_redirected_with_its_method_is_sent_once() {
    let (_env, client) = (isolate(), client());
    for (method, code) in [(Method::PATCH, 302), (Method::POST, 307)] {
        let server = Server::new([with(code, "location", "/done"), status(429)]).await;
        let (attempts, _) = failure(|| client.request(method.clone(), &server.url).body("a")).await;
        assert_eq!((attempts, server.seen().len()), (1, 2), "{method}");
    }
}
