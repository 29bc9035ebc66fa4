//! A function's options, as a record and as text.

use crate::context::Priority;
use std::time::Duration;

use crate::base::name::Name;
use crate::base::record::record;
use crate::base::time::Nanos;
use crate::options::backoff::Backoff;
use crate::options::hedge::{Hedge, HedgeAfter};
use crate::options::written::Payer;
use crate::registry::plans::Preview;
use crate::registry::resolved::Resolved;

record! {
    /// A function's literal options, with its named policy and the defaults applied.
    ///
    /// `retries` is `None` for unlimited. A name is `None` if there is none, or if it is
    /// chosen for each call.
    pub struct SettingsSnapshot {
        /// The option [`retries`](crate::Policy::retries).
        pub retries: Option<u32>,
        /// The option [`backoff`](crate::Policy::backoff).
        pub backoff: Backoff,
        /// The option [`base_delay`](crate::Policy::base_delay).
        #[cfg_attr(feature = "serde", serde(rename = "base_delay_seconds", serialize_with = "crate::base::record::seconds"))]
        pub base_delay: Duration,
        /// The option [`max_delay`](crate::Policy::max_delay).
        #[cfg_attr(feature = "serde", serde(rename = "max_delay_seconds", serialize_with = "crate::base::record::seconds"))]
        pub max_delay: Duration,
        /// The option [`timeout`](crate::Policy::timeout).
        #[cfg_attr(feature = "serde", serde(rename = "timeout_seconds", serialize_with = "crate::base::record::seconds"))]
        pub timeout: Option<Duration>,
        /// The option [`total_timeout`](crate::Policy::total_timeout).
        #[cfg_attr(feature = "serde", serde(rename = "total_timeout_seconds", serialize_with = "crate::base::record::seconds"))]
        pub total_timeout: Option<Duration>,
        /// The option [`idle_timeout`](crate::Policy::idle_timeout).
        #[cfg_attr(feature = "serde", serde(rename = "idle_timeout_seconds", serialize_with = "crate::base::record::seconds"))]
        pub idle_timeout: Option<Duration>,
        /// The option [`priority`](crate::Policy::priority).
        pub priority: Option<Priority>,
        /// The option [`max_retry_after`](crate::Policy::max_retry_after).
        #[cfg_attr(feature = "serde", serde(rename = "max_retry_after_seconds", serialize_with = "crate::base::record::seconds"))]
        pub max_retry_after: Duration,
        /// The option [`retry_for`](crate::Policy::retry_for).
        #[cfg_attr(feature = "serde", serde(rename = "retry_for_seconds", serialize_with = "crate::base::record::seconds"))]
        pub retry_for: Option<Duration>,
        /// The option [`hedge_after`](crate::Policy::hedge_after).
        pub hedge_after: Option<HedgeAfter>,
        /// The breaker's name.
        pub breaker: Option<String>,
        /// The budget's name.
        pub budget: Option<String>,
        /// The bulkhead's name.
        pub bulkhead: Option<String>,
        /// The rate limit's name.
        pub rate_limit: Option<String>,
        /// The named policy.
        pub policy: Option<String>,
        /// The `idempotent` option.
        pub idempotent: Option<bool>,
        /// The `retry_nested` option.
        pub retry_nested: bool,
        /// The options that are expressions. They override the fields here, call by call.
        pub per_call: Vec<&'static str>,
    }
}

impl SettingsSnapshot {
    pub(super) fn of(Preview { plan, policy, per_call, .. }: &Preview) -> Self {
        let (Resolved { settings, breaker, bulkhead, rate_limit, .. }, text) =
            (&plan.options, |name: &Name| name.as_str().to_owned());
        // A breaker that each call picks brings its own budget.
        let is_known =
            !per_call.contains(&"breaker") || matches!(plan.options.budget, Some(Payer::Budget(_)));
        Self {
            retries: (!settings.unlimited()).then(|| settings.retries()),
            backoff: settings.backoff(),
            base_delay: settings.base_delay().duration(),
            max_delay: settings.max_delay().duration(),
            timeout: settings.timeout.map(Nanos::duration),
            total_timeout: settings.total_timeout.map(Nanos::duration),
            idle_timeout: settings.idle_timeout.map(Nanos::duration),
            priority: settings.priority,
            max_retry_after: settings.max_retry_after().duration(),
            retry_for: settings.retry_for.map(Nanos::duration),
            hedge_after: settings.hedge_after.and_then(Hedge::shown),
            breaker: breaker.as_ref().map(|one| text(&one.name)),
            budget: is_known.then(|| plan.budget()).flatten().map(|one| text(&one.name)),
            bulkhead: bulkhead.as_ref().map(|one| text(&one.name)),
            rate_limit: rate_limit.as_ref().map(|one| text(one.name())),
            policy: policy.as_ref().map(text),
            idempotent: settings.idempotent,
            retry_nested: settings.retry_nested == Some(true),
            per_call: per_call.clone(),
        }
    }

    pub(crate) fn text(&self) -> String {
        let time = |time: Duration| format!("{time:?}");
        let hedge =
            |hedge| if let HedgeAfter::Fixed(delay) = hedge { time(delay) } else { "p95".into() };
        let values = [
            ("retries", Some(self.retries.map_or("unlimited".into(), |count| count.to_string()))),
            ("backoff", Some(self.backoff.to_string())),
            ("base_delay", Some(time(self.base_delay))),
            ("max_delay", Some(time(self.max_delay))),
            ("timeout", self.timeout.map(time)),
            ("total_timeout", self.total_timeout.map(time)),
            ("idle_timeout", self.idle_timeout.map(time)),
            ("priority", self.priority.map(|it| it.to_string())),
            ("max_retry_after", Some(time(self.max_retry_after))),
            ("retry_for", self.retry_for.map(time)),
            ("hedge_after", self.hedge_after.map(hedge)),
            ("breaker", self.breaker.clone()),
            ("budget", self.budget.clone()),
            ("bulkhead", self.bulkhead.clone()),
            ("rate_limit", self.rate_limit.clone()),
            ("policy", self.policy.clone()),
            ("idempotent", self.idempotent.map(|idempotent| idempotent.to_string())),
            ("retry_nested", self.retry_nested.then(|| "true".to_owned())),
        ];
        let fixed = values.into_iter().filter(|(option, _)| !self.per_call.contains(option));
        let fixed = fixed.filter_map(|(option, value)| Some(format!("{option}={}", value?)));
        let per_call = self.per_call.iter().map(|option| format!("{option}=(per call)"));
        fixed.chain(per_call).collect::<Vec<_>>().join(" ")
    }
}
