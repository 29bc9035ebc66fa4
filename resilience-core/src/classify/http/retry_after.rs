//! The headers that say how long to wait.

use std::time::{Duration, SystemTime};

use http::HeaderMap;

use crate::base::duration;
use crate::classify::headers::{values, whole_number};
use crate::classify::quota::{self, RETRY_AFTER, RETRY_AFTER_MS};

/// A time of renewal from here on is no wait, which would be 31 years, but seconds since 1970.
const TIMESTAMP: Duration = Duration::from_secs(1_000_000_000);

fn dates<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = SystemTime> + use<'a> {
    let lines = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    lines.filter_map(|line| httpdate::parse_http_date(line).ok())
}

/// The server's own clock, where it tells it, makes a skewed one harmless.
fn servers_time(headers: &HeaderMap, now: SystemTime) -> SystemTime {
    dates(headers, "date").next().unwrap_or(now)
}

/// The longest wait that `Retry-After` asks for, in seconds or as a date, or else its kin that
/// count milliseconds.
pub(super) fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let now = servers_time(headers, now);
    let until_dates = dates(headers, RETRY_AFTER).filter_map(|date| date.duration_since(now).ok());
    values(headers, RETRY_AFTER).filter_map(seconds).chain(until_dates).max().or_else(|| {
        let texts = RETRY_AFTER_MS.into_iter().flat_map(|name| values(headers, name));
        Some(texts.filter_map(seconds).max()? / 1_000)
    })
}

/// The wait until every quota that is used up has been renewed.
pub(super) fn quota_renewal(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let now = servers_time(headers, now);
    quota::used_up(headers).filter_map(|reset| until(reset, now)).max()
}

/// The wait for a number of seconds, a Unix time, a time in RFC 3339, or a length such as `6m0s`.
fn until(reset: &str, now: SystemTime) -> Option<Duration> {
    let since_1970 = now.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    match seconds(reset) {
        Some(time) if time < TIMESTAMP => Some(time),
        Some(time) if time < TIMESTAMP * 1_000 => time.checked_sub(since_1970),
        Some(in_millis) => (in_millis / 1_000).checked_sub(since_1970),
        None => match humantime::parse_rfc3339(reset) {
            Ok(time) => time.duration_since(now).ok(),
            Err(_) => duration::parse(reset),
        },
    }
}

fn seconds(text: &str) -> Option<Duration> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole_number(&format!("{whole}{fraction}"))?;
    Some(Duration::try_from_secs_f64(text.parse().ok()?).unwrap_or(Duration::MAX))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::classify::headers::tests::{junk, map};
    use crate::test_support::seeded;

    fn now() -> SystemTime {
        httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:30 GMT").unwrap()
    }

    #[test]
    fn every_form_with_a_meaning_is_read() {
        let wait = |text| retry_after(&map(&[("retry-after", text)]), now());
        for (text, millis) in [
            ("7", 7_000),
            (" 007 ", 7_000),
            ("1.5", 1_500),
            (".25", 250),
            ("0", 0),
            ("2, 3", 3_000),
        ] {
            assert_eq!(wait(text), Some(Duration::from_millis(millis)), "{text}");
        }
        for date in [
            "Sun, 06 Nov 1994 08:49:37 GMT",
            "Sunday, 06-Nov-94 08:49:37 GMT",
            "Sun Nov  6 08:49:37 1994",
        ] {
            assert_eq!(wait(date), Some(Duration::from_secs(7)), "{date}");
        }
        assert_eq!(wait("999999999999999999999999999999"), Some(Duration::MAX));
        for text in [
            "",
            ".",
            "-1",
            "1e3",
            "inf",
            "NaN",
            "soon",
            "1.2.3",
            "Sun, 06 Nov 1994 08:49:00 GMT",
            "５",
        ] {
            assert_eq!(wait(text), None, "{text}");
        }
    }

    #[test]
    fn a_date_is_measured_on_the_servers_clock() {
        let headers = map(&[
            ("date", "Mon, 07 Nov 1994 00:00:00 GMT"),
            ("retry-after", "Mon, 07 Nov 1994 00:00:02 GMT"),
        ]);
        assert_eq!(retry_after(&headers, now()), Some(Duration::from_secs(2)));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn junk_never_shortens_a_wait(seconds in 0..100_000u64, junk in junk(), date in junk()) {
            let headers = map(&[("retry-after", junk), ("date", date), ("retry-after", seconds.to_string().into_bytes())]);
            prop_assert!(retry_after(&headers, now()).unwrap() >= Duration::from_secs(seconds));
        }

        #[test]
        fn junk_never_shortens_a_renewal(seconds in 0..100_000u64, junk in junk(), reset in junk()) {
            let headers = map(&[
                ("ratelimit", junk),
                ("ratelimit", format!("\"day\";r=0;t={seconds}").into_bytes()),
                ("x-ratelimit-remaining", b"0".to_vec()),
                ("x-ratelimit-reset", reset),
            ]);
            prop_assert!(quota_renewal(&headers, now()).unwrap() >= Duration::from_secs(seconds));
        }

        #[test]
        fn a_garbled_time_never_shortens_a_renewal(
            reset in "[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-6][0-9]:[0-6][0-9][.+Z0-9:]{0,24}(Z|\\+00:00)|([0-9.]{0,20}[hmsnuy]{1,2}){1,3}",
        ) {
            let headers = map(&[
                ("x-ratelimit-remaining-tokens", "0"),
                ("x-ratelimit-reset-tokens", &reset),
                ("x-ratelimit-remaining-requests", "0"),
                ("x-ratelimit-reset-requests", "1m"),
            ]);
            prop_assert!(quota_renewal(&headers, now()).unwrap() >= Duration::from_secs(60));
        }

        #[test]
        fn any_future_date_is_its_distance(seconds in 0..4_000_000_000u64) {
            let wait = Duration::from_secs(seconds);
            let headers = map(&[("retry-after", httpdate::fmt_http_date(now() + wait))]);
            prop_assert_eq!(retry_after(&headers, now()), Some(wait));
        }
    }
}
