//! The values of a rate limit's keys in a config file.

use crate::base::duration;
use crate::base::scalar::{Scalar, readers};
use crate::base::time::Nanos;

readers! {
    rate -> (u32, Nanos) = |value| {
        let rate = if let Scalar::Text(text) = value { parse_rate(text) } else { None };
        let what = "a number of attempts and a period, such as \"50/s\", \"600/m\", \"5000/h\", \"1/d\" or \"1/2s\"";
        rate.map_or_else(|| value.expected(what), Ok)
    };
}

/// A count, a slash or `per`, and a unit or a duration. `0.5/s` is 5 in 10s.
fn parse_rate(text: &str) -> Option<(u32, Nanos)> {
    let per = || Some(text.split_at(text.to_ascii_lowercase().find(" per ")?));
    let (count, period) =
        text.split_once('/').or_else(|| per().map(|(count, rest)| (count, &rest[5..])))?;
    let period =
        duration::parse(period).or_else(|| duration::parse(&format!("1{}", period.trim())))?;
    let (whole, fraction) = count.trim().split_once('.').unwrap_or((count.trim(), ""));
    // Much of the world writes a thousand as 1.000.
    if fraction.len() == 3 && !whole.trim_start_matches('0').is_empty() {
        return None;
    }
    let scale = 10u64.checked_pow(fraction.len().try_into().ok()?)?;
    Some((format!("{whole}{fraction}").parse().ok()?, Nanos::of(period).times(scale)))
}
