//! The keys of each kind of entry, which are the names of its setters.

use std::time::Duration;

use super::values::{Parsed, Scalar};
use crate::front::config::Kind;
use crate::front::policy::Policy;
use crate::registry::plan::BreakerChoice;
use crate::value::limits::{BreakerConfig, BudgetConfig, BulkheadConfig, Check, require};
use crate::value::time::Span;

/// The one key whose value is a table or a pair, and the keys that its parts stand for.
pub(super) const SLOW_CALLS: (&str, &[&str]) = ("slow_calls", &["slower_than", "rate"]);

pub(super) trait Entry: Default {
    const KIND: Kind;
    const KEYS: &'static [&'static str];

    /// `key` is one of [`KEYS`](Self::KEYS), or a part of [`SLOW_CALLS`].
    fn set(&mut self, key: &str, value: &Scalar) -> Parsed<()>;

    /// Checks the finished entry, given the keys that it had.
    fn validate(&self, given: &[&str]) -> Check;
}

impl Entry for BreakerConfig {
    const KIND: Kind = Kind::Breaker;
    const KEYS: &'static [&'static str] = &[
        "failure_rate",
        "window",
        "time_window",
        "min_calls",
        "consecutive_failures",
        "slow_calls",
        "open_for",
        "probes",
        "max_keys",
    ];

    fn set(&mut self, key: &str, value: &Scalar) -> Parsed<()> {
        let config = self.clone();
        let (slower_than, rate) =
            self.slow_calls.map_or((Duration::ZERO, 0.0), |(time, rate)| (time.duration(), rate));
        *self = match key {
            "failure_rate" => config.failure_rate(value.share()?),
            "window" if value.duration().is_ok() => {
                return Err(format!(
                    "this counts attempts; for a time, write `time_window = {value}`"
                ));
            }
            "window" => config.window(value.count()?),
            "time_window" => config.time_window(value.duration()?),
            "min_calls" => config.min_calls(value.count()?),
            "consecutive_failures" => config.consecutive_failures(value.count()?),
            "slower_than" => config.slow_calls(value.duration()?, rate),
            "rate" => config.slow_calls(slower_than, value.share()?),
            "open_for" => config.open_for(value.duration()?),
            "probes" => config.probes(value.count()?),
            _ => config.max_keys(value.count()?),
        };
        Ok(())
    }

    fn validate(&self, given: &[&str]) -> Check {
        let has = |key| given.contains(&key);
        require(!(has("window") && has("time_window")), "time_window", || {
            "a breaker has one window; keep this or `window`".to_owned()
        })?;
        require(!has("slow_calls") || has("slower_than") && has("rate"), "slow_calls", || {
            "it needs both parts, as in `slow_calls = { slower_than = \"2s\", rate = 0.5 }`"
                .to_owned()
        })?;
        self.check()
    }
}

impl Entry for BudgetConfig {
    const KIND: Kind = Kind::Budget;
    const KEYS: &'static [&'static str] = &["ratio", "per_second", "burst"];

    fn set(&mut self, key: &str, value: &Scalar) -> Parsed<()> {
        match key {
            "ratio" => self.ratio = value.earning()?,
            "per_second" => self.per_second = value.number()?,
            _ => self.burst = value.count()?,
        }
        Ok(())
    }

    fn validate(&self, _: &[&str]) -> Check {
        self.check()
    }
}

impl Entry for BulkheadConfig {
    const KIND: Kind = Kind::Bulkhead;
    const KEYS: &'static [&'static str] = &["max_concurrent", "max_waiting"];

    fn set(&mut self, key: &str, value: &Scalar) -> Parsed<()> {
        match key {
            "max_concurrent" => self.max_concurrent = value.count()?,
            _ => self.max_waiting = value.count()?,
        }
        Ok(())
    }

    fn validate(&self, _: &[&str]) -> Check {
        self.check()
    }
}

impl Entry for Policy {
    const KIND: Kind = Kind::Policy;
    const KEYS: &'static [&'static str] = &[
        "retries",
        "backoff",
        "base_delay",
        "max_delay",
        "timeout",
        "total_timeout",
        "max_retry_after",
        "breaker",
        "budget",
        "bulkhead",
    ];

    fn set(&mut self, key: &str, value: &Scalar) -> Parsed<()> {
        let (spec, span) = (&mut self.spec, || value.duration().map(Span::of).map(Some));
        match key {
            "retries" => spec.settings.retries = Some(value.retries()?),
            "backoff" => spec.settings.backoff = Some(value.backoff()?),
            "base_delay" => spec.settings.base_delay = span()?,
            "max_delay" => spec.settings.max_delay = span()?,
            "timeout" => spec.settings.timeout = span()?,
            "total_timeout" => spec.settings.total_timeout = span()?,
            "max_retry_after" => spec.settings.max_retry_after = span()?,
            "breaker" => spec.breaker = Some(BreakerChoice::Named(value.name()?)),
            "budget" => spec.budget = Some(value.budget()?),
            _ => spec.bulkhead = Some(value.name()?),
        }
        Ok(())
    }

    fn validate(&self, _: &[&str]) -> Check {
        self.check()
    }
}
