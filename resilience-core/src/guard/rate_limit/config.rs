//! A rate limit's settings, and their ranges.

use std::time::Duration;

use crate::base::check::{Check, count, require};
#[cfg(feature = "serde")]
use crate::base::scalar;
use crate::base::time::Nanos;
use crate::guard::entry::{EntryConfig, Kind};
use crate::guard::family::DEFAULT_MAX_KEYS;
use crate::guard::membership::{self, Membership};

const MAX_BURST: u32 = 1_000_000_000;
const MAX_KEYS: u32 = 10_000_000;
/// A whole burst must be earned back within this, so that no sum of times can overflow.
const LONGEST_REFILL: Nanos = Nanos::from_millis(100 * 365 * 86_400_000);

/// A limit on how often attempts start. See [Rate limits](crate::guide::rate_limits).
///
/// ```
/// use resilience_core::{Config, RateLimitConfig};
/// use std::time::Duration;
///
/// let search = RateLimitConfig::new().rate(50, Duration::from_secs(1)).burst(5);
/// Config::new().rate_limit("search", search).install()?;
/// # Ok::<(), resilience_core::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
#[must_use]
pub struct RateLimitConfig {
    #[cfg_attr(feature = "serde", serde(deserialize_with = "super::file::rate"))]
    pub(super) rate: Option<(u32, Nanos)>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::count"))]
    pub(super) burst: Option<u32>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::duration"))]
    pub(super) max_wait: Option<Nanos>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::count"))]
    pub(super) max_keys: Option<u32>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::flag"))]
    pub(super) fleet: Option<bool>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::flag"))]
    pub(super) observe: Option<bool>,
}

impl RateLimitConfig {
    /// The defaults. With no rate, it only pauses when a server refuses an attempt for quota.
    pub const fn new() -> Self {
        Self { rate: None, burst: None, max_wait: None, max_keys: None, fleet: None, observe: None }
    }

    /// Lets this many attempts start in each `period`, evenly spaced.
    pub const fn rate(mut self, attempts: u32, period: Duration) -> Self {
        self.rate = Some((attempts, Nanos::of(period)));
        self
    }

    /// Attempts that may start at once after a quiet time. Default 1.
    pub const fn burst(mut self, attempts: u32) -> Self {
        self.burst = Some(attempts);
        self
    }

    /// An attempt that would wait longer than this is refused. Default 30s; zero never waits.
    pub const fn max_wait(mut self, wait: Duration) -> Self {
        self.max_wait = Some(Nanos::of(wait));
        self
    }

    /// The `per` values to remember. The least recently used is forgotten first. Default 10,000.
    pub const fn max_keys(mut self, keys: u32) -> Self {
        self.max_keys = Some(keys);
        self
    }

    /// Makes the rate, the burst and the pauses hold for the whole [fleet](crate::guide::fleet).
    /// Default false. It needs the feature `fleet`.
    pub const fn fleet(mut self, shared: bool) -> Self {
        self.fleet = Some(shared);
        self
    }

    /// Runs its rules and counts what it would have refused, but holds nothing back. Default false.
    pub const fn observe(mut self, only_observe: bool) -> Self {
        self.observe = Some(only_observe);
        self
    }

    pub(super) fn quota(&self) -> Quota {
        Quota {
            rate: self.rate,
            burst: self.burst.unwrap_or(1),
            max_wait: self.max_wait.unwrap_or(Nanos::from_millis(30_000)),
            max_keys: self.max_keys.unwrap_or(DEFAULT_MAX_KEYS),
            fleet: self.fleet == Some(true),
        }
    }
}

impl EntryConfig for RateLimitConfig {
    const KIND: Kind = Kind::RateLimit;

    fn over(&self, base: &Self) -> Self {
        Self {
            rate: self.rate.or(base.rate),
            burst: self.burst.or(base.burst),
            max_wait: self.max_wait.or(base.max_wait),
            max_keys: self.max_keys.or(base.max_keys),
            fleet: self.fleet.or(base.fleet),
            observe: self.observe.or(base.observe),
        }
    }

    fn check(&self) -> Check {
        let quota = self.quota();
        if let Some((attempts, period)) = self.rate {
            require(attempts > 0 && period > Nanos::ZERO, "rate", || {
                format!(
                    "expected at least one attempt in a period above zero, such as \"50/s\", found {attempts} in {period:?}"
                )
            })?;
        }
        count("burst", quota.burst, MAX_BURST)?;
        require(quota.interval().times(quota.burst.into()) <= LONGEST_REFILL, "rate", || {
            "it would take over 100 years to earn one `burst`; raise the rate, or lower `burst`"
                .to_owned()
        })?;
        membership::check(quota.fleet)?;
        count("max_keys", quota.max_keys, MAX_KEYS)
    }

    fn warning(&self, fleet: &Membership) -> Option<String> {
        membership::warning(self.quota().fleet, fleet)
    }
}

/// A [`RateLimitConfig`] with its defaults filled in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Quota {
    pub(super) rate: Option<(u32, Nanos)>,
    pub(super) burst: u32,
    pub(super) max_wait: Nanos,
    pub(super) max_keys: u32,
    pub(super) fleet: bool,
}

impl Quota {
    /// What each of this many processes may take by itself.
    pub(super) fn share_of(&self, size: u32) -> Self {
        let rate = self.rate.map(|(attempts, period)| match size {
            1 => (attempts, period),
            _ => (1, self.interval().times(size.into()).min(LONGEST_REFILL)),
        });
        Self { rate, burst: (self.burst / size).max(1), ..*self }
    }

    /// How far payments may run ahead of the time: an interval for each of a burst but the first.
    pub(super) fn lead(&self) -> Nanos {
        self.interval().times(self.burst.saturating_sub(1).into())
    }

    /// The time that one attempt uses up, rounded so as never to pass the rate. Zero with no rate.
    pub(super) fn interval(&self) -> Nanos {
        self.rate.map_or(Nanos::ZERO, |(attempts, period)| {
            Nanos::new(period.nanos().div_ceil(attempts.max(1).into()))
        })
    }
}
