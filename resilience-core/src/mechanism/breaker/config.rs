//! A breaker's settings, and their ranges.

use std::time::Duration;

use super::machine::Mode;
use crate::base::check::{Check, count, positive, require, share};
use crate::base::given::{Given, Inherits, Partial, keys};
use crate::base::per_key::DEFAULT_MAX_KEYS;
use crate::base::time::Nanos;

/// The most attempts in a window, and the most probes. An attempt costs a byte.
const MAX_WINDOW: u32 = 100_000;
const MAX_KEYS: u32 = 10_000_000;

/// What a breaker's rates are taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Attempts(u32),
    Time(Nanos),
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
#[derive(Clone, Debug)]
#[must_use]
pub struct BreakerConfig {
    pub(crate) failure_rate: f64,
    pub(crate) extent: Extent,
    pub(crate) min_calls: Option<u32>,
    pub(crate) consecutive_failures: Option<u32>,
    pub(crate) slow_calls: Option<(Nanos, f64)>,
    pub(crate) open_for: Nanos,
    pub(crate) probes: u32,
    pub(crate) max_keys: u32,
    /// Only a file sets it. Code forces a breaker through its handle.
    pub(crate) force: Mode,
    /// Unless this says, the thresholds do.
    pub(crate) adaptive: Option<bool>,
    pub(crate) given: Given,
}

keys!(BreakerConfig {
    FailureRate: failure_rate,
    Window: extent,
    MinCalls: min_calls,
    ConsecutiveFailures: consecutive_failures,
    SlowCalls: slow_calls,
    OpenFor: open_for,
    Probes: probes,
    MaxKeys: max_keys,
    Force: force,
    Adaptive: adaptive
});

/// The keys that only a classic breaker has, by the names that errors give them.
const THRESHOLDS: [(Key, &str); 6] = [
    (Key::FailureRate, "failure_rate"),
    (Key::Window, "window"),
    (Key::MinCalls, "min_calls"),
    (Key::ConsecutiveFailures, "consecutive_failures"),
    (Key::SlowCalls, "slow_calls"),
    (Key::Probes, "probes"),
];

impl BreakerConfig {
    /// The defaults: an [adaptive](Self::adaptive) breaker. Any threshold, such as
    /// [`failure_rate`](Self::failure_rate), makes it a classic one.
    pub const fn new() -> Self {
        Self {
            failure_rate: 0.5,
            extent: Extent::Attempts(100),
            min_calls: None,
            consecutive_failures: None,
            slow_calls: None,
            open_for: Nanos::from_millis(5_000),
            probes: 3,
            max_keys: DEFAULT_MAX_KEYS,
            force: Mode::Automatic,
            adaptive: None,
            given: Given::NONE,
        }
    }

    /// Holds back only when that helps: it refuses nothing while the dependency is merely flaky,
    /// limits the attempts at once while it is overloaded, and opens while it is down.
    ///
    /// That is the default, unless a threshold is set. `false` gives the classic breaker, which by
    /// default opens for 5s when half of the last 100 attempts failed. Beside `true`, only
    /// [`open_for`](Self::open_for) and [`max_keys`](Self::max_keys) can be set.
    ///
    /// ```
    /// use resilience_core::{BreakerConfig, Config};
    ///
    /// Config::new().breaker("payments", BreakerConfig::new().adaptive(false)).install()?;
    /// # Ok::<(), resilience_core::ConfigError>(())
    /// ```
    pub const fn adaptive(mut self, adaptive: bool) -> Self {
        self.adaptive = Some(adaptive);
        self.setting(Key::Adaptive)
    }

    /// Opens at this share of failures in the window: above 0, at most 1. Default 0.5.
    pub const fn failure_rate(mut self, share: f64) -> Self {
        self.failure_rate = share;
        self.setting(Key::FailureRate)
    }

    /// Takes rates over this many of the latest attempts, at most 100,000. Default 100.
    pub const fn window(mut self, attempts: u32) -> Self {
        self.extent = Extent::Attempts(attempts);
        self.setting(Key::Window)
    }

