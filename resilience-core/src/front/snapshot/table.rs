//! A snapshot as text for a person.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::{
    BreakerSnapshot, FunctionSnapshot, LatencySnapshot, SettingsSnapshot, Snapshot, TimeoutAdvice,
};

macro_rules! row {
    ($($cell:expr),+ $(,)?) => { vec![$($cell.to_string()),+] };
}

type Row = Vec<String>;

impl Display for Snapshot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let functions = || self.functions.iter();
        let budgets = self
            .budgets
            .iter()
            .map(|one| row![one.name, format!("{:.1} of {}", one.tokens, one.burst), one.refused]);
        let bulkheads = self.bulkheads.iter().map(|one| {
            let free = format!("{} of {}", one.available, one.max_concurrent);
            row![one.name, free, format!("{} of {}", one.waiting, one.max_waiting), one.refused]
        });
        let tables = [
            table(
                "FUNCTION|CALLS|ATTEMPTS|RETRIES|SAVED|TIMEOUTS|CANCELLED|GAVE UP",
                functions().map(counts),
            ),
            table(
                "FUNCTION|SETTINGS",
                functions()
                    .filter_map(|one| Some(row![one.name, settings(one.settings.as_ref()?)])),
            ),
            table(
                "FUNCTION|P50|P99|TIMEOUT ADVICE",
                functions().filter_map(|one| Some(latency(one, one.latency.as_ref()?))),
            ),
            table(
                "BREAKER|STATE|FAILED|SLOW|OPENED|TIME OPEN|LAST CAUSE|PROBE ROUNDS",
                self.breakers.iter().map(breaker),
            ),
            table("BUDGET|TOKENS|REFUSED", budgets),
            table("BULKHEAD|FREE|WAITING|REFUSED", bulkheads),
        ];
        f.write_str(&tables.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
    }
}

/// Aligned columns, or `None` if there are no rows.
fn table(heading: &str, rows: impl Iterator<Item = Row>) -> Option<String> {
    let rows: Vec<Row> =
        std::iter::once(heading.split('|').map(str::to_owned).collect()).chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let lines = rows.iter().map(|row| {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count()));
        padded.collect::<String>().trim_end().to_owned()
    });
    (rows.len() > 1).then(|| lines.collect::<Vec<_>>().join("\n"))
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn rounded(duration: Duration) -> String {
    format!("{duration:.1?}").replace("0.0ns", "0s")
}

fn or_dash(text: Option<impl ToString>) -> String {
    text.map_or_else(|| "-".to_owned(), |text| text.to_string())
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

fn settings(settings: &SettingsSnapshot) -> String {
    let time = |duration: Duration| format!("{duration:?}");
    let options = [
        (
            "retries",
            Some(
                settings.retries.map_or_else(|| "unlimited".to_owned(), |count| count.to_string()),
            ),
        ),
        ("backoff", Some(settings.backoff.to_string())),
        ("base_delay", Some(time(settings.base_delay))),
        ("max_delay", Some(time(settings.max_delay))),
        ("timeout", settings.timeout.map(time)),
        ("total_timeout", settings.total_timeout.map(time)),
        ("max_retry_after", Some(time(settings.max_retry_after))),
        ("breaker", settings.breaker.clone()),
        ("budget", settings.budget.clone()),
        ("bulkhead", settings.bulkhead.clone()),
        ("policy", settings.policy.clone()),
        ("idempotent", settings.idempotent.map(|idempotent| idempotent.to_string())),
        ("retry_nested", settings.retry_nested.then(|| "true".to_owned())),
    ];
    let fixed = options.into_iter().filter(|(option, _)| !settings.per_call.contains(option));
    let fixed = fixed.filter_map(|(option, value)| Some(format!("{option}={}", value?)));
    let per_call = settings.per_call.iter().map(|option| format!("{option}=(per call)"));
    fixed.chain(per_call).collect::<Vec<_>>().join(" ")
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

fn breaker(one: &BreakerSnapshot) -> Row {
    let mut state = one.state.to_string();
    if one.forced {
        state += " (forced)";
    }
    if one.keys > 0 {
        state += &format!(", {} of {} keys open", one.open_keys, one.keys);
    }
    let failed = format!("{} of {}", percent(one.failure_rate), one.window_attempts);
    let rounds = format!("{} closed, {} reopened", one.rounds_closed, one.rounds_reopened);
    let (slow, cause) = (percent(one.slow_rate), or_dash(one.last_cause));
    row![one.name, state, failed, slow, one.times_opened, rounded(one.time_open), cause, rounds]
}
