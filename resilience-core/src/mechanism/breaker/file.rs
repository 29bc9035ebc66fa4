//! A breaker's keys in a config file.

use std::time::Duration;

use super::BreakerConfig;
use super::config::Key;
use super::machine::Mode;
use crate::base::check::{Check, require};
use crate::base::file_key::{FileKey, FromFile, Parts, Shape, setter_key};
use crate::base::given::Partial;
use crate::base::scalar::{Parsed, Scalar};
use crate::base::time::Nanos;

fn slow_calls(config: &mut BreakerConfig) -> &mut (Nanos, f64) {
    *config = config.clone().setting(Key::SlowCalls);
    config.slow_calls.get_or_insert((Nanos::ZERO, 0.0))
}

/// "none" is there for a variable, which can override a file's key but not remove it.
fn force(value: &Scalar) -> Parsed<Mode> {
    [("open", Mode::ForcedOpen), ("closed", Mode::ForcedClosed), ("none", Mode::Automatic)]
        .into_iter()
        .find_map(|(word, mode)| value.is_word(word).then_some(mode))
        .map_or_else(|| value.expected("\"open\", \"closed\" or \"none\""), Ok)
}

const SLOW_CALLS: Parts<BreakerConfig> = Parts {
    keys: &[
        FileKey::new("slower_than", |config, value| {
            value.positive_duration().map(|time| slow_calls(config).0 = Nanos::of(time))
        }),
        FileKey::new("rate", |config, value| value.share().map(|rate| slow_calls(config).1 = rate)),
    ],
    example: "{ slower_than = \"2s\", rate = 0.5 }",
    in_words: "a duration and a rate",
};

impl FromFile for BreakerConfig {
    const KEYS: &'static [FileKey<Self>] = &[
        setter_key!(adaptive: flag),
        setter_key!(failure_rate: share),
        FileKey::new("window", |config, value| {
            if value.duration().is_ok_and(|time| !time.is_zero()) {
                return Err(format!(
                    "this counts attempts; for a time, write `time_window = {value}`"
                ));
            }
            value.count().map(|attempts| *config = config.clone().window(attempts))
        }),
        setter_key!(time_window: positive_duration),
        setter_key!(min_calls: count),
        setter_key!(consecutive_failures: count),
        FileKey { name: "slow_calls", shape: Shape::Compound(SLOW_CALLS) },
        setter_key!(open_for: positive_duration),
        setter_key!(probes: count),
        setter_key!(max_keys: count),
        FileKey::new("force", |config, value| {
            force(value).map(|force| *config = Self { force, ..config.clone().setting(Key::Force) })
        }),
    ];

    /// A window of time holds any `min_calls`.
    fn at_its_loosest(&self) -> Self {
        if self.is_adaptive() {
            self.clone()
        } else {
            self.over(&Self::new().time_window(Duration::MAX))
        }
    }

    fn check_keys(given: &[&str]) -> Check {
        let has = |key| given.contains(&key);
        require(!(has("window") && has("time_window")), "time_window", || {
            "a breaker has one window; keep this or `window`".to_owned()
        })?;
        require(!has("slow_calls") || has("slower_than") && has("rate"), "slow_calls", || {
            format!("it needs both parts, as in `slow_calls = {}`", SLOW_CALLS.example)
        })
    }
}
