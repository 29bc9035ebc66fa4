//! What a budget shows of itself: its warning, its snapshot and its metrics.

use super::Budget;
use crate::base::columns::{Row, row};
use crate::base::record::record;
use crate::base::time::Time;
#[cfg(feature = "metrics")]
use crate::report::gauges::{Gauged, Metric};

#[cfg(feature = "metrics")]
const REFUSED: Metric =
    Metric("resilience_budget_refused_total", "Retries that found the budget empty.");

record! {
    /// One retry budget.
    pub struct BudgetSnapshot {
        /// Its name.
        pub name: String,
        /// The tokens left for calls without `per`.
        pub tokens: f64,
        /// The most it holds. With `fleet = true`, that is this process's share.
        pub burst: u32,
        /// Retries that found it, or the budget of one of its `per` values, empty.
        pub refused: u64,
        /// Whether it is divided among a [fleet](crate::guide::fleet).
        pub fleet: bool,
    }
}

impl Budget {
    pub(crate) fn report_refusal(&self, now: Time) {
        let name = &self.name;
        #[cfg(feature = "metrics")]
        REFUSED.add(("budget", name), 1);
        if self.refuse(now) {
            tracing::warn!(
                target: "resilience",
                budget = %name,
                "the retry budget is empty, so failures are not being retried; if this much retrying \
                 is intended, raise it with Config::new().budget({name:?}, BudgetConfig::new().burst(..)), \
                 or name a larger one with the `budget` option"
            );
        }
    }

    pub(crate) fn snapshot(&self, now: Time) -> BudgetSnapshot {
        let config = self.config();
        BudgetSnapshot {
            name: self.name.as_str().to_owned(),
            tokens: self.bucket.balance(1, now).0,
            burst: self.share_of(&config).burst,
            fleet: config.is_for_the_fleet(),
            refused: self.refused(),
        }
    }
}

impl BudgetSnapshot {
    pub(crate) const COLUMNS: &str = "BUDGET|TOKENS|REFUSED";

    pub(crate) fn row(&self) -> Row {
        row![self.name, format!("{:.1} of {}", self.tokens, self.burst), self.refused]
    }

    /// Where instances share a name, the emptiest shows. Where none is left, it is unknown.
    #[cfg(feature = "metrics")]
    pub(crate) fn publish(all: &[Self], gauged: &Gauged) {
        const TOKENS: Metric =
            Metric("resilience_budget_tokens", "Retries that the budget has left.");
        REFUSED.describe_counter();
        gauged.publish(
            all,
            |one| &one.name,
            |name, namesakes| {
                REFUSED.add(("budget", name), 0);
                let tokens = namesakes.iter().map(|one| one.tokens).fold(f64::NAN, f64::min);
                TOKENS.set(("budget", name), tokens);
            },
        );
    }
}
