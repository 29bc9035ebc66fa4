//! `classify` and `Sending` by themselves.

use std::cell::Cell;
use std::io;

use http::{HeaderMap, Method, StatusCode};
use resilience_core::Transient;
use resilience_core::http::{RequestBuilderExt, Sending, classify};

use crate::clients::checks::{isolate, keyed, two_retries};
use crate::clients::peers::{Server, with};

fn code(status: u16) -> StatusCode {
    StatusCode::from_u16(status).unwrap()
}

#[tokio::test]
async fn every_status_is_judged_as_send_checked_judges_it() {
    fn answers(error: &dyn Transient) -> impl PartialEq + std::fmt::Debug + use<> {
        (error.is_transient(), error.retry_after(), error.breaker_outcome(), error.label())
    }
    let client = crate::clients::client();
    for status in 400..=530 {
        let server = Server::new([with(status, "retry-after", "7")]).await;
        let error = client.post(&server.url).headers(keyed()).send_checked().await.unwrap_err();
        let headers = error.response().unwrap().headers();
        let blind = classify(&Method::POST, &keyed(), code(status), headers).unwrap_err();
        let sending = Sending::start(&Method::POST, &keyed());
        let direct = sending.answered_directly(code(status), headers).unwrap_err();
        assert_eq!([answers(&blind), answers(&direct)], [answers(&error), answers(&error)]);
        assert_eq!([blind.had_no_effect(), direct.had_no_effect()], [false, error.had_no_effect()]);
    }
}

#[tokio::test]
async fn classify_alone_keeps_an_unkeyed_write_from_being_repeated() {
    let (_env, none) = (isolate(), HeaderMap::new());
    let empty_key =
        HeaderMap::from_iter([("idempotency-key".parse().unwrap(), "".parse().unwrap())]);
    for (method, headers, expected) in [
        (Method::POST, &none, 1),
        (Method::PATCH, &none, 1),
        (Method::POST, &empty_key, 1),
        (Method::POST, &keyed(), 3),
        (Method::DELETE, &none, 3),
        (Method::GET, &none, 3),
    ] {
        for status in [200, 303, 429, 500, 503] {
            let attempts = Cell::new(0);
            let attempt = || async {
                attempts.set(attempts.get() + 1);
                classify(&method, headers, code(status), &none)?;
                anyhow::Result::<()>::Err(io::Error::from(io::ErrorKind::ConnectionRefused).into())
            };
            two_retries().run(attempt).await.unwrap_err();
            assert_eq!(attempts.get(), expected, "{method} {status}");
        }
    }
}

#[tokio::test]
async fn a_write_that_is_classified_in_another_task_is_not_repeated() {
    let _env = isolate();
    for (method, expected) in [(Method::POST, 1), (Method::GET, 3)] {
        let attempts = Cell::new(0);
        let attempt = || {
            attempts.set(attempts.get() + 1);
            let (method, none) = (method.clone(), HeaderMap::new());
            let task = tokio::spawn(async move { classify(&method, &none, code(503), &none) });
            async { anyhow::Ok(task.await??) }
        };
        let run = two_retries().run(attempt);
        let error = run.retry_if(Transient::is_transient).await.unwrap_err();
        assert_eq!(attempts.get(), expected);
        assert_eq!(error.breaker_outcome(), resilience_core::Outcome::Failure);
    }
}

#[test]
fn the_error_shows_no_header() {
    let secret = |name: &str| (name.parse().unwrap(), "hunter2".parse().unwrap());
    let headers = HeaderMap::from_iter(["authorization", "set-cookie", "retry-after"].map(secret));
    let error = classify(&Method::GET, &headers, code(503), &headers).unwrap_err();
    assert_eq!(
        format!("{error}; {error:?}"),
        "the server answered 503 Service Unavailable; http::StatusError(503)"
    );
}
