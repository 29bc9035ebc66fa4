//! What a server says about trying again.

use std::time::{Duration, SystemTime};

use resilience_core::GiveUpReason::{
    NestedGaveUp, NotIdempotent, Permanent, RetriesExhausted, RetryAfterTooLong,
};
use resilience_core::{Backoff, Outcome};
use resilience_tests::{give_ups, ms, secs, waits};

use crate::http::peers::*;
use crate::http::*;

async fn hint(reply: Reply) -> Option<Duration> {
    let server = Server::new([reply]).await;
    client().get(&server.url).send_checked().await.unwrap_err().retry_after()
}

#[tokio::test]
async fn retry_after_is_read_in_seconds_and_every_date_form() {
    for (text, wait) in [
        ("7", secs(7)),
        ("  007 ", secs(7)),
        ("1.5", ms(1_500)),
        ("Sun, 06 Nov 1994 08:49:37 GMT", secs(7)),
        ("Sunday, 06-Nov-94 08:49:37 GMT", secs(7)),
        ("Sun Nov  6 08:49:37 1994", secs(7)),
    ] {
        let date = ("date", "Sun, 06 Nov 1994 08:49:30 GMT".to_owned());
        let reply = Reply::Status(503, vec![date, ("retry-after", text.to_owned())]);
        assert_eq!(hint(reply).await, Some(wait), "{text}");
    }
    let in_an_hour = httpdate::fmt_http_date(SystemTime::now() + secs(3_600));
    let wait = hint(with(429, "retry-after", &in_an_hour)).await.unwrap();
    assert!((secs(3_000)..secs(3_700)).contains(&wait), "{wait:?}");
}

#[tokio::test]
async fn retry_after_sets_the_wait_only_if_it_has_a_meaning() {
    let policy = three_retries().backoff(Backoff::Constant).base_delay(ms(5));
    let meaningless = ["0", "-3", "Sun, 06 Nov 1994 08:49:37 GMT", "soon", "", "NaN", "５"];
    for (text, wait) in meaningless.map(|text| (text, 5)).into_iter().chain([("0.125", 125)]) {
        let env = test_util::isolate();
        let server = Server::new([with(503, "retry-after", text), status(200)]).await;
        run(&policy, || client().get(&server.url)).await.1.unwrap();
        assert_eq!(waits(&env), [ms(wait)], "{text}");
    }
}

#[tokio::test]
async fn long_retry_after_gives_up_at_once() {
    for text in ["3600", &"9".repeat(30), &"9".repeat(400), "Fri, 31 Dec 9999 23:59:59 GMT"] {
        let (env, server) = (isolate(), Server::new([with(429, "retry-after", text)]).await);
        assert_eq!(failure(|| client().get(&server.url)).await.0, 1, "{text}");
        assert_eq!(give_ups(&env), [RetryAfterTooLong], "{text}");
    }
}

#[tokio::test]
async fn should_retry_changes_the_retry_but_not_the_breakers_view() {
    for name in ["x-should-retry", "stripe-should-retry"] {
        for (code, advice, attempts, reason, outcome) in [
            (503, "false", 1, NestedGaveUp, Outcome::Failure),
            (503, "true, False", 1, NestedGaveUp, Outcome::Failure),
            (503, "nein ✗", 4, RetriesExhausted, Outcome::Failure),
            (400, "true", 4, RetriesExhausted, Outcome::Success),
            (400, "maybe", 1, Permanent, Outcome::Success),
        ] {
            let (env, server) = (isolate(), Server::new([with(code, name, advice)]).await);
            let (made, error) = failure(|| client().get(&server.url)).await;
            assert_eq!((made, give_ups(&env)), (attempts, vec![reason]), "{name}: {advice}");
            assert_eq!(error.already_retried(), reason == NestedGaveUp);
            assert_eq!(
                (error.status().unwrap().as_u16(), error.breaker_outcome()),
                (code, outcome)
            );
        }
    }
}

#[tokio::test]
async fn advice_to_retry_does_not_repeat_a_post_without_a_key() {
    let (env, server) = (isolate(), Server::new([with(500, "x-should-retry", "true")]).await);
    assert_eq!(failure(|| client().post(&server.url)).await.0, 1);
    assert_eq!(give_ups(&env), [NotIdempotent]);
}
