//! Whether to retry, and after how long: a plain function of the facts.

use crate::value::backoff::Progress;
use crate::value::event::GiveUpReason;
use crate::value::settings::{Safety, Settings};
use crate::value::time::Span;
use crate::value::transient::Verdict;

/// What is known after a failed attempt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    pub(crate) verdict: Verdict,
    pub(crate) effect_marked: bool,
    pub(crate) nested_gave_up: bool,
    /// From `attempt::retry_after`.
    pub(crate) hint: Option<Span>,
    pub(crate) progress: Progress,
    /// How much longer the breaker stays open, if it is.
    pub(crate) breaker_open_for: Option<Span>,
    pub(crate) time_left: Option<Span>,
    /// A test asked for no waits.
    pub(crate) no_delays: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wait {
    pub(crate) length: Span,
    /// The length before any hint, which the next decorrelated wait grows from.
    pub(crate) backoff: Span,
    /// The budget was empty, and the call will wait for a token too.
    pub(crate) owes_token: bool,
}

/// Applies the rules in order. `take_token` is called last, and only if all else allows a retry.
pub(crate) fn decide(
    settings: &Settings,
    safety: Safety,
    facts: &Facts,
    mut random: impl FnMut() -> f64,
    take_token: impl FnOnce() -> bool,
) -> Result<Wait, GiveUpReason> {
    let stop_if = |applies: bool, reason| if applies { Err(reason) } else { Ok(()) };
    let (verdict, limited) = (&facts.verdict, !settings.unlimited());
    let repeatable = match safety.idempotent {
        Some(true) => true,
        Some(false) => verdict.no_effect && !facts.effect_marked,
        None => !facts.effect_marked,
    };
    let hint = verdict.retry_after.map(Span::of).max(facts.hint);
    let longest_hint = settings.max_retry_after();

    stop_if(!verdict.transient, GiveUpReason::Permanent)?;
    stop_if(!repeatable, GiveUpReason::NotIdempotent)?;
    if limited {
        let retried_below = facts.nested_gave_up || verdict.already_retried;
        stop_if(retried_below && !safety.retry_nested, GiveUpReason::NestedGaveUp)?;
        stop_if(facts.progress.retries >= settings.retries(), GiveUpReason::RetriesExhausted)?;
        stop_if(facts.breaker_open_for.is_some(), GiveUpReason::BreakerOpen)?;
        stop_if(hint > Some(longest_hint), GiveUpReason::RetryAfterTooLong)?;
    }

    let kind = settings.backoff();
    let backoff = kind.wait(settings.base_delay(), settings.max_delay(), facts.progress, random());
    let hinted = hint.map_or(Span::ZERO, |hint| {
        let stretched = kind.stretch(hint, random());
        if limited { stretched } else { stretched.min(longest_hint) }
    });
    let length = if facts.no_delays { Span::ZERO } else { backoff.max(hinted) };

    let until_admitted = length.max(facts.breaker_open_for.unwrap_or(Span::ZERO));
    stop_if(facts.time_left.is_some_and(|left| until_admitted >= left), GiveUpReason::OutOfTime)?;
    let owes_token = !take_token();
    stop_if(owes_token && limited, GiveUpReason::BudgetExhausted)?;
    Ok(Wait { length, backoff, owes_token })
}
