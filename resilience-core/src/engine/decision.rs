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

#[cfg(test)]
mod tests {
    use GiveUpReason::*;

    use super::*;
    use crate::value::backoff::Backoff;
    use crate::value::settings::UNLIMITED;

    const SECOND: Span = Span::from_millis(1_000);

    struct Case {
        settings: Settings,
        safety: Safety,
        facts: Facts,
        token: bool,
    }

    /// Two retries with a constant wait of a second, after a plain transient failure.
    fn decided(edit: impl FnOnce(&mut Case)) -> Result<Wait, GiveUpReason> {
        let mut case = Case {
            settings: Settings {
                backoff: Some(Backoff::Constant),
                base_delay: Some(SECOND),
                ..Settings::UNSET
            },
            safety: Safety::default(),
            facts: Facts {
                verdict: Verdict::transient("down"),
                effect_marked: false,
                nested_gave_up: false,
                hint: None,
                progress: Progress::default(),
                breaker_open_for: None,
                time_left: None,
                no_delays: false,
            },
            token: true,
        };
        edit(&mut case);
        let mut asked = false;
        let decision = decide(
            &case.settings,
            case.safety,
            &case.facts,
            || 1.0,
            || {
                asked = true;
                case.token
            },
        );
        assert_eq!(
            asked,
            matches!(decision, Ok(_) | Err(BudgetExhausted)),
            "only a retry may cost a token"
        );
        decision
    }

    type Rule = (GiveUpReason, fn(&mut Case));

    const RULES: [Rule; 8] = [
        (Permanent, |case| case.facts.verdict.transient = false),
        (NotIdempotent, |case| case.facts.effect_marked = true),
        (NestedGaveUp, |case| case.facts.nested_gave_up = true),
        (RetriesExhausted, |case| case.facts.progress.retries = 2),
        (BreakerOpen, |case| case.facts.breaker_open_for = Some(SECOND)),
        (RetryAfterTooLong, |case| case.facts.hint = Some(SECOND.times(61))),
        (OutOfTime, |case| case.facts.time_left = Some(SECOND)),
        (BudgetExhausted, |case| case.token = false),
    ];

    #[test]
    fn the_first_rule_that_applies_ends_the_call() {
        for (set, unlimited) in (0..256).flat_map(|set| [(set, false), (set, true)]) {
            let rules = || {
                RULES
                    .iter()
                    .enumerate()
                    .filter(|(bit, _)| set >> bit & 1 == 1)
                    .map(|(_, rule)| rule)
            };
            let decision = decided(|case| {
                case.settings.retries = unlimited.then_some(UNLIMITED);
                rules().for_each(|(_, apply)| apply(case));
            });
            let ends = |reason: &GiveUpReason| {
                !unlimited || matches!(reason, Permanent | NotIdempotent | OutOfTime)
            };
            assert_eq!(
                decision.err(),
                rules().map(|rule| rule.0).find(ends),
                "{set:08b} {unlimited}"
            );
            assert!(decision.is_err() || decision.unwrap().owes_token == (set >= 128));
        }
    }

    #[test]
    fn idempotence_decides_what_may_be_repeated() {
        let repeats = |idempotent| {
            [(false, false), (false, true), (true, false), (true, true)].map(
                |(marked, no_effect)| {
                    let decision = decided(|case| {
                        case.safety.idempotent = idempotent;
                        (case.facts.effect_marked, case.facts.verdict.no_effect) =
                            (marked, no_effect);
                    });
                    decision.is_ok()
                },
            )
        };
        assert_eq!(repeats(Some(true)), [true; 4]);
        assert_eq!(repeats(None), [true, true, false, false]);
        assert_eq!(repeats(Some(false)), [false, true, false, false]);
    }

    #[test]
    fn retries_below_count_unless_the_call_opts_out() {
        assert_eq!(decided(|case| case.facts.verdict.already_retried = true), Err(NestedGaveUp));
        assert!(
            decided(|case| (case.facts.nested_gave_up, case.safety.retry_nested) = (true, true))
                .is_ok()
        );
    }

    #[test]
    fn limits_are_exact() {
        let minute = SECOND.times(60);
        let hinted = |retries| {
            let decision = decided(|case| {
                (case.settings.retries, case.settings.backoff) =
                    (retries, Some(Backoff::FullJitter));
                case.facts.verdict.retry_after = Some(minute.duration());
            });
            decision.map(|wait| (wait.length, wait.backoff))
        };
        assert_eq!(hinted(None), Ok((SECOND.times(72), SECOND)));
        assert_eq!(hinted(Some(UNLIMITED)), Ok((minute, SECOND)));
        assert!(decided(|case| case.facts.time_left = Some(SECOND + Span::from_nanos(1))).is_ok());
        assert!(decided(|case| case.facts.progress.retries = 1).is_ok());
        let opens_too_late = decided(|case| {
            case.settings.retries = Some(UNLIMITED);
            (case.facts.breaker_open_for, case.facts.time_left) = (Some(minute), Some(minute));
        });
        assert_eq!(opens_too_late, Err(OutOfTime));
    }
}
