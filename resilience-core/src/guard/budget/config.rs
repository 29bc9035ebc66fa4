//! A budget's settings, and their ranges.

use crate::base::check::{Check, amount, count};
#[cfg(feature = "serde")]
use crate::base::scalar;
use crate::guard::entry::{EntryConfig, Kind};
use crate::guard::membership::{self, Membership};

/// The retries that a success earns at a server that says that it is overloaded.
const OVERLOAD_RATIO: f64 = 0.1;
const MAX_RATIO: f64 = 1_000.0;
const MAX_PER_SECOND: f64 = 1e9;

/// How many retries a dependency is allowed: a token bucket that starts full.
///
/// A retry costs one token. First attempts are never refused, and a retry after a conflict, a locked file or
/// a shortage on this machine is free.
///
/// A server may say that it is overloaded, with a shed refusal, a 429 or a 503 with a hint. Beyond `burst`, it
/// then gets one retry for ten successes, plus a tenth of `per_second`. Retries that first wait out a hint, or
/// the backoff for a quota, are exempt.
///
/// A retry that finds no token waits in line, for no longer than its remaining backoffs could have taken, or
/// than half of the time to a deadline. It then gives up with its own error. At most 100,000 wait. These give
/// up at once:
///
/// - A timeout in a function with no breaker, since such retries would keep a server's queue full.
/// - A retry at an overloaded server, once its smaller allowance is spent.
/// - A value that `retry_ok_if` turned down, or an error whose type is not known to be `Send`.
///
/// A budget that runs dry logs a warning, at most once a minute, with the name to configure.
///
/// ```
/// use resilience_core::{BudgetConfig, Config};
///
/// Config::new().budget("nightly-import", BudgetConfig::new().burst(5_000)).install()?;
/// # Ok::<(), resilience_core::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
#[must_use]
pub struct BudgetConfig {
    #[cfg_attr(feature = "serde", serde(deserialize_with = "super::file::ratio"))]
    pub(super) ratio: Option<f64>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::number"))]
    pub(super) per_second: Option<f64>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::count"))]
    pub(super) burst: Option<u32>,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "scalar::flag"))]
    pub(super) fleet: Option<bool>,
}

impl BudgetConfig {
    /// The defaults: one retry for each success, plus ten a second, with 100 in reserve.
    pub const fn new() -> Self {
        Self { ratio: None, per_second: None, burst: None, fleet: None }
    }

    /// Tokens that a successful call earns, from 0 to 1,000. Default 1.
    pub const fn ratio(mut self, tokens: f64) -> Self {
        self.ratio = Some(tokens);
        self
    }

    /// Tokens that a second earns, from 0 to 10⁹. Default 10.
    pub const fn per_second(mut self, tokens: f64) -> Self {
        self.per_second = Some(tokens);
        self
    }

    /// Tokens that the bucket holds, at least one. Default 100.
    pub const fn burst(mut self, tokens: u32) -> Self {
        self.burst = Some(tokens);
        self
    }

    /// Divides `per_second` and `burst` among the processes of the [fleet](crate::guide::fleet).
    /// Each keeps room for at least one token. Default false. It needs the feature `fleet`.
    pub const fn fleet(mut self, shared: bool) -> Self {
        self.fleet = Some(shared);
        self
    }

    pub(super) fn is_for_the_fleet(&self) -> bool {
        self.fleet == Some(true)
    }

    /// What one process gets, in a fleet of this size.
    pub(super) fn share_of(&self, size: u32) -> Income {
        let size = if self.is_for_the_fleet() { size } else { 1 };
        Income {
            ratio: self.ratio.unwrap_or(1.0),
            per_second: self.per_second.unwrap_or(10.0) / f64::from(size),
            burst: (self.burst.unwrap_or(100) / size).max(1),
        }
    }
}

impl EntryConfig for BudgetConfig {
    const KIND: Kind = Kind::Budget;

    fn over(&self, base: &Self) -> Self {
        Self {
            ratio: self.ratio.or(base.ratio),
            per_second: self.per_second.or(base.per_second),
            burst: self.burst.or(base.burst),
            fleet: self.fleet.or(base.fleet),
        }
    }

    fn check(&self) -> Check {
        membership::check(self.is_for_the_fleet())?;
        self.ratio.map_or(Ok(()), |ratio| amount("ratio", ratio, MAX_RATIO))?;
        self.per_second.map_or(Ok(()), |rate| amount("per_second", rate, MAX_PER_SECOND))?;
        self.burst.map_or(Ok(()), |burst| count("burst", burst, u32::MAX))
    }

    fn warning(&self, fleet: &Membership) -> Option<String> {
        let never_refills = (self.ratio == Some(0.0) && self.per_second == Some(0.0)).then(|| {
            "with `ratio` and `per_second` both zero it never refills; raise one of them".to_owned()
        });
        never_refills.or_else(|| membership::warning(self.is_for_the_fleet(), fleet))
    }
}

/// What a bucket earns and holds, by the names of [`BudgetConfig`]'s setters.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Income {
    pub(crate) ratio: f64,
    pub(crate) per_second: f64,
    pub(crate) burst: u32,
}

impl Income {
    /// What is allowed at a server that says that it is overloaded.
    pub(super) fn under_overload(self) -> Self {
        Self { ratio: OVERLOAD_RATIO, per_second: self.per_second * OVERLOAD_RATIO, ..self }
    }
}
