//! The whole snapshot, and its records of functions.

use std::collections::BTreeMap;
use std::time::Duration;

use super::fleet::FleetSnapshot;
use super::settings::SettingsSnapshot;
use crate::base::record::record;
use crate::guard::breaker::BreakerSnapshot;
use crate::guard::budget::BudgetSnapshot;
use crate::guard::bulkhead::BulkheadSnapshot;
use crate::guard::rate_limit::RateLimitSnapshot;
use crate::report::event::GiveUpReason;

impl Snapshot {
    /// The function of this name.
    pub fn function(&self, name: &str) -> Option<&FunctionSnapshot> {
        self.functions.iter().find(|one| one.name == name)
    }

    /// The first breaker of this name.
    pub fn breaker(&self, name: &str) -> Option<&BreakerSnapshot> {
        self.breakers.iter().find(|one| one.name == name)
    }

    /// The first budget of this name.
    pub fn budget(&self, name: &str) -> Option<&BudgetSnapshot> {
        self.budgets.iter().find(|one| one.name == name)
    }

    /// The bulkhead of this name.
    pub fn bulkhead(&self, name: &str) -> Option<&BulkheadSnapshot> {
        self.bulkheads.iter().find(|one| one.name == name)
    }

    /// The rate limit of this name.
    pub fn rate_limit(&self, name: &str) -> Option<&RateLimitSnapshot> {
        self.rate_limits.iter().find(|one| one.name == name)
    }
}

record! {
    /// Everything, sorted by name. Its `Display` is a set of tables.
    pub struct Snapshot {
        /// What the calls so far suggest is wrong, each with its fix. The most pressing is first.
        pub advice: Vec<String>,
        /// Annotated functions, whether they have run or not, and policies that have run.
        pub functions: Vec<FunctionSnapshot>,
        /// Named breakers, and live ones from `Breaker::new`, which may share a name.
        pub breakers: Vec<BreakerSnapshot>,
        /// Named budgets, and those of live breakers and policies.
        pub budgets: Vec<BudgetSnapshot>,
        /// Named bulkheads.
        pub bulkheads: Vec<BulkheadSnapshot>,
        /// Named rate limits.
        pub rate_limits: Vec<RateLimitSnapshot>,
        /// `None` unless this process has joined a [fleet](crate::guide::fleet).
        pub fleet: Option<FleetSnapshot>,
    }

    /// The calls under one name. Those in flight are the `calls` that have not yet ended in
    /// `successes`, `give_ups` or `cancelled`.
    pub struct FunctionSnapshot {
        /// The `name` option, the function's path, or the policy's name.
        pub name: String,
        /// `None` for the runs of unnamed policies. If functions share a name, those of one of them.
        pub settings: Option<SettingsSnapshot>,
        /// Calls started.
        pub calls: u64,
        /// Attempts admitted: first ones, retries and hedges.
        pub attempts: u64,
        /// Attempts after a failed one.
        pub retries: u64,
        /// Attempts beside a slow one.
        pub hedges: u64,
        /// `retries` as a share of `attempts`.
        pub retry_share: f64,
        /// Calls that succeeded.
        pub successes: u64,
        /// Calls that succeeded on a retry.
        pub saved_by_retry: u64,
        /// Times that `timeout` or `total_timeout` passed.
        pub timeouts: u64,
        /// Calls that gave up, rescued by a fallback or not. A reason that never applied is absent.
        pub give_ups: BTreeMap<GiveUpReason, u64>,
        /// Calls that were dropped, or panicked.
        pub cancelled: u64,
        /// Errors in a box or `anyhow` whose type the library does not know, and so did not retry.
        pub unrecognised_errors: u64,
        /// Timeouts and other transient failures that were not retried, because the attempt may have
        /// written. Those of a function with `idempotent = false` are left out.
        pub withheld_retries: u64,
        /// Attempts that failed, by their error's label, such as `http_401`. Past 64 labels, the rest are `other`.
        pub failures: BTreeMap<String, u64>,
        /// For each reason, the latest call that made an attempt and gave up.
        pub latest_give_ups: Vec<GiveUpSnapshot>,
        /// Up to 16 of the functions whose bodies have called it.
        pub callers: Vec<String>,
        /// `None` unless [`track_latency`](crate::Config::track_latency) is on.
        pub latency: Option<LatencySnapshot>,
    }

    /// One call that gave up.
    pub struct GiveUpSnapshot {
        /// Why no further attempt was made.
        pub reason: GiveUpReason,
        /// Its last error's label.
        pub label: &'static str,
        /// The attempts that it made.
        pub attempts: u32,
        /// Whether it left a write [in doubt](crate::Report::in_doubt).
        pub in_doubt: bool,
        /// How long ago that was, in whole seconds.
        #[cfg_attr(feature = "serde", serde(rename = "ago_seconds", serialize_with = "crate::base::record::seconds"))]
        pub ago: Duration,
    }

    /// How long a function's latest 10,000 to 20,000 attempts took, to within 1%.
    ///
    /// Only attempts that were answered or timed out count: in an outage, quick failures would
    /// argue for a shorter timeout.
    pub struct LatencySnapshot {
        /// Attempts that were answered.
        pub answered: u64,
        /// Attempts that timed out, on their own limit or a caller's. They are taken to be slower
        /// than all the others.
        pub timed_out: u64,
        /// The median, unless there are no attempts or timeouts hide it.
        #[cfg_attr(feature = "serde", serde(rename = "p50_seconds", serialize_with = "crate::base::record::seconds"))]
        pub p50: Option<Duration>,
        /// The 99th percentile, on the same terms.
        #[cfg_attr(feature = "serde", serde(rename = "p99_seconds", serialize_with = "crate::base::record::seconds"))]
        pub p99: Option<Duration>,
        /// What that says about the timeout.
        pub advice: TimeoutAdvice,
    }

    /// What a function's latency says about its timeout.
    #[derive(Copy, Eq)]
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum TimeoutAdvice {
        /// Fewer than 100 attempts have been timed.
        TooFewAttempts,
        /// Over 1% of attempts timed out, which hides the 99th percentile.
        TimeoutTooShort,
        /// The 99th percentile plus half, rounded up to a millisecond.
        #[cfg_attr(feature = "serde", serde(rename = "suggested_seconds", serialize_with = "crate::base::record::seconds"))]
        Suggested(Duration),
    }
}
