//! A budget's settings, and their ranges.

use crate::base::check::{Check, amount, count};
use crate::base::given::{Given, Inherits, keys};
use crate::mechanism::membership;

/// The retries that a success earns at a server that says that it is overloaded.
const OVERLOAD_RATIO: f64 = 0.1;
const MAX_RATIO: f64 = 1_000.0;
const MAX_PER_SECOND: f64 = 1e9;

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
    pub(crate) fleet: bool,
    pub(crate) given: Given,
}

keys!(BudgetConfig { Ratio: ratio, PerSecond: per_second, Burst: burst, Fleet: fleet });

impl BudgetConfig {
    /// The defaults: one retry for each success, plus ten a second, with 100 in reserve.
    pub const fn new() -> Self {
        Self { ratio: 1.0, per_second: 10.0, burst: 100, fleet: false, given: Given::NONE }
    }

    /// Tokens that a successful call earns. Default 1.
    pub const fn ratio(mut self, tokens: f64) -> Self {
        self.ratio = tokens;
        self.setting(Key::Ratio)
    }

    /// Tokens that a second earns. Default 10.
    pub const fn per_second(mut self, tokens: f64) -> Self {
        self.per_second = tokens;
        self.setting(Key::PerSecond)
    }

    /// Tokens that the bucket holds, at least one. Default 100.
    pub const fn burst(mut self, tokens: u32) -> Self {
        self.burst = tokens;
        self.setting(Key::Burst)
    }

    /// Divides `per_second` and `burst` among the processes of the [fleet](crate::guide::fleet).
    /// Each keeps room for at least one token. Default false. It needs the feature `fleet`.
    pub const fn fleet(mut self, shared: bool) -> Self {
        self.fleet = shared;
        self.setting(Key::Fleet)
    }

    /// What one process gets, in a fleet of this size.
    pub(super) fn share_of(&self, size: u32) -> Self {
        let size = if self.fleet { size } else { 1 };
        let (per_second, burst) = (self.per_second / f64::from(size), (self.burst / size).max(1));
        Self { per_second, burst, ..self.clone() }
    }

    /// What is allowed at a server that says that it is overloaded.
    pub(super) fn under_overload(&self) -> Self {
        Self { ratio: OVERLOAD_RATIO, per_second: self.per_second * OVERLOAD_RATIO, ..self.clone() }
    }

    pub(crate) fn check(&self) -> Check {
        membership::check(self.fleet)?;
        amount("ratio", self.ratio, MAX_RATIO)?;
        amount("per_second", self.per_second, MAX_PER_SECOND)?;
        count("burst", self.burst, u32::MAX)
    }
}

impl Inherits for BudgetConfig {}

impl Default for BudgetConfig {
    fn default() -> Self {
        Self::new()
    }
}
