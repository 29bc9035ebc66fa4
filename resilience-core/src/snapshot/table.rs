//! A snapshot as text for a person.

use std::fmt::{self, Display, Formatter};

use super::FleetSnapshot;
use super::records::{FunctionSnapshot, LatencySnapshot, Snapshot, TimeoutAdvice};
use crate::base::columns::{Row, or_dash, percent, rounded, row, table};
use crate::guard::breaker::BreakerSnapshot;
use crate::guard::budget::BudgetSnapshot;
use crate::guard::bulkhead::BulkheadSnapshot;
use crate::guard::rate_limit::RateLimitSnapshot;

impl Display for Snapshot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let functions = || self.functions.iter();
        let tables = [
            table("ADVICE", self.advice.iter().map(|sentence| row![sentence])),
            table(
                "FUNCTION|CALLS|ATTEMPTS|RETRIES|SAVED|TIMEOUTS|CANCELLED|GAVE UP",
                functions().map(counts),
            ),
            table(
                "FUNCTION|SETTINGS",
                functions().filter_map(|one| Some(row![one.name, one.settings.as_ref()?.text()])),
            ),
            table(
                "FUNCTION|P50|P99|TIMEOUT ADVICE",
                functions().filter_map(|one| Some(latency(one, one.latency.as_ref()?))),
            ),
            table(BreakerSnapshot::COLUMNS, self.breakers.iter().map(BreakerSnapshot::row)),
            table(BudgetSnapshot::COLUMNS, self.budgets.iter().map(BudgetSnapshot::row)),
            table(BulkheadSnapshot::COLUMNS, self.bulkheads.iter().map(BulkheadSnapshot::row)),
            table(RateLimitSnapshot::COLUMNS, self.rate_limits.iter().map(RateLimitSnapshot::row)),
            table(FleetSnapshot::COLUMNS, self.fleet.iter().map(FleetSnapshot::row)),
        ];
        f.write_str(&tables.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
    }
}

fn counts(one: &FunctionSnapshot) -> Row {
    let give_ups: Vec<_> =
        one.give_ups.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
    let retries = format!("{} ({})", one.retries, percent(one.retry_share));
    let give_ups = or_dash((!give_ups.is_empty()).then(|| give_ups.join(", ")));
    row![
        one.name,
        one.calls,
        one.attempts,
        retries,
        one.saved_by_retry,
        one.timeouts,
        one.cancelled,
        give_ups
    ]
}

fn latency(function: &FunctionSnapshot, latency: &LatencySnapshot) -> Row {
    let timed = latency.answered + latency.timed_out;
    let advice = match latency.advice {
        TimeoutAdvice::TooFewAttempts => format!("none yet: only {timed} attempts"),
        TimeoutAdvice::TimeoutTooShort => {
            let whose = if function.timeouts < latency.timed_out { "a caller's" } else { "the" };
            format!(
                "{whose} timeout is too short: {} of {timed} attempts timed out",
                latency.timed_out
            )
        }
        TimeoutAdvice::Suggested(timeout) => format!("{timeout:?}"),
    };
    row![
        function.name,
        or_dash(latency.p50.map(rounded)),
        or_dash(latency.p99.map(rounded)),
        advice
    ]
}
