//! The headers that carry deadlines and retry advice between services.
//!
//! Their values are untrusted: one that is malformed is ignored, and one that is huge saturates.

#![cfg_attr(
    not(all(feature = "reqwest", feature = "tonic", feature = "tower")),
    allow(dead_code, reason = "each integration uses its own part")
)]

use crate::context::Priority;
use std::time::Duration;

use http::HeaderMap;

use super::transient::{Class, Outcome, Verdict};
use crate::context::attempt;

pub(crate) const TIMEOUT: &str = "x-request-timeout-ms";
const ENVOY_TIMEOUT: &str = "x-envoy-expected-rq-timeout-ms";
const GRPC_TIMEOUT: &str = "grpc-timeout";
pub(crate) const SHOULD_RETRY: &str = "x-should-retry";
const STRIPE_SHOULD_RETRY: &str = "stripe-should-retry";
pub(crate) const REPLAYED: &str = "idempotent-replayed";
/// On a 503 or `Unavailable`: the server is shedding load. A proxy may have tried elsewhere first, so it proves nothing.
pub(crate) const OVERLOADED: &str = "x-overloaded";
/// On a status that usually says that nothing happened: the handler may have written.
pub(crate) const MAY_HAVE_WRITTEN: &str = "x-may-have-written";
/// Only `background` means anything, so it can only lower a priority.
pub(crate) const PRIORITY: &str = "x-request-priority";
pub(crate) const PUSHBACK: &str = "grpc-retry-pushback-ms";

/// Each value of a header, trimmed. A proxy may have joined repeated ones with commas.
pub(crate) fn values<'a>(
    headers: &'a HeaderMap,
    name: &str,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let lines = headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or(""));
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

/// Decimal digits and nothing else.
pub(super) fn whole_number(text: &str) -> Option<u64> {
    let digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    digits.then(|| text.parse().unwrap_or(u64::MAX))
}

fn millis(text: &str) -> Option<Duration> {
    whole_number(text).map(Duration::from_millis)
}

/// The shortest limit in our own header.
pub(super) fn own_timeout(headers: &HeaderMap) -> Option<Duration> {
    values(headers, TIMEOUT).filter_map(millis).min()
}

/// The shortest limit that a request states, in any protocol.
pub(crate) fn callers_time(headers: &HeaderMap) -> Option<Duration> {
    // To Envoy, zero means no limit.
    let envoy = values(headers, ENVOY_TIMEOUT).filter_map(millis).filter(|time| !time.is_zero());
    envoy.chain(grpc_time(headers)).chain(own_timeout(headers)).min()
}

pub(crate) fn grpc_time(headers: &HeaderMap) -> Option<Duration> {
    values(headers, GRPC_TIMEOUT).filter_map(grpc_timeout).min()
}

fn grpc_timeout(text: &str) -> Option<Duration> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let count = whole_number(digits).filter(|_| digits.len() <= 8)?;
    Some(match unit {
        "H" => Duration::from_secs(count * 3_600),
        "M" => Duration::from_secs(count * 60),
        "S" => Duration::from_secs(count),
        "m" => Duration::from_millis(count),
        "u" => Duration::from_micros(count),
        "n" => Duration::from_nanos(count),
        _ => return None,
    })
}

/// The milliseconds to tell a server that it has, given any other limits on the request.
///
/// Rounded up, so never zero, and so that the server's "out of time" cannot arrive while the
/// caller's own deadline has yet to pass, and count against a breaker.
pub(super) fn millis_left(limits: impl IntoIterator<Item = Duration>) -> Option<u64> {
    let left = limits.into_iter().chain(attempt::remaining()).min()?;
    Some(u64::try_from(left.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX).max(1))
}

/// What a server says about a retry, from the least cautious to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RetryOrder {
    Retry,
    Wait(Duration),
    /// The mark of a `ServerLayer`, which a call may choose to ignore.
    AlreadyRetried,
    Never,
}

impl RetryOrder {
    pub(super) fn apply(self, verdict: Verdict) -> Verdict {
        // A handler that gave up has run, and not every release says whether it wrote.
        let stopped = Verdict { already_retried: true, no_effect: false, ..verdict };
        match self {
            Self::Retry => Verdict { transient: true, ..verdict },
            Self::Wait(wait) => Verdict { retry_after: Some(wait), ..verdict },
            Self::AlreadyRetried => stopped,
            Self::Never => Verdict { class: Class::DoNotRetry, label: "do_not_retry", ..stopped },
        }
    }
}

/// A server that sheds is protecting itself, and a client that stopped calling would lose its share.
pub(super) fn unless_shed(verdict: Verdict, headers: &HeaderMap) -> Verdict {
    if verdict.class == Class::Unavailable && headers.contains_key(OVERLOADED) {
        return Verdict { label: "overloaded", exhausted: true, ..verdict }
            .counting_as(Outcome::Ignore);
    }
    verdict
}

