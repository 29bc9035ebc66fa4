//! Which HTTP statuses are worth a retry.

use std::sync::LazyLock;
use std::time::SystemTime;

use http::{HeaderMap, StatusCode};

use super::retry_after::{quota_renewal, retry_after};
use crate::classify::headers::{
    MAY_HAVE_WRITTEN, REPLAYED, RetryOrder, should_retry, unless_shed, values,
};
use crate::classify::quota;
use crate::classify::transient::{Class, Outcome, Verdict};

pub(super) fn of_status(status: StatusCode, keyed: bool) -> Verdict {
    let label = label(status);
    match status.as_u16() {
        408 | 504 | 524 => Verdict::timeout(label),
        // The first request with this key is still being processed.
        409 if keyed => Verdict::transient(label).counting_as(Outcome::Success),
        425 => Verdict::transient(label).without_effect(),
        429 => Verdict { over_quota: true, ..Verdict::transient(label).without_effect() },
        503 => Verdict::transient(label).of_class(Class::Unavailable),
        // 529 is "overloaded", at several APIs. The others past 520 are Cloudflare's words for an origin that is
        // down or out of reach. None proves that the request never arrived: it may have been passed on by a
        // service that wrote first.
        500 | 502 | 520..=523 | 525 | 527 | 529 | 530 => Verdict::transient(label),
        ..500 | 501 | 505 => Verdict::permanent(label),
        // Such as 507, or 526 for an origin's bad certificate: no use retrying, but no sign of health either.
        _ => Verdict::permanent(label).counting_as(Outcome::Failure),
    }
}

/// Such as `http_401`.
fn label(status: StatusCode) -> &'static str {
    static LABELS: LazyLock<String> =
        LazyLock::new(|| (100..1_000).map(|code| format!("http_{code}")).collect());
    const WIDTH: usize = "http_000".len();
    &LABELS[usize::from(status.as_u16() - 100) * WIDTH..][..WIDTH]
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
