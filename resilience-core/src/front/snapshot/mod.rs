//! What every function, breaker, budget and bulkhead is doing: the records of [`snapshot()`].
//!
//! With the feature `serde` they serialize, with durations as seconds.

mod collect;
#[cfg(feature = "metrics")]
pub(crate) mod publish;
mod table;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::registry::Registry;
use crate::value::backoff::Backoff;
use crate::value::event::{BreakerState, GiveUpReason, TransitionCause};

/// The figures now. Counts run from the start of the process.
///
/// Each count is exact, but they are read one after another while calls go on.
///
/// ```
/// use resilience_core::{resilient, snapshot};
///
/// #[resilient(name = "ping")]
/// async fn ping() -> std::io::Result<()> {
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// ping().await.unwrap();
/// assert_eq!(snapshot().function("ping").unwrap().successes, 1);
/// println!("{}", snapshot());
/// # }
/// ```
pub fn snapshot() -> Snapshot {
    collect::collect(&Registry::current())
}

/// Declares a record that may gain fields, and serializes.
macro_rules! record {
    ($($record:item)+) => {$(
        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        $record
    )+};
}

record! {
    /// Everything, sorted by name. Its `Display` is a set of tables.
    pub struct Snapshot {
        /// Annotated functions, whether they have run or not, and policies that have run.
        pub functions: Vec<FunctionSnapshot>,
        /// Named breakers, and live ones from `Breaker::new`, which may share a name.
        pub breakers: Vec<BreakerSnapshot>,
        /// Named budgets, and those of live breakers and policies.
        pub budgets: Vec<BudgetSnapshot>,
        /// Named bulkheads.
        pub bulkheads: Vec<BulkheadSnapshot>,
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
        /// Attempts admitted, first ones and retries.
        pub attempts: u64,
        /// Attempts after a call's first.
        pub retries: u64,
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
        /// `None` unless [`track_latency`](crate::Config::track_latency) is on.
        pub latency: Option<LatencySnapshot>,
    }

    /// A function's literal options, with its named policy and the defaults applied.
    pub struct SettingsSnapshot {
        /// `None` for unlimited.
        pub retries: Option<u32>,
        /// How waits grow.
        pub backoff: Backoff,
        /// The ceiling of the first wait.
        #[cfg_attr(feature = "serde", serde(rename = "base_delay_seconds", serialize_with = "seconds"))]
        pub base_delay: Duration,
        /// The ceiling of every backoff wait.
        #[cfg_attr(feature = "serde", serde(rename = "max_delay_seconds", serialize_with = "seconds"))]
        pub max_delay: Duration,
        /// The limit on one attempt.
        #[cfg_attr(feature = "serde", serde(rename = "timeout_seconds", serialize_with = "seconds"))]
        pub timeout: Option<Duration>,
        /// The limit on the whole call.
        #[cfg_attr(feature = "serde", serde(rename = "total_timeout_seconds", serialize_with = "seconds"))]
        pub total_timeout: Option<Duration>,
        /// The longest hint worth waiting for.
        #[cfg_attr(feature = "serde", serde(rename = "max_retry_after_seconds", serialize_with = "seconds"))]
        pub max_retry_after: Duration,
        /// The breaker's name.
        pub breaker: Option<String>,
        /// The budget's name. `None` if there is none, or it is chosen for each call.
        pub budget: Option<String>,
        /// The bulkhead's name.
        pub bulkhead: Option<String>,
        /// The named policy.
        pub policy: Option<String>,
        /// The `idempotent` option.
        pub idempotent: Option<bool>,
        /// The `retry_nested` option.
        pub retry_nested: bool,
        /// The options that are expressions. They override the fields here, call by call.
        pub per_call: Vec<&'static str>,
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
        #[cfg_attr(feature = "serde", serde(rename = "p50_seconds", serialize_with = "seconds"))]
        pub p50: Option<Duration>,
        /// The 99th percentile, on the same terms.
        #[cfg_attr(feature = "serde", serde(rename = "p99_seconds", serialize_with = "seconds"))]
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
        #[cfg_attr(feature = "serde", serde(rename = "suggested_seconds", serialize_with = "seconds"))]
        Suggested(Duration),
    }

    /// One breaker. Its rates and history take in the breakers of its `per` values.
    pub struct BreakerSnapshot {
        /// Its name.
        pub name: String,
        /// The state for calls without `per`.
        pub state: BreakerState,
        /// Whether `force_open` or `force_closed` holds it there.
        pub forced: bool,
        /// The attempts in the window. Until it closes again, an opened breaker shows its last one.
        pub window_attempts: u64,
        /// The share of them that failed.
        pub failure_rate: f64,
        /// The share of them that were slow.
        pub slow_rate: f64,
        /// Times it opened, reopenings included.
        pub times_opened: u64,
        /// The time spent open, up to now. Time half-open is not part of it.
        #[cfg_attr(feature = "serde", serde(rename = "time_open_seconds", serialize_with = "seconds"))]
        pub time_open: Duration,
        /// Why it last opened.
        pub last_cause: Option<TransitionCause>,
        /// Half-open rounds that closed it.
        pub rounds_closed: u64,
        /// Half-open rounds that reopened it.
        pub rounds_reopened: u64,
        /// The `per` values that it keeps a breaker for.
        pub keys: u64,
        /// How many of those are open.
        pub open_keys: u64,
    }

    /// One retry budget.
    pub struct BudgetSnapshot {
        /// Its name.
        pub name: String,
        /// The tokens left for calls without `per`.
        pub tokens: f64,
        /// The most it holds.
        pub burst: u32,
        /// Retries that found it, or the budget of one of its `per` values, empty.
        pub refused: u64,
    }

    /// One bulkhead.
    pub struct BulkheadSnapshot {
        /// Its name.
        pub name: String,
        /// Free slots.
        pub available: u32,
        /// All slots.
        pub max_concurrent: u32,
        /// Attempts in the queue.
        pub waiting: u32,
        /// The length of the queue.
        pub max_waiting: u32,
        /// Attempts that it refused.
        pub refused: u64,
    }
}

impl Snapshot {
    /// The function of this name.
    pub fn function(&self, name: &str) -> Option<&FunctionSnapshot> {
        self.functions.iter().find(|function| function.name == name)
    }

    /// The first breaker of this name.
    pub fn breaker(&self, name: &str) -> Option<&BreakerSnapshot> {
        self.breakers.iter().find(|breaker| breaker.name == name)
    }

    /// The first budget of this name.
    pub fn budget(&self, name: &str) -> Option<&BudgetSnapshot> {
        self.budgets.iter().find(|budget| budget.name == name)
    }

    /// The bulkhead of this name.
    pub fn bulkhead(&self, name: &str) -> Option<&BulkheadSnapshot> {
        self.bulkheads.iter().find(|bulkhead| bulkhead.name == name)
    }
}

#[cfg(feature = "serde")]
fn seconds<S: serde::Serializer>(
    duration: &(impl Copy + Into<Option<Duration>>),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(
        &(*duration).into().map(|duration| duration.as_secs_f64()),
        serializer,
    )
}
