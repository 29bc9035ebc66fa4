use std::time::Duration;

use proptest::prelude::*;
use resilience_core::GiveUpReason::{NestedGaveUp, Permanent, RetriesExhausted, RetryAfterTooLong};
use resilience_core::{GiveUpReason, Outcome, Transient, resilient, test_util};
use resilience_tests::{give_ups, ms, secs, waits};
use tonic::transport::Channel;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::grpc::{Reply, failing, once, with_pushback};

/// The waits of a call with one retry and no backoff of its own, and why it gave up.
async fn against(status: Status) -> (Vec<Duration>, GiveUpReason) {
    #[resilient(retries = 1, backoff = "none", idempotent = true)]
    async fn call(channel: &Channel) -> Reply {
        once(channel).await
    }
    let env = test_util::isolate();
    let server = failing(status).await;
    call(&server.channel()).await.unwrap_err();
    assert_eq!(server.calls.get(), waits(&env).len() + 1);
    (waits(&env), give_ups(&env)[0])
}

fn pushback(code: Code, values: &[&str]) -> Status {
    with_pushback(Status::new(code, "no"), values)
}

fn retry_info(code: Code, delay: Option<Duration>) -> Status {
    Status::with_error_details(code, "no", ErrorDetails::with_retry_info(delay))
}

#[tokio::test]
async fn resource_exhausted_is_retried_only_with_a_hint() {
    let code = Code::ResourceExhausted;
    assert_eq!(against(pushback(code, &[])).await, (vec![], Permanent));
    assert_eq!(against(pushback(code, &["-1"])).await, (vec![], Permanent));
    assert_eq!(against(retry_info(code, None)).await, (vec![], Permanent));
    assert_eq!(against(pushback(code, &["0"])).await, (vec![ms(0)], RetriesExhausted));
    assert_eq!(against(pushback(code, &["25"])).await, (vec![ms(25)], RetriesExhausted));
    assert_eq!(against(retry_info(code, Some(ms(30)))).await, (vec![ms(30)], RetriesExhausted));
}

#[tokio::test]
async fn a_hint_does_not_count_against_the_breaker() {
    let server = failing(pushback(Code::ResourceExhausted, &["25"])).await;
    assert_eq!(once(&server.channel()).await.unwrap_err().breaker_outcome(), Outcome::Success);
}

#[tokio::test]
async fn a_hint_does_not_make_other_codes_transient() {
    assert_eq!(against(pushback(Code::NotFound, &["25"])).await, (vec![], Permanent));
    assert_eq!(against(retry_info(Code::Internal, Some(ms(25)))).await, (vec![], Permanent));
}

#[tokio::test]
async fn negative_or_malformed_pushback_stops_the_retries() {
    for value in ["-1", "-500", "", "soon", "1.5", "+5", "5ms", "é"] {
        let status = pushback(Code::Unavailable, &[value]);
        assert_eq!(against(status).await, (vec![], NestedGaveUp), "{value:?}");
    }
}

#[tokio::test]
async fn the_most_cautious_repeated_pushback_wins() {
    let of = async |values| against(pushback(Code::Unavailable, values)).await;
    assert_eq!(of(&["5", "20", "10"]).await, (vec![ms(20)], RetriesExhausted));
    assert_eq!(of(&["5, 20"]).await, (vec![ms(20)], RetriesExhausted));
    assert_eq!(of(&["5", "-1"]).await, (vec![], NestedGaveUp));
    assert_eq!(of(&["-1", "5"]).await, (vec![], NestedGaveUp));
}

#[tokio::test]
async fn pushback_overrules_retry_info() {
    let both = |value| with_pushback(retry_info(Code::Unavailable, Some(ms(40))), &[value]);
    assert_eq!(against(both("10")).await, (vec![ms(10)], RetriesExhausted));
    assert_eq!(against(both("-1")).await, (vec![], NestedGaveUp));
}

#[tokio::test]
async fn a_huge_hint_ends_the_call() {
    for status in [
        pushback(Code::Unavailable, &["3600000"]),
        pushback(Code::Unavailable, &[&"9".repeat(30)]),
        retry_info(Code::Unavailable, Some(secs(3600))),
        retry_info(Code::Unavailable, Some(Duration::MAX)),
    ] {
        assert_eq!(against(status).await, (vec![], RetryAfterTooLong));
    }
}

/// Details with a `RetryInfo` that tonic's own builder would not make.
fn raw_retry_info(seconds: i64, nanos: i32) -> Status {
    use prost::Message;
    #[derive(Message)]
    struct Delay(#[prost(int64, tag = 1)] i64, #[prost(int32, tag = 2)] i32);

    let mut value = Vec::new();
    prost::encoding::message::encode(1, &Delay(seconds, nanos), &mut value);
    let valid = retry_info(Code::Unavailable, None);
    let mut details = tonic_types::Status::decode(valid.details()).unwrap();
    details.details[0].value = value;
    Status::with_details(Code::Unavailable, "no", details.encode_to_vec().into())
}

#[tokio::test]
async fn nonsense_in_the_details_leaves_the_normal_backoff() {
    assert_eq!(against(raw_retry_info(0, 7_000_000)).await, (vec![ms(7)], RetriesExhausted));
    for status in [
        Status::with_details(Code::Unavailable, "no", vec![0xFF; 9].into()),
        raw_retry_info(-5, 0),
        raw_retry_info(0, -5),
        raw_retry_info(i64::MIN, i32::MIN),
    ] {
        assert_eq!(against(status).await, (vec![ms(0)], RetriesExhausted));
    }
    assert_eq!(against(raw_retry_info(i64::MAX, i32::MAX)).await, (vec![], RetryAfterTooLong));
}

proptest! {
    #![proptest_config(resilience_tests::seeded())]

    #[test]
    fn retry_info_is_found_among_other_details(seconds in 0..1u64 << 38, nanos in 0..1_000_000_000u32) {
        let delay = Some(Duration::new(seconds, nanos));
        let details = [
            tonic_types::DebugInfo::new(vec![], "x".repeat(200)).into(),
            tonic_types::RetryInfo::new(delay).into(),
        ];
        let status = Status::with_error_details_vec(Code::Unavailable, "no", details);
        prop_assert_eq!(status.retry_after(), delay);
    }

    #[test]
    fn damaged_details_never_panic(seconds: i64, nanos: i32, at: prop::sample::Index, junk: Vec<u8>) {
        let mut details = raw_retry_info(seconds, nanos).details().to_vec();
        details.truncate(at.index(details.len() + 1));
        details.extend(junk);
        let status = Status::with_details(Code::Unavailable, "no", details.into());
        prop_assert!(status.is_transient());
    }
}

#[tokio::test]
async fn only_our_own_pushback_can_be_ignored() {
    #[resilient(retries = 3, backoff = "none", retry_nested = true, idempotent = true)]
    async fn insistent(channel: &Channel) -> Reply {
        once(channel).await
    }
    let _env = test_util::isolate();
    for (value, calls) in [("-1", 4), ("-500", 1), ("never", 1)] {
        let server = failing(pushback(Code::Unavailable, &[value])).await;
        insistent(&server.channel()).await.unwrap_err();
        assert_eq!(server.calls.get(), calls, "{value}");
    }
}
