//! A breaker's settings, and their ranges.

use std::time::Duration;

#[cfg(feature = "serde")]
use super::file;
use super::rules::{Extent, Mode, Rules};
use crate::base::check::{Check, count, positive, require, share};
#[cfg(feature = "serde")]
use crate::base::scalar;
use crate::base::time::Nanos;
use crate::guard::entry::{EntryConfig, Kind};
use crate::guard::family::DEFAULT_MAX_KEYS;

/// The most attempts in a window, and the most probes. An attempt costs a byte.
const MAX_WINDOW: u32 = 100_000;
const MAX_KEYS: u32 = 10_000_000;

/// When a breaker opens, and how it closes again.
///
/// A dropped attempt is ignored, unless an annotated caller's timeout cut it off after it had used over half of
/// that limit. So a hung dependency opens its breaker even when the timeout is a layer up.
///
/// A classic breaker empties its window at every change of state, and becomes half-open when it is next used or
/// read. A probe makes way for another when it is ignored, dropped, or unanswered after `open_for`, but a late
/// answer still counts. A call nested in a probe of the same breaker is part of that probe.
///
/// A live change of kind keeps a breaker open or closed. Half-open becomes open, and limited becomes closed.
///
/// ```
/// use resilience_core::{BreakerConfig, Config};
/// use std::time::Duration;
///
/// let cautious = BreakerConfig::new().failure_rate(0.25).open_for(Duration::from_secs(30));
/// Config::new().breaker("search", cautious).install()?;
/// # Ok::<(), resilience_core::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
#[must_use]
pub struct BreakerConfig {
    /// Unless this says, the thresholds do.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::flag"))]
    pub(super) adaptive: Option<bool>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::share"))]
    pub(super) failure_rate: Option<f64>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "file::window"))]
    pub(super) window: Option<u32>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::positive_duration"))]
    pub(super) time_window: Option<Nanos>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::count"))]
    pub(super) min_calls: Option<u32>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::count"))]
    pub(super) consecutive_failures: Option<u32>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "file::slow_calls"))]
    pub(super) slow_calls: Option<(Nanos, f64)>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::positive_duration"))]
    pub(super) open_for: Option<Nanos>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::count"))]
    pub(super) probes: Option<u32>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::count"))]
    pub(super) max_keys: Option<u32>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::flag"))]
    pub(super) observe: Option<bool>,
    /// Only a file sets it. Code forces a breaker through its handle.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "file::force"))]
    pub(super) force: Option<Mode>,
}

impl BreakerConfig {
    /// The defaults: an [adaptive](Self::adaptive) breaker. Any threshold, such as
    /// [`failure_rate`](Self::failure_rate), makes it a classic one.
    pub const fn new() -> Self {
        Self {
            adaptive: None,
            failure_rate: None,
            window: None,
            time_window: None,
            min_calls: None,
            consecutive_failures: None,
            slow_calls: None,
            open_for: None,
            probes: None,
            max_keys: None,
            observe: None,
            force: None,
        }
    }

    /// Holds back only when that helps: it refuses nothing while the dependency is merely flaky,
    /// limits the attempts at once while it is overloaded, and opens while it is down.
    ///
    /// That is the default, unless a threshold is set. `false` gives the classic breaker, which by
    /// default opens for 5s when half of the last 100 attempts failed. Beside `true`, only
    /// `open_for`, `max_keys` and `observe` can be set.
    ///
    /// ```
    /// use resilience_core::{BreakerConfig, Config};
    ///
    /// Config::new().breaker("payments", BreakerConfig::new().adaptive(false)).install()?;
    /// # Ok::<(), resilience_core::ConfigError>(())
    /// ```
    pub const fn adaptive(mut self, adaptive: bool) -> Self {
        self.adaptive = Some(adaptive);
        self
    }

    /// Opens at this share of failures in the window: above 0, at most 1. Default 0.5.
    pub const fn failure_rate(mut self, share: f64) -> Self {
        self.failure_rate = Some(share);
        self
    }

    /// Takes rates over this many of the latest attempts, at most 100,000. Default 100.
    pub const fn window(mut self, attempts: u32) -> Self {
        (self.window, self.time_window) = (Some(attempts), None);
        self
    }

    /// Takes rates over this much of the latest time, in place of [`window`](Self::window).
    /// Outcomes expire in steps of a twentieth of it.
    pub const fn time_window(mut self, length: Duration) -> Self {
        (self.window, self.time_window) = (None, Some(Nanos::of(length)));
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
        self.slow_calls = Some((Nanos::of(slower_than), rate));
        self
    }

    /// Time from opening until a classic breaker admits probes, and after which a probe that hangs
    /// makes way for another. Default 5s.
    pub const fn open_for(mut self, time: Duration) -> Self {
        self.open_for = Some(Nanos::of(time));
        self
    }

    /// Attempts admitted while half-open, at most 100,000. All must succeed; one failure reopens. Default 3.
    pub const fn probes(mut self, attempts: u32) -> Self {
        self.probes = Some(attempts);
        self
    }

    /// Runs its rules and counts what it would have refused, but holds nothing back, unless it is forced open. Default false.
    pub const fn observe(mut self, only_observe: bool) -> Self {
        self.observe = Some(only_observe);
        self
    }

    /// Breakers kept for `per` values, at most 10,000,000; the least recently used goes first. Default 10,000.
    pub const fn max_keys(mut self, keys: u32) -> Self {
        self.max_keys = Some(keys);
        self
    }

