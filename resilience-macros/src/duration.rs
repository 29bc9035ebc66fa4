//! Durations as people write them.
//!
//! The core compiles this file too, through `duration_module!`, so that an attribute and a config file
//! cannot read one text differently.

#![allow(dead_code, reason = "each crate and feature uses its own part")]

use std::time::Duration;

/// More could overflow humantime's arithmetic, which then panics.
const MAX_DIGITS: usize = 18;
/// Units that humantime lacks, each with one that it knows.
const LONG_UNITS: [(&str, &str); 4] =
    [("milliseconds", "ms"), ("millisecond", "ms"), ("microseconds", "us"), ("nanoseconds", "ns")];

/// The fix, if the text has a reading other than the one that its writer may have meant.
pub(crate) fn ambiguity(text: &str) -> Option<&'static str> {
    let in_number = |c: char| c.is_numeric() || c == '.';
    let parts = || text.split_whitespace();
    // To humantime, "5M" is five months and "1 5s" is fifteen seconds.
    if text.split(|c: char| !c.is_alphabetic()).any(|word| word == "M") {
        Some("write `m` for minutes, or `months`")
    } else if parts()
        .zip(parts().skip(1))
        .any(|(a, b)| a.ends_with(in_number) && b.starts_with(in_number))
    {
        Some("give each number a unit, and no spaces inside it")
    } else if text.trim().split_once(':').is_some_and(|(a, b)| is_digits(a) && is_digits(b)) {
        Some("write hours, minutes and seconds, as in \"00:01:30\"")
    } else {
        None
    }
}

/// Numbers with units in any letter case, or `HH:MM:SS`. `None` for anything ambiguous.
pub(crate) fn parse(text: &str) -> Option<Duration> {
    if text.matches(char::is_numeric).count() > MAX_DIGITS || ambiguity(text).is_some() {
        return None;
    }
    let text = LONG_UNITS
        .iter()
        .fold(text.trim().to_lowercase(), |text, (long, short)| text.replace(long, short));
    let mut plain = String::new();
    for c in from_clock(&text).unwrap_or(text).chars() {
        if c == '.' && !plain.ends_with(|c: char| c.is_ascii_digit()) {
            plain.push('0');
        }
        // The Greek letter looks like the micro sign, which is the one that humantime knows.
        plain.push(if c == '\u{3BC}' { '\u{B5}' } else { c });
    }
    humantime::parse_duration(&plain).ok()
}

/// Whether it is sound advice to give this bare number a unit.
pub(crate) fn takes_a_unit(number: &str) -> bool {
    ["ms", "s"].iter().all(|unit| parse(&format!("{number}{unit}")).is_some())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn from_clock(text: &str) -> Option<String> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, "0"));
    let below_sixty = |part: &str| is_digits(part) && part.len() == 2 && part < "60";
    (is_digits(hours) && below_sixty(minutes) && below_sixty(whole) && is_digits(fraction))
        .then(|| format!("{hours}h {minutes}m {seconds}s"))
}
