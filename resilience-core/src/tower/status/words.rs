//! The figures, in words for someone who has not read the manual.

use std::time::Duration;

use crate::base::columns::{percent, rounded};
use crate::report::event::{BreakerState, GiveUpReason};
use crate::snapshot::{
    BreakerSnapshot, BudgetSnapshot, BulkheadSnapshot, FleetSnapshot, RateLimitSnapshot,
    SettingsSnapshot,
};

pub(super) fn why(reason: GiveUpReason) -> &'static str {
    match reason {
        GiveUpReason::Permanent => "the error is permanent",
        GiveUpReason::NotIdempotent => "it may have written",
        GiveUpReason::NestedGaveUp => "a call inside it had already retried",
        GiveUpReason::RetriesExhausted => "it may retry no more",
        GiveUpReason::BreakerOpen => "its breaker refused",
        GiveUpReason::BulkheadFull => "its bulkhead was full",
        GiveUpReason::RetryAfterTooLong => "the server asked for too long a wait",
        GiveUpReason::OutOfTime => "no time was left",
        GiveUpReason::BudgetExhausted => "its retry budget was empty",
        GiveUpReason::NoEndpoint => "it has no endpoint",
        GiveUpReason::Stopped => "it was told to stop",
        GiveUpReason::RateLimited => "its rate limit refused",
    }
}

pub(super) fn ago(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds}s ago"),
        seconds @ ..7_200 => format!("{}m ago", seconds / 60),
        seconds => format!("{}h ago", seconds / 3_600),
    }
}

pub(super) fn settings(settings: &SettingsSnapshot) -> String {
    let parts = [
        Some(format!(
            "retries {}",
            settings.retries.map_or("unlimited".to_owned(), |it| it.to_string())
        )),
        settings.timeout.map(|limit| format!("timeout {limit:?}")),
        settings.total_timeout.map(|limit| format!("total_timeout {limit:?}")),
        settings.breaker.as_ref().map(|name| format!("breaker {name}")),
        settings.idempotent.map(|it| format!("idempotent = {it}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A breaker, a budget or a limit.
pub(super) struct GuardLine<'a> {
    pub(super) kind: &'static str,
    pub(super) name: &'a str,
    pub(super) is_troubled: bool,
    pub(super) text: String,
}

fn observing(observe: bool, would_refuse: u64) -> String {
    if observe {
        format!("; only observing, would have refused {would_refuse}")
    } else {
        String::new()
    }
}

pub(super) fn breaker(one: &BreakerSnapshot) -> GuardLine<'_> {
    let mut text = format!("{}{}", if one.forced { "forced " } else { "" }, one.state);
    text.extend(one.limit.map(|limit| format!(" to {limit:.1} at once")));
    if one.keys > 0 {
        let healthy = one
            .keys
            .saturating_sub((one.open_keys + one.limited_keys).max(one.troubled_keys.len() as u64));
        text = format!(
            "{healthy} of {} keys healthy{}",
            one.keys,
            if one.forced { "; forced" } else { "" }
        );
    } else if one.failure_rate > 0.0 {
        text += &format!(", {} of recent attempts failed", percent(one.failure_rate));
    }
    if !one.troubled_keys.is_empty() {
        text += &format!("; {}", one.name_keys(8));
    }
    let is_troubled = one.state != BreakerState::Closed || !one.troubled_keys.is_empty();
    GuardLine {
        kind: "breaker",
        name: &one.name,
        is_troubled,
        text: text + &observing(one.observe, one.would_refuse),
    }
}

pub(super) fn budget(one: &BudgetSnapshot) -> GuardLine<'_> {
    let text = format!(
        "{:.0} of {} retries left, refused {}",
        one.tokens.max(0.0),
        one.burst,
        one.refused
    );
    GuardLine { kind: "budget", name: &one.name, is_troubled: one.tokens < 1.0, text }
}

pub(super) fn bulkhead(one: &BulkheadSnapshot) -> GuardLine<'_> {
    let room = match (one.limit, one.max_latency) {
        _ if one.keys > 0 => format!(
            "{} keys, full: [{}]",
            one.keys,
            one.full_keys[..one.full_keys.len().min(8)].join(", ")
        ),
        (None, Some(latency)) => format!("keeping to {latency:?}"),
        (limit, _) => {
            format!("{} of {} slots free", one.available, limit.unwrap_or(one.max_concurrent))
        }
    };
    let text = format!(
        "{room}, {} waiting, refused {}{}",
        one.waiting,
        one.refused,
        observing(one.observe, one.would_refuse)
    );
    GuardLine {
        kind: "bulkhead",
        name: &one.name,
        is_troubled: one.available == 0 || !one.full_keys.is_empty() || one.limit.is_some(),
        text,
    }
}

pub(super) fn rate_limit(one: &RateLimitSnapshot) -> GuardLine<'_> {
    let mut text = one
        .slowed_to
        .or(one.per_second)
        .map_or("no rate".to_owned(), |rate| format!("{rate:.2} a second"));
    text += &format!(", {} waiting, refused {}", one.waiting, one.refused);
    text.extend(one.paused_for.map(|pause| format!("; paused for {}", rounded(pause))));
    if !one.paused_keys.is_empty() {
        text += &format!(" ({})", one.paused_keys[..one.paused_keys.len().min(8)].join(", "));
    }
    let is_troubled = one.paused_for.is_some() || one.slowed_to.is_some();
    GuardLine {
        kind: "rate limit",
        name: &one.name,
        is_troubled,
        text: text + &observing(one.observe, one.would_refuse),
    }
}

pub(super) fn fleet(one: &FleetSnapshot) -> GuardLine<'_> {
    let link = if one.connected { "connected" } else { "cannot reach its Redis" };
    GuardLine {
        kind: "fleet",
        name: &one.service,
        is_troubled: !one.connected,
        text: format!("{link}, {} processes", one.size),
    }
}
