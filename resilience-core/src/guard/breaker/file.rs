//! The values of a breaker's keys in a config file.

use serde::{Deserialize, Deserializer, de};

use super::rules::Mode;
use crate::base::scalar::{self, readers};
use crate::base::time::Nanos;

readers! {
    window -> u32 = |value| {
        if value.duration().is_ok_and(|time| time > Nanos::ZERO) {
            return Err(format!("this counts attempts; for a time, write `time_window = {value}`"));
        }
        value.count()
    };
    /// "none" is there for a variable, which can override a file's key but not remove it.
    force -> Mode = |value| {
        [("open", Mode::ForcedOpen), ("closed", Mode::ForcedClosed), ("none", Mode::Automatic)]
            .into_iter()
            .find_map(|(word, mode)| value.is_word(word).then_some(mode))
            .map_or_else(|| value.expected("\"open\", \"closed\" or \"none\""), Ok)
    };
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = r#"{ slower_than = "2s", rate = 0.5 }"#)]
struct SlowCalls {
    #[serde(deserialize_with = "scalar::positive_duration")]
    slower_than: Option<Nanos>,
    #[serde(deserialize_with = "scalar::share")]
    rate: Option<f64>,
}

pub(super) fn slow_calls<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<(Nanos, f64)>, D::Error> {
    let SlowCalls { slower_than, rate } = SlowCalls::deserialize(from)?;
    let fix = r#"it needs both parts, as in `slow_calls = { slower_than = "2s", rate = 0.5 }`"#;
    slower_than.zip(rate).map(Some).ok_or_else(|| de::Error::custom(fix))
}
