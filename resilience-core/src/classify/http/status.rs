//! Which HTTP statuses are worth a retry.

use std::time::SystemTime;

use http::{HeaderMap, StatusCode};

use super::retry_after::{quota_renewal, retry_after};
use crate::classify::headers::{
    MAY_HAVE_WRITTEN, REPLAYED, RetryOrder, should_retry, unless_shed, values,
};
use crate::classify::quota;
use crate::classify::transient::{Class, Outcome, Verdict};

pub(super) fn of_status(status: StatusCode, keyed: bool) -> Verdict {
    match status.as_u16() {
        408 => Verdict::timeout("http_408"),
        // The first request with this key is still being processed.
        409 if keyed => Verdict::transient("http_409").counting_as(Outcome::Success),
        425 => Verdict::transient("http_425").without_effect(),
        429 => Verdict { over_quota: true, ..Verdict::transient("http_429").without_effect() },
        500 => Verdict::transient("http_500"),
        502 => Verdict::transient("http_502"),
        503 => Verdict::transient("http_503").of_class(Class::Unavailable),
        504 => Verdict::timeout("http_504"),
        // Cloudflare's words for an origin that is down, slow or out of reach. None proves that
        // the request never arrived: it may have been passed on by a service that wrote first.
        520 => Verdict::transient("http_520"),
        521 => Verdict::transient("http_521"),
        522 => Verdict::transient("http_522"),
        523 => Verdict::transient("http_523"),
        524 => Verdict::timeout("http_524"),
        525 => Verdict::transient("http_525"),
        527 => Verdict::transient("http_527"),
        530 => Verdict::transient("http_530"),
        // "Overloaded", at several APIs.
        529 => Verdict::transient("http_529"),
        ..500 => Verdict::permanent("http_4xx"),
        501 | 505 => Verdict::permanent("http_5xx"),
        // Such as 507, or 526 for an origin's bad certificate: no use retrying, but no sign of health either.
        _ => Verdict::permanent("http_5xx").counting_as(Outcome::Failure),
    }
}

/// Advice can change the retry, but never how the status counts for a breaker.
pub(super) fn of_response(status: StatusCode, headers: &HeaderMap, keyed: bool) -> Verdict {
    let now = SystemTime::now();
    let wait = retry_after(headers, now);
    // Some APIs report their quota on every response, whatever went wrong.
    let may_be_quota = matches!(status.as_u16(), 403 | 429 | 503);
    let retry_after = wait.or_else(|| quota_renewal(headers, now).filter(|_| may_be_quota));
    let is_used_up = quota::used_up(headers).next().is_some();
    let verdict = if status == StatusCode::FORBIDDEN && (wait.is_some() || is_used_up) {
        Verdict {
            retry_after,
            // A quota also reads zero on the last request that was served, which may have written.
            no_effect: wait.is_some(),
            label: "http_403",
            ..of_status(StatusCode::TOO_MANY_REQUESTS, keyed)
        }
    } else {
        Verdict { retry_after, ..of_status(status, keyed) }
    };
    let no_effect = verdict.no_effect && !headers.contains_key(MAY_HAVE_WRITTEN);
    let verdict = unless_shed(
        Verdict { no_effect, exhausted: verdict.over_quota && is_used_up, ..verdict },
        headers,
    );
    // A repeat would get the same answer again, and it says nothing of the server's health now.
    if keyed && values(headers, REPLAYED).any(|value| value.eq_ignore_ascii_case("true")) {
        let replayed = Verdict { over_quota: false, ..verdict };
        return RetryOrder::Never.apply(replayed).counting_as(Outcome::Ignore);
    }
    should_retry(headers).map_or(verdict, |advice| advice.apply(verdict))
}

/// A redirect that was not followed is for the caller to deal with.
pub(super) fn is_error(status: StatusCode) -> bool {
    status.as_u16() >= 400
}