    fn is_adaptive(&self) -> bool {
        self.adaptive.unwrap_or_else(|| self.first_threshold().is_none())
    }

    /// Of the keys that only a classic breaker has.
    fn first_threshold(&self) -> Option<&'static str> {
        let thresholds = [
            ("failure_rate", self.failure_rate.is_some()),
            ("window", self.window.is_some()),
            ("time_window", self.time_window.is_some()),
            ("min_calls", self.min_calls.is_some()),
            ("consecutive_failures", self.consecutive_failures.is_some()),
            ("slow_calls", self.slow_calls.is_some()),
            ("probes", self.probes.is_some()),
        ];
        thresholds.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
    }

    /// Puts one key, as [`check`](Self::check) names it, back to its default.
    pub(crate) fn unset(&mut self, key: &str) {
        // A threshold that is out of range has still chosen the classic kind.
        self.adaptive = Some(self.is_adaptive());
        match key {
            "failure_rate" => self.failure_rate = None,
            "window" | "time_window" => (self.window, self.time_window) = (None, None),
            "min_calls" => self.min_calls = None,
            "consecutive_failures" => self.consecutive_failures = None,
            "slow_calls" => self.slow_calls = None,
            "open_for" => self.open_for = None,
            "probes" => self.probes = None,
            "max_keys" => self.max_keys = None,
            _ => *self = Self::new(),
        }
    }

    pub(super) fn rules(&self) -> Rules {
        let attempts = Extent::Attempts(self.window.unwrap_or(100));
        let extent = self.time_window.map_or(attempts, Extent::Time);
        Rules {
            is_adaptive: self.is_adaptive(),
            failure_rate: self.failure_rate.unwrap_or(0.5),
            extent,
            min_calls: self.min_calls.unwrap_or(extent.most_calls().min(20)),
            consecutive_failures: self.consecutive_failures,
            slow_calls: self.slow_calls,
            open_for: self.open_for.unwrap_or(Nanos::from_millis(5_000)),
            probes: self.probes.unwrap_or(3),
            max_keys: self.max_keys.unwrap_or(DEFAULT_MAX_KEYS),
            force: self.force.unwrap_or(Mode::Automatic),
        }
    }
}

impl EntryConfig for BreakerConfig {
    const KIND: Kind = Kind::Breaker;

    fn over(&self, base: &Self) -> Self {
        // The two kinds of window count as one key.
        let windowed =
            if self.window.is_some() || self.time_window.is_some() { self } else { base };
        Self {
            adaptive: self.adaptive.or(base.adaptive),
            failure_rate: self.failure_rate.or(base.failure_rate),
            window: windowed.window,
            time_window: windowed.time_window,
            min_calls: self.min_calls.or(base.min_calls),
            consecutive_failures: self.consecutive_failures.or(base.consecutive_failures),
            slow_calls: self.slow_calls.or(base.slow_calls),
            open_for: self.open_for.or(base.open_for),
            probes: self.probes.or(base.probes),
            max_keys: self.max_keys.or(base.max_keys),
            observe: self.observe.or(base.observe),
            force: self.force.or(base.force),
        }
    }

    /// An inherited `min_calls` gives way to a smaller window, as the built-in one does.
    fn starting_from(&self, defaults: &Self) -> Self {
        let mut config = self.over(defaults);
        if self.first_threshold().is_some() {
            // If it is adaptive by its own word, the check refuses it.
            config.adaptive = self.adaptive;
        } else if config.adaptive == Some(true) {
            let Self { adaptive, open_for, max_keys, observe, force, .. } = config;
            config = Self { adaptive, open_for, max_keys, observe, force, ..Self::new() };
        }
        let most = config.rules().extent.most_calls();
        Self {
            min_calls: self.min_calls.or(config.min_calls.map(|calls| calls.min(most))),
            ..config
        }
    }

    fn check(&self) -> Check {
        require(self.window.is_none() || self.time_window.is_none(), "time_window", || {
            "a breaker has one window; keep this or `window`".to_owned()
        })?;
        if let Some(threshold) = self.first_threshold() {
            require(self.adaptive != Some(true), threshold, || {
                "an adaptive breaker has no such threshold; remove this, or `adaptive`".to_owned()
            })?;
        }
        let rules = self.rules();
        share("failure_rate", rules.failure_rate)?;
        match rules.extent {
            Extent::Attempts(attempts) => count("window", attempts, MAX_WINDOW)?,
            Extent::Time(length) => positive("time_window", length)?,
        }
        let (needed, window) = (rules.min_calls, rules.extent.most_calls());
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
        positive("open_for", rules.open_for)?;
        count("probes", rules.probes, MAX_WINDOW)?;
        count("max_keys", rules.max_keys, MAX_KEYS)
    }

    /// It may inherit a window of time, which holds any `min_calls`.
    #[cfg(feature = "serde")]
    fn check_without_defaults(&self) -> Check {
        if self.is_adaptive() {
            return self.check();
        }
        self.over(&Self::new().time_window(Duration::MAX)).check()
    }

    fn check_as_defaults(&self) -> Check {
        self.check()?;
        require(self.force.is_none(), "force", || {
            "this is for one breaker; move it to [breakers.NAME]".to_owned()
        })
    }

    fn keep_file_keys(&mut self, earlier: &Self) {
        self.force = self.force.or(earlier.force);
    }
}
