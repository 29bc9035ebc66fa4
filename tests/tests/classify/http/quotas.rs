//! The many ways in which APIs say "slow down".

use resilience_core::Outcome;
use resilience_tests::{ms, secs, waits};

use crate::http::peers::*;
use crate::http::*;

/// 1,700,000,000 seconds after 1970.
const DATE: (&str, &str) = ("date", "Tue, 14 Nov 2023 22:13:20 GMT");
const NONE_LEFT: (&str, &str) = ("x-ratelimit-remaining", "0");

async fn answering(code: u16, headers: &[(&'static str, &str)]) -> Server {
    let headers = headers.iter().map(|&(name, value)| (name, value.to_owned()));
    Server::new([Reply::Status(code, headers.collect())]).await
}

#[tokio::test]
async fn each_form_of_hint_is_obeyed_on_a_429_or_a_403() {
    for (headers, wait) in [
        (&[("retry-after", "30")][..], secs(30)),
        (&[("retry-after-ms", "20500.5")], ms(20_500) + ms(1) / 2),
        (&[("x-ms-retry-after-ms", "20000")], secs(20)),
        (&[("x-amz-retry-after", "20000")], secs(20)),
        (&[("ratelimit", "limit=100, remaining=0, reset=30")], secs(30)),
        (&[("ratelimit", r#""day";r=9;t=999, "minute"; r=0; t=40, "burst";r=0;t=1"#)], secs(40)),
        (&[("ratelimit-remaining", "0"), ("ratelimit-reset", "30")], secs(30)),
        (&[NONE_LEFT, ("x-ratelimit-reset", "30")], secs(30)),
        (&[NONE_LEFT, DATE, ("x-ratelimit-reset", "1700000045")], secs(45)),
        (&[NONE_LEFT, DATE, ("x-ratelimit-reset", "1700000045000")], secs(45)),
        (&[("x-rate-limit-remaining", "0"), DATE, ("x-rate-limit-reset", "1700000045")], secs(45)),
        (&[NONE_LEFT, ("x-ratelimit-reset", "50"), ("retry-after", "10")], secs(10)),
        (&[("retry-after-ms", "50000"), ("retry-after", "10")], secs(10)),
        (&[("retry-after-ms", "50000"), ("retry-after", "soon")], secs(50)),
    ] {
        for code in [403, 429] {
            let (_env, server) = (isolate(), answering(code, headers).await);
            let (attempts, error) = failure(|| client().get(&server.url)).await;
            assert_eq!(
                (attempts, error.retry_after(), error.breaker_outcome()),
                (4, Some(wait), Outcome::Failure),
                "{code} {headers:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_hint_in_milliseconds_sets_the_wait() {
    let env = test_util::isolate();
    let server = Server::new([with(429, "retry-after-ms", "25"), status(200)]).await;
    let policy = three_retries().backoff(resilience_core::Backoff::Constant).base_delay(ms(1));
    run(&policy, || client().get(&server.url)).await.1.unwrap();
    assert_eq!(waits(&env), [ms(25)]);
}

#[tokio::test]
async fn a_quota_with_some_left_or_no_future_renewal_gives_no_wait() {
    let some_left = [("x-ratelimit-remaining", "12"), ("x-ratelimit-reset", "30")];
    for (code, headers, expected) in [
        (403, &some_left[..], Class::Permanent),
        (403, &[("ratelimit", r#""day";r=10;t=30"#)], Class::Permanent),
        (403, &[("retry-after", "soon")], Class::Permanent),
        (429, &some_left, Class::NoEffect),
        (403, &[NONE_LEFT], Class::Transient),
        (403, &[NONE_LEFT, DATE, ("x-ratelimit-reset", "1699999999")], Class::Transient),
        (404, &[NONE_LEFT, ("x-ratelimit-reset", "30")], Class::Permanent),
        (500, &[NONE_LEFT, ("x-ratelimit-reset", "30")], Class::Transient),
    ] {
        let server = answering(code, headers).await;
        let error = client().get(&server.url).send_checked().await.unwrap_err();
        assert_eq!((class(&error), error.retry_after()), (expected, None), "{code} {headers:?}");
    }
}

#[tokio::test]
async fn the_quotas_of_llm_and_chat_apis_give_their_waits() {
    let requests = |left, reset| {
        [("x-ratelimit-remaining-requests", left), ("x-ratelimit-reset-requests", reset)]
    };
    let tokens =
        |left, reset| [("x-ratelimit-remaining-tokens", left), ("x-ratelimit-reset-tokens", reset)];
    let anthropic = |reset| {
        vec![
            DATE,
            ("anthropic-ratelimit-input-tokens-remaining", "0"),
            ("anthropic-ratelimit-input-tokens-reset", reset),
        ]
    };
    let by_the_minute = vec![
        ("x-ratelimit-remaining-tokens-minute", "0"),
        ("x-ratelimit-reset-tokens-minute", "11.5"),
    ];
    let discord = vec![
        NONE_LEFT,
        DATE,
        ("x-ratelimit-reset", "1700000005.1"),
        ("x-ratelimit-reset-after", "4.25"),
    ];
    for (headers, wait) in [
        ([requests("0", "6m0s"), tokens("900", "1h")].concat(), Some(secs(360))),
        ([requests("59", "1s"), tokens("0", "20ms")].concat(), Some(ms(20))),
        ([requests("0", "2m59.56s"), tokens("0", "7.66s")].concat(), Some(ms(179_560))),
        ([requests("0", "10"), tokens("-1", "0")].concat(), Some(secs(10))),
        ([requests("1", "6m0s"), tokens("0", "soon")].concat(), None),
        (anthropic("2023-11-14T22:14:05Z"), Some(secs(45))),
        (anthropic("2023-11-14T22:13:00Z"), None),
        (by_the_minute, Some(ms(11_500))),
        (discord, Some(ms(4_250))),
        (vec![("x-credit-remaining", "0"), ("x-credit-reset", "30")], None),
    ] {
        let server = answering(429, &headers).await;
        let error = client().get(&server.url).send_checked().await.unwrap_err();
        assert_eq!(error.retry_after(), wait, "{headers:?}");
    }
}

#[tokio::test]
async fn a_403_that_only_reports_an_empty_quota_may_follow_a_write() {
    let reported = [NONE_LEFT, ("x-ratelimit-reset", "1")];
    for (code, headers, posts) in
        [(403, &reported[..], 1), (403, &[NONE_LEFT, ("retry-after", "1")], 4), (429, &reported, 4)]
    {
        let (_env, server) = (isolate(), answering(code, headers).await);
        let (attempts, error) = failure(|| client().post(&server.url)).await;
        assert_eq!((attempts, error.had_no_effect()), (posts, posts > 1), "{code} {headers:?}");
    }
}
