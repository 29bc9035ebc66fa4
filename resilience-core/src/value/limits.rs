//! Settings of the shared mechanisms, and the ranges they must keep to.

use std::time::Duration;

use super::time::Span;

/// The most attempts in a window, and the most probes. An attempt costs a byte.
const MAX_WINDOW: u32 = 100_000;
const MAX_KEYS: u32 = 10_000_000;
const MAX_RATIO: f64 = 1_000.0;
const MAX_PER_SECOND: f64 = 1e9;
/// Below what tokio's semaphore can count on a 32-bit target.
const MAX_CONCURRENT: u32 = 100_000_000;

/// A setting outside its range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Invalid {
    pub(crate) field: &'static str,
    pub(crate) problem: String,
}

pub(crate) type Check = Result<(), Invalid>;

pub(crate) fn require(holds: bool, field: &'static str, problem: impl FnOnce() -> String) -> Check {
    if holds {
        return Ok(());
    }
    let problem = problem();
    Err(Invalid { field, problem })
}

fn share(field: &'static str, value: f64) -> Check {
    require(value > 0.0 && value <= 1.0, field, || {
        format!("expected a share above 0 and at most 1, such as 0.5 for 50%, found {value}")
    })
}

fn count(field: &'static str, value: u32, most: u32) -> Check {
    require((1..=most).contains(&value), field, || {
        format!("expected a whole number from 1 to {most}, found {value}")
    })
}

fn amount(field: &'static str, value: f64, most: f64) -> Check {
    require((0.0..=most).contains(&value), field, || {
        format!("expected a number from 0 to {most}, found {value}")
    })
}

pub(crate) fn positive(field: &'static str, value: Span) -> Check {
    require(value > Span::ZERO, field, || {
        "expected a duration above zero, such as 500ms, found zero".to_owned()
    })
}

/// What a breaker's rates are taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Attempts(u32),
    Time(Span),
}

/// When a breaker opens, and how it closes again.
///
/// ```
/// use resilience_core::{BreakerConfig, Config};
/// use std::time::Duration;
///
/// let cautious = BreakerConfig::new().failure_rate(0.25).open_for(Duration::from_secs(30));
/// Config::new().breaker("search", cautious).install()?;
/// # Ok::<(), resilience_core::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct BreakerConfig {
    pub(crate) failure_rate: f64,
    pub(crate) extent: Extent,
    pub(crate) min_calls: Option<u32>,
    pub(crate) consecutive_failures: Option<u32>,
    pub(crate) slow_calls: Option<(Span, f64)>,
    pub(crate) open_for: Span,
    pub(crate) probes: u32,
    pub(crate) max_keys: u32,
}

impl BreakerConfig {
    /// The defaults: open for 5s when half of the last 100 attempts failed.
    pub const fn new() -> Self {
        Self {
            failure_rate: 0.5,
            extent: Extent::Attempts(100),
            min_calls: None,
            consecutive_failures: None,
            slow_calls: None,
            open_for: Span::from_millis(5_000),
            probes: 3,
            max_keys: 10_000,
        }
    }

    /// Opens at this share of failures in the window: above 0, at most 1. Default 0.5.
    pub const fn failure_rate(mut self, share: f64) -> Self {
        self.failure_rate = share;
        self
    }

    /// Takes rates over this many of the latest attempts, at most 100,000. Default 100.
    pub const fn window(mut self, attempts: u32) -> Self {
        self.extent = Extent::Attempts(attempts);
        self
    }

    /// Takes rates over this much of the latest time, in place of [`window`](Self::window).
    /// Outcomes expire in steps of a twentieth of it.
    pub const fn time_window(mut self, length: Duration) -> Self {
        self.extent = Extent::Time(Span::of(length));
        self
    }

    /// Attempts needed before a rate counts. Default 20, or the window if that is smaller.
    pub const fn min_calls(mut self, attempts: u32) -> Self {
        self.min_calls = Some(attempts);
        self
    }

    /// Also opens after this many failures in a row. Off by default.
    pub const fn consecutive_failures(mut self, failures: u32) -> Self {
        self.consecutive_failures = Some(failures);
        self
    }

    /// Also opens when the share `rate` of the window took longer than `slower_than`. A probe that
    /// slow counts as failed. Off by default.
    pub const fn slow_calls(mut self, slower_than: Duration, rate: f64) -> Self {
        self.slow_calls = Some((Span::of(slower_than), rate));
        self
    }

    /// Time from opening until probes are admitted. Default 5s.
    pub const fn open_for(mut self, time: Duration) -> Self {
        self.open_for = Span::of(time);
        self
    }

    /// Attempts admitted while half-open. All must succeed; one failure reopens. Default 3.
    pub const fn probes(mut self, attempts: u32) -> Self {
        self.probes = attempts;
        self
    }

    /// Breakers kept for `per` values; the least recently used goes first. Default 10,000.
    pub const fn max_keys(mut self, keys: u32) -> Self {
        self.max_keys = keys;
        self
    }

