//! What a rate limit shows of itself: its snapshot and its metrics.

use crate::base::mask::masked;
use crate::guard::observer;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::RateLimit;
use crate::base::columns::{Row, or_dash, rounded, row};
use crate::base::record::record;
use crate::base::sync::lock;
use crate::base::time::{Nanos, Time};
use crate::guard::ledger::Account;
use crate::report::environment::report;
use crate::report::event::Event;
#[cfg(feature = "metrics")]
use crate::report::gauges::Metric;

#[cfg(feature = "metrics")]
const REFUSED: Metric =
    Metric("resilience_rate_limit_refused_total", "Attempts that would have waited too long.");
#[cfg(feature = "metrics")]
const PAUSES: Metric =
    Metric("resilience_rate_limit_pauses_total", "Pauses that a refusal for quota started.");

record! {
    /// One rate limit. The counts take in all of its `per` values.
    pub struct RateLimitSnapshot {
        /// Its name.
        pub name: String,
        /// The attempts that it allows each second, if it has a rate.
        pub per_second: Option<f64>,
        /// The attempts a second that repeated pauses have slowed it to, or the slowest of its `per` values.
        pub slowed_to: Option<f64>,
        /// Attempts that may start at once after a quiet time.
        pub burst: u32,
        /// The longest that an attempt may wait.
        #[cfg_attr(feature = "serde", serde(rename = "max_wait_seconds", serialize_with = "crate::base::record::seconds"))]
        pub max_wait: Duration,
        /// Attempts that are waiting.
        pub waiting: u32,
        /// Attempts that it refused.
        pub refused: u64,
        /// Pauses that a refusal for quota started.
        pub pauses: u64,
        /// What is left of its pause, or of the longest among its `per` values.
        #[cfg_attr(feature = "serde", serde(rename = "paused_for_seconds", serialize_with = "crate::base::record::seconds"))]
        pub paused_for: Option<Duration>,
        /// The `per` values that it remembers.
        pub keys: u64,
        /// Whether its rate and burst are the whole [fleet's](crate::guide::fleet). The counts are this process's.
        pub fleet: bool,
        /// Up to 100 of its `per` values that are paused, as logs show them.
        pub paused_keys: Vec<String>,
        /// Whether it only observes.
        pub observe: bool,
        /// Attempts that it let through only because of that.
        pub would_refuse: u64,
    }
}

/// In the shortest unit that has at least one attempt.
fn rate_text(per_second: f64) -> String {
    let units = [(1.0, "s"), (60.0, "m"), (3_600.0, "h")];
    let fitting = units.into_iter().find(|(seconds, _)| per_second * seconds >= 0.9995);
    let (seconds, unit) = fitting.unwrap_or((86_400.0, "d"));
    format!("{}/{unit}", (per_second * seconds * 1e3).round() / 1e3)
}

impl RateLimit {
    pub(crate) fn count_refusal(&self) {
        self.counts.refused.fetch_add(1, Relaxed);
        #[cfg(feature = "metrics")]
        REFUSED.add(("rate_limit", self.name()), 1);
    }

    pub(super) fn report_pause(&self, wait: Nanos) {
        let Account { name: rate_limit, key } = self.account.clone();
        self.counts.pauses.fetch_add(1, Relaxed);
        #[cfg(feature = "metrics")]
        PAUSES.add(("rate_limit", &rate_limit), 1);
        report(Event::RateLimitPaused { rate_limit, key, wait: wait.duration() });
    }

    pub(crate) fn snapshot(&self, now: Time) -> RateLimitSnapshot {
        let (quota, mut keys, mut paused_keys) = (self.quota(), 0, Vec::new());
        let (mut waiting, mut paused_for, mut slowed) = (0, Nanos::ZERO, None);
        self.keys.revise(
            self,
            |_| {},
            |one, _| {
                let line = lock(&one.line);
                keys += u64::from(one.account.key.is_some());
                waiting += line.len();
                if line.supply.paused_for(now) > Nanos::ZERO && paused_keys.len() < 100 {
                    paused_keys
                        .extend(one.account.key.as_deref().map(|key| masked(key).into_owned()));
                }
                slowed = slowed.max(line.supply.slowed_interval(now));
                paused_for = paused_for.max(line.supply.paused_for(now));
            },
        );
        RateLimitSnapshot {
            name: self.name().as_str().to_owned(),
            per_second: (quota.rate)
                .map(|(attempts, period)| f64::from(attempts) / period.duration().as_secs_f64()),
            slowed_to: slowed.map(|interval| 1e9 / interval.nanos().max(1) as f64),
            burst: quota.burst,
            max_wait: quota.max_wait.duration(),
            waiting: u32::try_from(waiting).unwrap_or(u32::MAX),
            refused: self.counts.refused.load(Relaxed),
            pauses: self.counts.pauses.load(Relaxed),
            paused_for: (paused_for > Nanos::ZERO).then(|| paused_for.duration()),
            keys,
            fleet: quota.fleet,
            paused_keys,
            observe: self.only_observes(),
            would_refuse: self.counts.observer.would_refuse(),
        }
    }
}

impl RateLimitSnapshot {
    pub(crate) const COLUMNS: &str = "RATE LIMIT|RATE|BURST|WAITING|REFUSED|PAUSES|PAUSED FOR";

    pub(crate) fn row(&self) -> Row {
        let (rate, paused) =
            (or_dash(self.per_second.map(rate_text)), or_dash(self.paused_for.map(rounded)));
        let rate = if self.fleet { rate + " (fleet)" } else { rate };
        let slowed = self.slowed_to.map(|rate| format!(", slowed to {}", rate_text(rate)));
        let rate = rate + &slowed.unwrap_or_default();
        row![
            self.name,
            rate,
            self.burst,
            self.waiting,
            format!("{}{}", self.refused, observer::remark(self.observe, self.would_refuse)),
            self.pauses,
            paused
        ]
    }

    #[cfg(feature = "metrics")]
    pub(crate) fn publish(&self) {
        const WAITING: Metric =
            Metric("resilience_rate_limit_waiting", "Attempts that are waiting for quota.");
        const PAUSED: Metric =
            Metric("resilience_rate_limit_paused_seconds", "What is left of the longest pause.");
        let label = ("rate_limit", &*self.name);
        for counter in [REFUSED, PAUSES] {
            counter.describe_counter();
            counter.add(label, 0);
        }
        observer::publish(crate::guard::entry::Kind::RateLimit, &self.name, 0);
        WAITING.set(label, self.waiting.into());
        PAUSED.set(label, self.paused_for.unwrap_or_default().as_secs_f64());
    }
}
