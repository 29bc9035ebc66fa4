//! A key stands for one write.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use reqwest::{Client, RequestBuilder};

use crate::writes::peers::*;
use crate::writes::*;

const KEY: &str = "idempotency-key";

/// The bodies that a gateway which honours keys has carried out.
fn carried_out(server: &Server) -> Vec<String> {
    let mut by_key = HashMap::new();
    for seen in server.seen() {
        let body = String::from_utf8(seen.body.to_vec()).unwrap();
        by_key.entry(seen.headers[KEY].clone()).or_insert(body);
    }
    let mut bodies: Vec<_> = by_key.into_values().collect();
    bodies.sort();
    bodies
}

/// Sends the requests that `each_attempt` gives, to a server that answers its second with 503.
/// Gives what was carried out, and the call's error.
async fn send_all(
    each_attempt: impl Fn(&dyn Fn(&str) -> RequestBuilder) -> Vec<RequestBuilder>,
) -> (Vec<String>, Option<String>) {
    let (_env, client) = (isolate(), client());
    let server = Server::new([status(201), status(503), status(201)]).await;
    let body = || async {
        for request in each_attempt(&|body| client.post(&server.url).body(body.to_owned())) {
            request.send_checked().await?;
        }
        Ok::<_, http::Error>(())
    };
    let error = Policy::new().retries(3).run(body).await.err();
    (carried_out(&server), error.map(|error| error.to_string()))
}

fn in_attempt<T>(first: T, later: T) -> T {
    if attempt::number() == 1 { first } else { later }
}

#[track_caller]
fn assert_gave_up((done, error): (Vec<String>, Option<String>), expected: &[&str]) {
    assert_eq!(done, expected);
    assert!(error.unwrap().contains(".idempotency_key_for(step)"));
}