    pub(crate) fn calls_needed(&self) -> u32 {
        self.min_calls.unwrap_or(self.most_calls().min(20))
    }

    fn most_calls(&self) -> u32 {
        match self.extent {
            Extent::Attempts(attempts) => attempts,
            Extent::Time(_) => u32::MAX,
        }
    }

    pub(crate) fn check(&self) -> Check {
        share("failure_rate", self.failure_rate)?;
        match self.extent {
            Extent::Attempts(attempts) => count("window", attempts, MAX_WINDOW)?,
            Extent::Time(length) => positive("time_window", length)?,
        }
        let (needed, window) = (self.calls_needed(), self.most_calls());
        require(needed <= window, "min_calls", || {
            format!(
                "{needed} can never be reached in a window of {window}; lower it, or raise `window`"
            )
        })?;
        count("min_calls", needed, window)?;
        if let Some(failures) = self.consecutive_failures {
            count("consecutive_failures", failures, u32::MAX)?;
        }
        if let Some((slower_than, rate)) = self.slow_calls {
            positive("slow_calls", slower_than)?;
            share("slow_calls", rate)?;
        }
        positive("open_for", self.open_for)?;
        count("probes", self.probes, MAX_WINDOW)?;
        count("max_keys", self.max_keys, MAX_KEYS)
    }

    /// Puts one field, as [`check`](Self::check) names it, back to its default.
    pub(crate) fn restore(&mut self, field: &str) {
        let default = Self::new();
        match field {
            "failure_rate" => self.failure_rate = default.failure_rate,
            "window" | "time_window" => self.extent = default.extent,
            "min_calls" => self.min_calls = default.min_calls,
            "consecutive_failures" => self.consecutive_failures = default.consecutive_failures,
            "slow_calls" => self.slow_calls = default.slow_calls,
            "open_for" => self.open_for = default.open_for,
            "probes" => self.probes = default.probes,
            "max_keys" => self.max_keys = default.max_keys,
            _ => *self = default,
        }
    }
}

/// How many retries a dependency is allowed: a token bucket that starts full.
///
/// A retry costs one token. First attempts are never refused.
///
/// ```
/// use resilience_core::{BudgetConfig, Config};
///
/// Config::new().budget("nightly-import", BudgetConfig::new().burst(5_000)).install()?;
/// # Ok::<(), resilience_core::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct BudgetConfig {
    pub(crate) ratio: f64,
    pub(crate) per_second: f64,
    pub(crate) burst: u32,
}

impl BudgetConfig {
    /// The defaults: one retry for five successes, plus ten a second, with 100 in reserve.
    pub const fn new() -> Self {
        Self { ratio: 0.2, per_second: 10.0, burst: 100 }
    }

    /// Tokens that a successful call earns. Default 0.2.
    pub const fn ratio(mut self, tokens: f64) -> Self {
        self.ratio = tokens;
        self
    }

    /// Tokens that a second earns. Default 10.
    pub const fn per_second(mut self, tokens: f64) -> Self {
        self.per_second = tokens;
        self
    }

    /// Tokens that the bucket holds, at least one. Default 100.
    pub const fn burst(mut self, tokens: u32) -> Self {
        self.burst = tokens;
        self
    }

    pub(crate) fn check(&self) -> Check {
        amount("ratio", self.ratio, MAX_RATIO)?;
        amount("per_second", self.per_second, MAX_PER_SECOND)?;
        count("burst", self.burst, u32::MAX)
    }
}

/// A limit on attempts that run at the same time.
///
/// ```
/// use resilience_core::{BulkheadConfig, Config};
///
/// let reports = BulkheadConfig::new().max_concurrent(4).max_waiting(50);
/// Config::new().bulkhead("reports", reports).install()?;
/// # Ok::<(), resilience_core::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct BulkheadConfig {
    pub(crate) max_concurrent: u32,
    pub(crate) max_waiting: u32,
}

impl BulkheadConfig {
    /// The defaults: 100 at once, and no queue.
    pub const fn new() -> Self {
        Self { max_concurrent: 100, max_waiting: 0 }
    }

    /// Attempts that may run at once. Default 100.
    pub const fn max_concurrent(mut self, attempts: u32) -> Self {
        self.max_concurrent = attempts;
        self
    }

    /// Attempts that may queue for a slot; the next is refused. Default 0.
    pub const fn max_waiting(mut self, attempts: u32) -> Self {
        self.max_waiting = attempts;
        self
    }

    pub(crate) fn check(&self) -> Check {
        count("max_concurrent", self.max_concurrent, MAX_CONCURRENT)
    }
}

impl Default for BreakerConfig {
    fn default() -> Self {
        Self::new()
    }
}

impl Default for BudgetConfig {
    fn default() -> Self {
        Self::new()
    }
}

impl Default for BulkheadConfig {
    fn default() -> Self {
        Self::new()
    }
}