    /// Takes rates over this much of the latest time, in place of [`window`](Self::window).
    /// Outcomes expire in steps of a twentieth of it.
    pub const fn time_window(mut self, length: Duration) -> Self {
        self.extent = Extent::Time(Nanos::of(length));
        self.setting(Key::Window)
    }

    /// Attempts needed before a rate counts. Default 20, or the window if that is smaller.
    pub const fn min_calls(mut self, attempts: u32) -> Self {
        self.min_calls = Some(attempts);
        self.setting(Key::MinCalls)
    }

    /// Also opens after this many failures in a row. Off by default.
    pub const fn consecutive_failures(mut self, failures: u32) -> Self {
        self.consecutive_failures = Some(failures);
        self.setting(Key::ConsecutiveFailures)
    }

    /// Also opens when the share `rate` of the window took longer than `slower_than`. A probe that
    /// slow counts as failed. Off by default.
    pub const fn slow_calls(mut self, slower_than: Duration, rate: f64) -> Self {
        self.slow_calls = Some((Nanos::of(slower_than), rate));
        self.setting(Key::SlowCalls)
    }

    /// Time from opening until a classic breaker admits probes, and after which a probe that hangs
    /// makes way for another. Default 5s.
    pub const fn open_for(mut self, time: Duration) -> Self {
        self.open_for = Nanos::of(time);
        self.setting(Key::OpenFor)
    }

    /// Attempts admitted while half-open. All must succeed; one failure reopens. Default 3.
    pub const fn probes(mut self, attempts: u32) -> Self {
        self.probes = attempts;
        self.setting(Key::Probes)
    }

    /// Breakers kept for `per` values; the least recently used goes first. Default 10,000.
    pub const fn max_keys(mut self, keys: u32) -> Self {
        self.max_keys = keys;
        self.setting(Key::MaxKeys)
    }

    pub(crate) fn is_adaptive(&self) -> bool {
        self.adaptive.unwrap_or_else(|| self.first_threshold().is_none())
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

    fn first_threshold(&self) -> Option<&'static str> {
        let (key, name) = THRESHOLDS.into_iter().find(|(key, _)| self.sets(*key))?;
        Some(if key == Key::Window && matches!(self.extent, Extent::Time(_)) {
            "time_window"
        } else {
            name
        })
    }

    pub(crate) fn check(&self) -> Check {
        if let Some(threshold) = self.first_threshold() {
            require(self.adaptive != Some(true), threshold, || {
                "an adaptive breaker has no such threshold; remove this, or `adaptive`".to_owned()
            })?;
        }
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
        let name = if field == "time_window" { "window" } else { field };
        if let Some((key, _)) = THRESHOLDS.into_iter().find(|(_, known)| *known == name) {
            self.given.0 &= !(1 << key as u32);
        }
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

impl Inherits for BreakerConfig {
    /// An inherited `min_calls` gives way to a smaller window, as the built-in one does.
    fn starting_from(&self, defaults: &Self) -> Self {
        let mut config = self.over(defaults);
        if self.first_threshold().is_some() {
            // If it is adaptive by its own word, the check refuses it.
            config.adaptive = self.adaptive;
        } else {
            while let Some(inherited) =
                config.first_threshold().filter(|_| config.adaptive == Some(true))
            {
                config.restore(inherited);
            }
        }
        if !self.sets(Key::MinCalls) {
            config.min_calls = config.min_calls.map(|calls| calls.min(config.most_calls()));
        }
        config
    }

    fn check_as_defaults(&self) -> Check {
        require(!self.sets(Key::Force), "force", || {
            "this is for one breaker; move it to [breakers.NAME]".to_owned()
        })
    }
}

/// A threshold picks the classic kind even at its default value, so the kind is compared too.
impl PartialEq for BreakerConfig {
    fn eq(&self, other: &Self) -> bool {
        let settings = |it: &Self| {
            let thresholds =
                (it.failure_rate, it.extent, it.min_calls, it.consecutive_failures, it.slow_calls);
            (it.is_adaptive(), thresholds, it.open_for, it.probes, it.max_keys, it.force)
        };
        settings(self) == settings(other)
    }
}

impl Default for BreakerConfig {
    fn default() -> Self {
        Self::new()
    }
}
