//! HTTP/2 streams that a server says it did not process.

use std::sync::atomic::Ordering::Relaxed;

use resilience_tests::frames::{self, PROCESSED, UNPROCESSED};

use crate::http::*;

#[tokio::test]
async fn an_unprocessed_request_had_no_effect() {
    let _env = isolate();
    let client = builder().http2_prior_knowledge().retry(reqwest::retry::never()).build().unwrap();
    for answer in UNPROCESSED {
        for body in ["", "order"] {
            let (url, requests) = frames::serve(answer).await;
            let (_, error) = failure(|| client.post(&url).body(body)).await;
            let found = (requests.load(Relaxed), class(&error));
            // From 0.13.6, a client that never retries keeps no empty body, so a redirect cannot be ruled out.
            let is_unproven = body.is_empty() && found == (1, Class::Transient);
            assert!(found == (4, Class::NoEffect) || is_unproven, "{answer:?}: {found:?}");
        }
    }
}

#[tokio::test]
async fn reqwests_own_retry_triples_the_requests() {
    let (_env, client) = (isolate(), http2_client());
    for answer in &UNPROCESSED[..2] {
        let (url, requests) = frames::serve(answer).await;
        let (attempts, _) = failure(|| client.post(&url).body("order")).await;
        assert_eq!((attempts, requests.load(Relaxed)), (4, 12), "{answer:?}");
        assert_eq!(class(&failure(|| client.get(&url)).await.1), Class::NoEffect);
        // With no body, its last try leaves nothing that could rule out a redirect.
        assert_eq!(failure(|| client.post(&url)).await.0, 1);
    }
}

#[tokio::test]
async fn a_request_that_was_taken_is_sent_once() {
    let _env = isolate();
    for answer in PROCESSED {
        let (url, requests) = frames::serve(answer).await;
        let (_, error) = failure(|| http2_client().post(&url).body("order")).await;
        assert_eq!((requests.load(Relaxed), class(&error)), (1, Class::Transient), "{answer:?}");
    }
}

#[tokio::test]
async fn a_refusal_after_a_redirect_proves_nothing_even_as_a_grpc_status() {
    let (_env, client) = (isolate(), http2_client());
    let (refusing, _) = frames::serve(UNPROCESSED[0]).await;
    let server = peers::Server::new([peers::with(303, "location", &refusing)]).await;
    assert_eq!(failure(|| client.post(&server.url).body("order")).await.0, 1);
    let bare = client.post(&server.url).send().await.unwrap_err();
    assert_eq!(class(&tonic::Status::from_error(bare.into())), Class::Transient);
}