#[tokio::test]
async fn a_list_that_starts_again_or_resumes_is_written_once() {
    for again in [&["a", "b", "c"][..], &["b", "c"], &["b", "a", "c"]] {
        let items = || in_attempt(&["a", "b", "c"][..], again).iter();
        let ours =
            send_all(|post| items().map(|item| post(item).idempotency_key()).collect()).await;
        let own =
            send_all(|post| items().map(|item| post(item).header(KEY, *item)).collect()).await;
        for (done, error) in [ours, own] {
            assert_eq!(
                (done, error),
                (["a", "b", "c"].map(String::from).to_vec(), None),
                "{again:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_write_that_may_be_an_old_one_is_not_sent() {
    let reordered = || in_attempt(["a", "b", "c"], ["c", "b", "a"]);
    let sent = send_all(|post| reordered().map(|item| post(item).idempotency_key()).into()).await;
    assert_gave_up(sent, &["a", "b"]);

    let stamped = || ["a".to_owned(), format!("b at {}", attempt::number())];
    let sent = send_all(|post| stamped().map(|item| post(&item).idempotency_key()).into()).await;
    assert_gave_up(sent, &["a", "b at 1"]);

    let count = Cell::new(0);
    let fresh = || count.replace(count.get() + 1);
    let sent = send_all(|post| ["a", "b"].map(|item| post(item).header(KEY, fresh())).into()).await;
    assert_gave_up(sent, &["a", "b"]);
}

#[tokio::test]
async fn a_step_or_a_steady_key_is_trusted_whatever_the_body() {
    let stamped = |step| format!("{step} at {}", attempt::number());
    let steps = || in_attempt(["a", "b", "c"], ["c", "b", "a"]);
    let named =
        send_all(|post| steps().map(|step| post(&stamped(step)).idempotency_key_for(step)).into());
    let key = |step| attempt::idempotency_key_for(step).to_string();
    let by_hand =
        send_all(|post| steps().map(|step| post(&stamped(step)).header(KEY, key(step))).into());
    let own =
        send_all(|post| ["a", "b", "c"].map(|step| post(&stamped(step)).header(KEY, step)).into());
    for (done, error) in [named.await, by_hand.await, own.await] {
        assert_eq!(
            (done, error),
            (["a at 1", "b at 1", "c at 2"].map(String::from).to_vec(), None)
        );
    }
}

#[tokio::test]
async fn writes_that_a_retry_could_not_tell_apart_end_the_retries() {
    let twins =
        send_all(|post| vec![post("a").idempotency_key(), post("a").idempotency_key()]).await;
    let stream = || reqwest::Body::wrap_stream(futures::stream::iter([io::Result::Ok("b")]));
    let streamed = send_all(|post| {
        vec![post("a").idempotency_key(), post("").body(stream()).idempotency_key()]
    })
    .await;
    for (done, error) in [twins, streamed] {
        assert_eq!((done.len(), error.unwrap().contains("503")), (2, true));
    }
}

#[tokio::test]
async fn a_changed_write_is_sent_if_the_old_one_was_turned_away() {
    let (_env, client, server) =
        (isolate(), client(), Server::new([status(429), status(201)]).await);
    let post = || client.post(&server.url).body(attempt::number().to_string()).idempotency_key();
    Policy::new().run(|| post().send_checked()).await.unwrap();
    let keys = server.values(KEY);
    assert_eq!((keys.len(), &keys[0]), (2, &keys[1]));
}

#[tokio::test]
async fn a_fresh_key_in_a_nested_call_stops_its_callers_retry() {
    let (_env, client, server) = (isolate(), client(), Server::new([status(503)]).await);
    let (count, once) = (Cell::new(0), Policy::new().retries(0));
    let post =
        || client.post(&server.url).header(KEY, count.replace(count.get() + 1)).send_checked();
    Policy::new().run(|| once.run(post).into_future()).await.unwrap_err();
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn a_caller_that_repeats_a_call_with_a_derived_key_sends_no_other_write_under_it() {
    #[resilient(retries = 0, idempotency_key = String::from("batch"))]
    async fn send(
        client: &Client,
        url: &str,
        items: &RefCell<Vec<&str>>,
    ) -> Result<(), http::Error> {
        while let Some(item) = { items.borrow().last().map(|item| item.to_string()) } {
            client.post(url).body(item).idempotency_key().send_checked().await?;
            items.borrow_mut().pop();
        }
        Ok(())
    }
    let (_env, client, items) = (isolate(), client(), RefCell::new(vec!["b", "a"]));
    let server = Server::new([status(201), status(503), status(201)]).await;
    Policy::new().run(|| send(&client, &server.url, &items)).await.unwrap_err();
    assert_eq!((server.seen().len(), items.take()), (2, vec!["b"]));
}

#[tokio::test]
async fn after_a_checkpoint_no_write_gets_an_old_key() {
    for (next, expected) in [("b", Some(2)), ("a", None)] {
        let (_env, client, server) = (isolate(), client(), Server::new([status(201)]).await);
        let body = || async {
            client
                .post(&server.url)
                .body(in_attempt("a", next))
                .idempotency_key()
                .send_checked()
                .await?;
            attempt::checkpoint();
            anyhow::Ok(in_attempt(reset(), Ok(()))?)
        };
        let result = Policy::new().run(body).await;
        assert_eq!(result.ok().map(|()| carried_out(&server).len()), expected);
    }
}

#[tokio::test]
async fn a_plain_send_of_another_write_under_an_old_key_is_stopped() {
    let (_env, client, server) = (isolate(), client(), Server::new([status(503)]).await);
    _ = attempts!([] (client: Client, server: Server) -> reqwest::Error {
        let post = client.post(&server.url).body(in_attempt("a", "b"));
        post.idempotency_key().send().await?.error_for_status().map(drop)
    });
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn the_users_header_is_never_replaced() {
    let (done, _) = send_all(|post| {
        vec![
            post("a").header(KEY, "order-7").idempotency_key(),
            post("b").header(KEY, "order-7").idempotency_key_for("step"),
            post("c").idempotency_key().header(KEY, "order-7"),
        ]
    })
    .await;
    assert_eq!(done, ["a"]);
}

#[tokio::test]
async fn a_named_steps_key_does_not_depend_on_the_path() {
    #[resilient(idempotency_key = format!("charge/{order}"))]
    async fn charge(url: String, order: u32) -> Result<(), http::Error> {
        client().post(url).idempotency_key_for("charge").send_checked().await.map(drop)
    }
    let (_env, gateway) = (isolate(), Server::new([status(200)]).await);
    for version in ["v1", "v2"] {
        charge(format!("{}/{version}/charges", gateway.url), 7).await.unwrap();
    }
    let keys: Vec<_> =
        gateway.seen().iter().map(|it| it.headers["idempotency-key"].clone()).collect();
    assert!(keys.len() == 2 && keys[0] == keys[1], "{keys:?}");
}

#[tokio::test]
async fn a_plain_send_does_not_trust_the_authors_header() {
    let (_env, server) = (isolate(), Server::new([status(503)]).await);
    let (count, _) = attempts!([] (server: Server) -> reqwest::Error {
        let request = client().post(&server.url).header(KEY, attempt::number());
        request.idempotency_key().send().await?.error_for_status().map(drop)
    });
    assert_eq!(count, 1);
}
