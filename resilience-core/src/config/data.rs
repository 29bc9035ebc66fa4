//! A config, and its setters.

use super::section::Section;
use crate::guard::breaker::BreakerConfig;
use crate::guard::budget::BudgetConfig;
use crate::guard::bulkhead::BulkheadConfig;
use crate::guard::rate_limit::RateLimitConfig;
use crate::options::written::{Options, Overrides};
use crate::policy::Policy;

/// Settings by name. Optional: a name that is never configured gets the defaults.
///
/// ```
/// use resilience_core::{BreakerConfig, BudgetConfig, Config};
/// use std::time::Duration;
///
/// Config::new()
///     .default_breaker(BreakerConfig::new().open_for(Duration::from_secs(10)))
///     .budget("payments", BudgetConfig::new().ratio(0.1))
///     .install()?;
/// # Ok::<(), resilience_core::ConfigError>(())
/// ```
///
/// The defaults of a kind reach the names made before the install and after it. An entry inherits each
/// setting that it leaves out. Setting the defaults again replaces them. `window` and `time_window` count as one
/// setting, and an inherited `min_calls` shrinks to fit a smaller window. A function's own budget inherits; what
/// `Breaker::new` and `Policy::new` make does not.
///
/// # Environment variables
///
/// A variable arrives in lower case, with only `_` between words, and nothing else shows that it is one. So outside
/// `from_toml` and `from_file`, that spelling is taken for a variable, and wins:
///
/// | The YAML or the code has | The variable has | Result |
/// | --- | --- | --- |
/// | The setting `openFor` or `open-for` | `OPEN_FOR` | The variable wins. |
/// | The name `stockService` or `stock-service` | `STOCKSERVICE` or `STOCK_SERVICE` | It overrides that entry, setting by setting. Give both parts of `slow_calls`. |
/// | The name `shard-1-11` | `SHARD_1_11` | It overrides that entry. `SHARD_11_1` does not. |
/// | The setting `window` | `TIME_WINDOW` | It is refused, as is the reverse, since a variable cannot remove a setting. |
/// | Two names that differ only in case or separators | `STOCK_SERVICE` | It overrides neither, and the install warns. |
/// | `stockService`, and an attribute or a policy uses `stockservice` | `STOCKSERVICE` | It is for `stockservice`. |
///
/// An override also stays an entry under its own name. So a listed `eu_west` overrides `eu-west`, unless it is known
/// to be used. `install_exact` knows the names in attributes and in the config's own policies; `install` also knows
/// those that code has asked for so far.
#[derive(Clone, Debug, Default)]
#[must_use = "a config does nothing until it is installed"]
pub struct Config {
    pub(super) breakers: Section<BreakerConfig>,
    pub(super) budgets: Section<BudgetConfig>,
    pub(super) bulkheads: Section<BulkheadConfig>,
    pub(super) rate_limits: Section<RateLimitConfig>,
    pub(super) policies: Section<Options>,
    pub(super) functions: Section<Overrides>,
    pub(super) track_latency: Option<bool>,
    pub(super) origin: TomlOrigin,
}

/// What is known of the text that a config was read from.
#[derive(Clone, Debug, Default)]
pub(super) struct TomlOrigin {
    pub(super) file: Option<String>,
    /// It had not even a heading, as a file has that is still being written.
    pub(super) is_blank: bool,
}

impl Config {
    /// A config that lists nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Configures the breaker of `breaker = "name"`.
    pub fn breaker(mut self, name: impl AsRef<str>, config: BreakerConfig) -> Self {
        self.breakers.push(name.as_ref(), config);
        self
    }

    /// Sets what every named breaker starts from, as `[defaults.breaker]` does in a file.
    pub fn default_breaker(mut self, config: BreakerConfig) -> Self {
        self.breakers.defaults = Some(config);
        self
    }

    /// Configures the budget of `budget = "name"`. A named breaker's budget goes by the breaker's name,
    /// and a function's own budget by the function's.
    pub fn budget(mut self, name: impl AsRef<str>, config: BudgetConfig) -> Self {
        self.budgets.push(name.as_ref(), config);
        self
    }

    /// Sets what every named budget starts from, as `[defaults.budget]` does in a file.
    pub fn default_budget(mut self, config: BudgetConfig) -> Self {
        self.budgets.defaults = Some(config);
        self
    }

    /// Configures the bulkhead of `bulkhead = "name"`.
    pub fn bulkhead(mut self, name: impl AsRef<str>, config: BulkheadConfig) -> Self {
        self.bulkheads.push(name.as_ref(), config);
        self
    }

    /// Sets what every named bulkhead starts from, as `[defaults.bulkhead]` does in a file.
    pub fn default_bulkhead(mut self, config: BulkheadConfig) -> Self {
        self.bulkheads.defaults = Some(config);
        self
    }

    /// Configures the rate limit of `rate_limit = "name"`.
    pub fn rate_limit(mut self, name: impl AsRef<str>, config: RateLimitConfig) -> Self {
        self.rate_limits.push(name.as_ref(), config);
        self
    }

    /// Sets what every named rate limit starts from, as `[defaults.rate_limit]` does in a file.
    pub fn default_rate_limit(mut self, config: RateLimitConfig) -> Self {
        self.rate_limits.defaults = Some(config);
        self
    }

    /// Configures the policy of `policy = "name"` and [`Policy::named`].
    pub fn policy(mut self, name: impl AsRef<str>, policy: Policy) -> Self {
        self.policies.push(name.as_ref(), policy.options);
        self
    }

    /// Overrides the options of the function with this name, which is its `name` option or else its path.
    /// It needs no `policy` in its attribute, and this goes over any that it has.
    pub fn function(mut self, name: impl AsRef<str>, options: Policy) -> Self {
        self.functions.push(name.as_ref(), Overrides(options.options));
        self
    }

    /// Times every function's attempts, for the percentiles and the timeout advice in a
    /// [`snapshot`](crate::snapshot()). It needs the feature `latency`, and is off by default.
    ///
    /// It costs an attempt up to two clock reads and a lock, and a function 32 KiB.
    pub fn track_latency(mut self, enabled: bool) -> Self {
        self.track_latency = Some(enabled);
        self
    }
}
