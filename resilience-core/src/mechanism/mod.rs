//! State that calls share by name. Each kind has a folder with its config, its state and its
//! report, and the rest of the crate reaches it through the list and the traits here.

pub(crate) mod breaker;
pub(crate) mod budget;
pub(crate) mod bulkhead;
pub(crate) mod choice;
pub(crate) mod config_error;
pub(crate) mod gate;
mod latency;
#[cfg_attr(not(feature = "fleet"), allow(dead_code))]
pub(crate) mod ledger;
mod limiter;
pub(crate) mod line;
#[cfg_attr(not(feature = "fleet"), allow(dead_code))]
pub(crate) mod membership;
pub(crate) mod rate_limit;
pub(crate) mod usage;

use std::fmt::Debug;

use crate::base::check::Check;
use crate::base::columns::Row;
use crate::base::given::Inherits;
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::time::Time;
use crate::registry::{Named, Registry};

/// The one list of the kinds of mechanism, handed to the macro `$then`. Configs, their files and
/// the snapshot are made from it. Given a second word, it also lists the setter of each kind's
/// defaults, under that word. With `unless`, a snapshot serializes the kind only when it is in use.
macro_rules! with_mechanisms {
    ($then:ident $(, $defaults:ident)?) => {
        $then! {
            breaker::{Breaker, BreakerConfig, BreakerSnapshot} in breakers {
                setter: "Configures the breaker of `breaker = \"name\"`.",
                listed: "Named breakers, and live ones from `Breaker::new`, which may share a name.",
                $($defaults: default_breaker,)?
            }
            budget::{Budget, BudgetConfig, BudgetSnapshot} in budgets {
                setter: "Configures the budget of `budget = \"name\"`. A named breaker's budget goes \
                         by the breaker's name, and a function's own budget by the function's.",
                listed: "Named budgets, and those of live breakers and policies.",
                $($defaults: default_budget,)?
            }
            bulkhead::{Bulkhead, BulkheadConfig, BulkheadSnapshot} in bulkheads {
                setter: "Configures the bulkhead of `bulkhead = \"name\"`.",
                listed: "Named bulkheads.",
                $($defaults: default_bulkhead,)?
            }
            rate_limit::{RateLimit, RateLimitConfig, RateLimitSnapshot} in rate_limits {
                setter: "Configures the rate limit of `rate_limit = \"name\"`.",
                listed: "Named rate limits." unless "Vec::is_empty",
                $($defaults: default_rate_limit,)?
            }
        }
    };
}
pub(crate) use with_mechanisms;

/// Tells every named mechanism that the fleet's size or its forces have changed.
#[cfg(feature = "fleet")]
pub(crate) fn follow_fleet(registry: &Registry) {
    macro_rules! each {
        ($($one:ident::{$type:ident, $($rest:tt)*} in $all:ident $texts:tt)+) => {
            [$(follow::<$one::$type>(registry)),+]
        };
    }
    fn follow<C: Configurable>(registry: &Registry) -> Vec<Deferred> {
        let (membership, now) = (registry.part(), Time::now());
        let named = registry.table::<C>().named();
        named.iter().filter_map(|one| one.follow_fleet(&membership, now)).collect()
    }
    let installing = crate::base::sync::lock(&registry.installing);
    let reports = with_mechanisms!(each);
    drop(installing);
    reports.into_iter().flatten().for_each(|report| report());
}

/// What a kind of named thing is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub(crate) noun: &'static str,
    /// Its table in a config file.
    pub(crate) section: &'static str,
}

/// Something that a config sets up by name: a mechanism, or a policy.
pub(crate) trait Configurable: Named {
    const KIND: Kind;
    type Config: Inherits + Debug + Send + Sync;

    fn check(config: &Self::Config) -> Check;

    /// What is wrong with settings that are each valid.
    fn warning(_config: &Self::Config) -> Option<String> {
        None
    }

    /// An entry from code that replaces `earlier`, with what only a file can set or lift.
    fn keep_file_keys(config: &Self::Config, _earlier: &Self::Config) -> Self::Config {
        config.clone()
    }

    /// Enters a name that a config lists, with anything else that goes by that name.
    fn reserve(name: &str, registry: &Registry) -> Ref<Self> {
        registry.table().reserve(name, registry)
    }

    /// Keeps the state. An install holds a lock, so it runs what is left to report afterwards.
    fn configure(&self, config: &Self::Config, registry: &Registry, now: Time) -> Option<Deferred>;

    /// On the same terms as [`configure`](Self::configure). A new value reads the fleet for itself.
    #[cfg(feature = "fleet")]
    fn follow_fleet(&self, _: &membership::Membership, _now: Time) -> Option<Deferred> {
        None
    }
}

/// Work that may run a listener, and so must wait until no lock is held.
pub(crate) type Deferred = Box<dyn FnOnce()>;

/// How a mechanism shows in the snapshot, its tables and the metrics.
pub(crate) trait Observable: Configurable {
    type Snapshot;
    /// The titles of its table, with `|` between them.
    const COLUMNS: &'static str;

    fn name(&self) -> &Name;

    fn snapshot(&self, now: Time) -> Self::Snapshot;

    fn row(snapshot: &Self::Snapshot) -> Row;

    /// Sets the gauges of all of this kind, which come sorted by name.
    #[cfg(feature = "metrics")]
    fn publish(all: &[Self::Snapshot], registry: &Registry);
}
