//! The headers by which an API says that a caller has used up its quota.

use http::HeaderMap;

use super::headers::{values, whole_number};

pub(super) const RETRY_AFTER: &str = "retry-after";
pub(super) const RETRY_AFTER_MS: [&str; 3] =
    ["retry-after-ms", "x-ms-retry-after-ms", "x-amz-retry-after"];

/// For a header that says what remains of a quota, the one that says when it is renewed. APIs put
/// their own name and the quota's around the same words: `x-ratelimit-remaining-tokens`, or
/// `anthropic-ratelimit-tokens-remaining`.
fn reset_header(headers: &HeaderMap, name: &str) -> Option<String> {
    let is_quota = name.contains("ratelimit") || name.contains("rate-limit");
    let (start, end) = name.split_once("remaining").filter(|_| is_quota)?;
    // Discord sends both, and this one needs no clock.
    let relative = format!("{start}reset-after{end}");
    Some(if headers.contains_key(&relative) { relative } else { format!("{start}reset{end}") })
}

/// Each quota with nothing left, as the text that says when it is renewed, which may be empty.
pub(super) fn used_up(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let names =
        headers.keys().filter_map(|name| Some((name, reset_header(headers, name.as_str())?)));
    let pairs = names.flat_map(|(remaining, reset)| {
        let resets = values(headers, &reset).chain(std::iter::repeat(""));
        values(headers, remaining.as_str()).zip(resets)
    });
    // The IETF's drafts have had `remaining=0, reset=30`, and later `"name";r=0;t=30`.
    let member = |name| parameter(values(headers, "ratelimit"), name);
    let early = member("remaining").zip(member("reset").or(Some("")));
    let later = values(headers, "ratelimit").filter_map(|item| {
        let of_item = |name| parameter(item.split(';'), name);
        of_item("r").zip(of_item("t").or(Some("")))
    });
    let quotas = pairs.chain(early).chain(later);
    quotas.filter(|(remaining, _)| whole_number(remaining) == Some(0)).map(|(_, reset)| reset)
}

fn parameter<'a>(mut parts: impl Iterator<Item = &'a str>, name: &str) -> Option<&'a str> {
    parts.find_map(|part| part.trim().strip_prefix(name)?.strip_prefix('='))
}

/// Whether any client could read a 403 with these headers as a 429.
#[cfg(any(feature = "tower", feature = "idempotency"))]
pub(crate) fn is_mentioned(headers: &HeaderMap) -> bool {
    let mut waits = RETRY_AFTER_MS.into_iter().chain([RETRY_AFTER]);
    waits.any(|name| headers.contains_key(name)) || used_up(headers).next().is_some()
}