/// Other servers send `x-should-retry: false` too, but nothing tells theirs from our mark.
pub(super) fn should_retry(headers: &HeaderMap) -> Option<RetryOrder> {
    let answers = |name, no| {
        let answers = values(headers, name).filter_map(|text| text.to_lowercase().parse().ok());
        answers.map(move |yes: bool| if yes { RetryOrder::Retry } else { no })
    };
    let ours = answers(SHOULD_RETRY, RetryOrder::AlreadyRetried);
    ours.chain(answers(STRIPE_SHOULD_RETRY, RetryOrder::Never)).max()
}

/// A negative or malformed one means "do not retry", as gRPC proposal A6 has it. Our mark is -1.
pub(super) fn pushback(headers: &HeaderMap) -> Option<RetryOrder> {
    let advice = |text| match millis(text) {
        Some(wait) => RetryOrder::Wait(wait),
        None if text == "-1" => RetryOrder::AlreadyRetried,
        None => RetryOrder::Never,
    };
    values(headers, PUSHBACK).map(advice).max()
}

pub(crate) fn callers_priority(headers: &HeaderMap) -> Priority {
    let is_lowered = values(headers, PRIORITY)
        .any(|value| value.eq_ignore_ascii_case(Priority::Background.as_str()));
    if is_lowered { Priority::Background } else { Priority::Normal }
}

/// What an outgoing request says, if anything.
pub(super) fn own_priority() -> Option<&'static str> {
    Some(crate::context::priority()).filter(|it| *it != Priority::Normal).map(Priority::as_str)
}

#[cfg(test)]
pub(super) mod tests {
    use http::HeaderValue;
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::seeded;

    pub(in crate::classify) fn map<V: AsRef<[u8]>>(pairs: &[(&'static str, V)]) -> HeaderMap {
        let value = |text: &V| HeaderValue::from_bytes(text.as_ref()).unwrap();
        pairs.iter().map(|(name, text)| (name.parse().unwrap(), value(text))).collect()
    }

    /// Any legal header value, and often one that is nearly a number.
    pub(in crate::classify) fn junk() -> impl Strategy<Value = Vec<u8>> {
        let byte = prop_oneof![0x20..0x7Fu8, 0x80..=0xFFu8];
        let numeric = "[ +-]?[0-9]{0,32}[.,e]?[0-9]{0,12}[HMSmun ]?".prop_map(String::into_bytes);
        prop_oneof![proptest::collection::vec(byte, 0..40), numeric]
    }

    #[test]
    fn the_shortest_well_formed_time_wins() {
        let time = |pairs: &[_]| callers_time(&map::<&str>(pairs)).map(|time| time.as_millis());
        assert_eq!(time(&[]), None);
        assert_eq!(
            time(&[(TIMEOUT, " 900 "), (ENVOY_TIMEOUT, "700"), (GRPC_TIMEOUT, "1S")]),
            Some(700)
        );
        assert_eq!(time(&[(TIMEOUT, "900, 300"), (TIMEOUT, "soon")]), Some(300));
        assert_eq!(
            time(&[(ENVOY_TIMEOUT, "0"), (TIMEOUT, "-5"), (GRPC_TIMEOUT, "123456789m")]),
            None
        );
        assert_eq!(time(&[(TIMEOUT, "0")]), Some(0));
        for (text, millis) in
            [("2H", 7_200_000), ("2M", 120_000), ("2m", 2), ("2000u", 2), ("2000000n", 2)]
        {
            assert_eq!(time(&[(GRPC_TIMEOUT, text)]), Some(millis));
        }
    }

    #[test]
    fn the_time_sent_is_rounded_up_and_never_zero() {
        assert_eq!(millis_left([]), None);
        assert_eq!(millis_left([Duration::ZERO]), Some(1));
        assert_eq!(millis_left([Duration::from_micros(1_001), Duration::MAX]), Some(2));
        assert_eq!(millis_left([Duration::MAX]), Some(u64::MAX));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_value_lengthens_a_limit(limit in 0..100_000u64, junk in junk(), name in 0..3usize) {
            let name = [TIMEOUT, ENVOY_TIMEOUT, GRPC_TIMEOUT][name];
            let headers = map(&[(name, junk), (TIMEOUT, limit.to_string().into_bytes())]);
            prop_assert!(callers_time(&headers).unwrap() <= Duration::from_millis(limit));
        }

        #[test]
        fn no_value_overrules_a_refusal(junk in junk(), stripe: bool) {
            let name = if stripe { STRIPE_SHOULD_RETRY } else { SHOULD_RETRY };
            prop_assert_eq!(should_retry(&map(&[(name, &junk)])), None);
            let headers = map(&[(name, &junk[..]), (SHOULD_RETRY, b"true"), (name, b"False")]);
            let refusal = if stripe { RetryOrder::Never } else { RetryOrder::AlreadyRetried };
            prop_assert_eq!(should_retry(&headers), Some(refusal));
        }

        #[test]
        fn pushback_is_a_wait_only_if_it_is_a_number(junk in junk()) {
            let text = String::from_utf8_lossy(&junk);
            let numeric = |part: &str| !part.trim().is_empty() && part.trim().chars().all(|c| c.is_ascii_digit());
            let waits = matches!(pushback(&map(&[(PUSHBACK, &junk)])).unwrap(), RetryOrder::Wait(_));
            prop_assert_eq!(waits, text.is_ascii() && text.split(',').all(numeric));
        }
    }
}
