//! What every function and mechanism is doing: the records of [`snapshot()`].
//!
//! With the feature `serde` they serialize, with durations as seconds.

mod collect;
mod fleet;
#[cfg(feature = "metrics")]
pub(crate) mod publish;
mod settings;
mod table;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::fleet::FleetSnapshot;
pub use self::settings::SettingsSnapshot;
use crate::base::record::record;
use crate::base::time::Time;
use crate::mechanism::{self, with_mechanisms};
pub use crate::options::hedge::HedgeAfter;
use crate::outcome::event::GiveUpReason;
use crate::registry::Registry;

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
    Snapshot::of(&Registry::current())
}

macro_rules! snapshot {
    ($($one:ident::{$type:ident, $config:ident, $record:ident} in $all:ident {
        setter: $setter:literal, listed: $listed:literal $(unless $unused:literal)?,
    })+) => {
        $(pub use crate::mechanism::$one::$record;)+

        record! {
            /// Everything, sorted by name. Its `Display` is a set of tables.
            pub struct Snapshot {
                /// Annotated functions, whether they have run or not, and policies that have run.
                pub functions: Vec<FunctionSnapshot>,
                $(
                    #[doc = $listed]
                    $(#[cfg_attr(feature = "serde", serde(skip_serializing_if = $unused))])?
                    pub $all: Vec<$record>,
                )+
                /// `None` unless this process has joined a [fleet](crate::guide::fleet).
                #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
                pub fleet: Option<FleetSnapshot>,
            }
        }

        impl Snapshot {
            fn of(registry: &Registry) -> Self {
                // First, because this enters the names of functions that have not run.
                let (functions, now) = (collect::functions(registry), Time::now());
                let fleet = FleetSnapshot::of(registry);
                Self { functions, fleet, $($all: collect::all::<mechanism::$one::$type>(registry, now)),+ }
            }

            /// The function of this name.
            pub fn function(&self, name: &str) -> Option<&FunctionSnapshot> {
                self.functions.iter().find(|function| function.name == name)
            }

            $(
                #[doc = concat!("The first ", stringify!($one), " of this name.")]
                pub fn $one(&self, name: &str) -> Option<&$record> {
                    self.$all.iter().find(|one| one.name == name)
                }
            )+

            fn tables_of_mechanisms(&self) -> impl Iterator<Item = Option<String>> {
                [$(table::of::<mechanism::$one::$type>(&self.$all)),+].into_iter()
            }

            #[cfg(feature = "metrics")]
            fn publish_mechanisms(&self, registry: &Registry) {
                $(<mechanism::$one::$type as mechanism::Observable>::publish(&self.$all, registry);)+
            }
        }
    };
}
with_mechanisms!(snapshot);

record! {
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
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::base::record::is_default"))]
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
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::base::record::is_default"))]
        pub unrecognised_errors: u64,
        /// Timeouts and other transient failures that were not retried, because the attempt may have
        /// written. Those of a function with `idempotent = false` are left out.
        pub withheld_retries: u64,
        /// `None` unless [`track_latency`](crate::Config::track_latency) is on.
        pub latency: Option<LatencySnapshot>,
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
