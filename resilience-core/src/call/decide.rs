//! Whether to retry, and after how long: a plain function of the facts.

use crate::base::time::Nanos;
use crate::classify::transient::{Class, Verdict};
use crate::options::backoff::{Backoff, Progress};
use crate::options::settings::Settings;
use crate::report::event::GiveUpReason;

const QUOTA_BASE_DELAY: Nanos = Nanos::from_millis(1_000);

/// What is known after a failed attempt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    pub(crate) verdict: Verdict,
    pub(crate) repeatable: bool,
    pub(crate) nested_gave_up: bool,
    /// From `attempt::retry_after`.
    pub(crate) hint: Option<Nanos>,
    pub(crate) progress: Progress,
    /// How much longer the breaker is sure to refuse.
    pub(crate) shut_for: Option<Nanos>,
    pub(crate) has_breaker: bool,
    /// The wait for quota as it stands, and the longest that is allowed.
    pub(crate) quota: Option<(Nanos, Nanos)>,
    pub(crate) time_left: Option<Nanos>,
    /// A test asked for no waits.
    pub(crate) no_delays: bool,
    pub(crate) stopped: bool,
    /// What the option `delay` gave, in place of the backoff.
    pub(crate) delay: Option<Nanos>,
}

impl Facts {
    /// For a failure outside any call, which no guard or deadline has a say in.
    pub(crate) fn of_a_job(verdict: Verdict, progress: Progress, no_delays: bool) -> Self {
        Self {
            verdict,
            progress,
            no_delays,
            repeatable: true,
            nested_gave_up: false,
            hint: None,
            shut_for: None,
            has_breaker: false,
            quota: None,
            time_left: None,
            stopped: false,
            delay: None,
        }
    }

    fn longest_hint(&self) -> Option<Nanos> {
        self.verdict.retry_after.map(Nanos::of).max(self.hint)
    }

    /// How long the server or the breaker wants no further attempt, if either has said.
    pub(super) fn stay_away(&self) -> Option<Nanos> {
        let shut_for =
            self.shut_for.filter(|time| *time > Nanos::ZERO && *time < Nanos::MAX.divided_by(2));
        self.longest_hint().max(shut_for)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wait {
    pub(crate) length: Nanos,
    /// The length before any hint, which the next decorrelated wait grows from.
    pub(crate) backoff: Nanos,
    /// The budget was empty.
    pub(crate) owed: Option<Debt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Debt {
    /// How long time alone needs to earn the token.
    pub(crate) expected: Nanos,
    /// How long a call with a number of retries may wait for it.
    pub(crate) patience: Nanos,
}

/// What a retry takes from the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Price {
    Token,
    /// A token, and one of the few that are allowed at a server that says that it is overloaded.
    Overload,
}

fn stop_if(applies: bool, reason: GiveUpReason) -> Result<(), GiveUpReason> {
    if applies { Err(reason) } else { Ok(()) }
}

/// The rules that do not depend on the length of the wait.
pub(crate) fn rule_out(settings: &Settings, facts: &Facts) -> Result<(), GiveUpReason> {
    let (verdict, limited) = (&facts.verdict, !settings.unlimited());
    stop_if(!verdict.transient, GiveUpReason::Permanent)?;
    stop_if(!facts.repeatable, GiveUpReason::NotIdempotent)?;
    stop_if(verdict.class == Class::DoNotRetry, GiveUpReason::NestedGaveUp)?;
    if limited {
        let retried_below = facts.nested_gave_up || verdict.already_retried;
        stop_if(retried_below && settings.retry_nested != Some(true), GiveUpReason::NestedGaveUp)?;
        stop_if(facts.progress.retries >= settings.retries(), GiveUpReason::RetriesExhausted)?;
    }
    stop_if(facts.stopped, GiveUpReason::Stopped)?;
    if limited {
        stop_if(facts.shut_for.is_some(), GiveUpReason::BreakerOpen)?;
        let is_too_long = facts.longest_hint() > Some(settings.max_retry_after());
        stop_if(is_too_long, GiveUpReason::RetryAfterTooLong)?;
    }
    Ok(())
}

/// Applies the rules in order. `take_token` is called last, and only if all else allows a retry.
/// Where there is no token, it says how long one will take, if one may be waited for.
pub(crate) fn decide(
    settings: &Settings,
    facts: &Facts,
    mut random: impl FnMut() -> f64,
    take_token: impl FnOnce(Price) -> Result<(), Option<Nanos>>,
) -> Result<Wait, GiveUpReason> {
    rule_out(settings, facts)?;
    let limited = !settings.unlimited();
    // A quota is seldom renewed sooner, so earlier retries would be spent for nothing.
    let awaits_quota = facts.verdict.over_quota
        && facts.longest_hint().is_none()
        && settings.base_delay.is_none()
        && facts.delay.is_none();
    let spacing = Settings {
        base_delay: awaits_quota.then_some(QUOTA_BASE_DELAY).or(settings.base_delay),
        ..*settings
    };
    let (kind, backoff) = match facts.delay {
        // The user's own schedule gets no jitter.
        Some(delay) => (Backoff::Constant, delay),
        None => (settings.backoff(), spacing.wait(facts.progress, random())),
    };
    let hinted = facts.longest_hint().map_or(Nanos::ZERO, |hint| {
        let stretched = kind.stretch(hint, random());
        if limited { stretched } else { stretched.min(settings.max_retry_after()) }
    });
    let length = if facts.no_delays { Nanos::ZERO } else { backoff.max(hinted) };

    let (until_quota, max_wait) = facts.quota.unwrap_or_default();
    stop_if(limited && until_quota > length + max_wait, GiveUpReason::RateLimited)?;
    let until_open = facts.shut_for.unwrap_or_default();
    let until_admitted = length.max(until_open).max(until_quota);
    let too_late = |wait: Nanos| facts.time_left.is_some_and(|left| wait >= left);
    stop_if(too_late(until_admitted), GiveUpReason::OutOfTime)?;
    if facts.verdict.is_conflict() {
        return Ok(Wait { length, backoff, owed: None });
    }
    let is_heeded = awaits_quota || hinted > Nanos::ZERO;
    let price = if limited && facts.verdict.says_overloaded() && !is_heeded {
        Price::Overload
    } else {
        Price::Token
    };
    let Err(expected) = take_token(price) else { return Ok(Wait { length, backoff, owed: None }) };
    let expected = expected.ok_or(GiveUpReason::BudgetExhausted)?;
    let patience =
        if limited { remaining_backoffs(&spacing, facts).max(length) } else { Nanos::MAX };
    // Timeouts may come from a queue. A line of their retries would fill it again at the first
    // successes, and only a breaker would stop that.
    let may_relapse = limited && facts.verdict.class == Class::Timeout && !facts.has_breaker;
    stop_if(may_relapse || patience == Nanos::ZERO, GiveUpReason::BudgetExhausted)?;
    stop_if(!limited && too_late(expected), GiveUpReason::OutOfTime)?;
    Ok(Wait { length, backoff, owed: Some(Debt { expected, patience }) })
}

/// The longest that the waits before all the retries that are left could take.
fn remaining_backoffs(settings: &Settings, facts: &Facts) -> Nanos {
    let left = settings.retries().saturating_sub(facts.progress.retries);
    if facts.no_delays {
        return Nanos::ZERO;
    }
    let (mut total, mut wait, mut progress) = (Nanos::ZERO, Nanos::ZERO, facts.progress);
    // After so many doublings, every backoff has reached its cap.
    let growing = left.min(u64::BITS);
    for _ in 0..growing {
        wait = facts.delay.unwrap_or_else(|| settings.wait(progress, 1.0));
        (total, progress) = (total + wait, progress.after(wait));
    }
    total + wait.times((left - growing).into())
}

#[cfg(test)]
mod tests {
    use GiveUpReason::*;

    use super::*;
    use crate::options::settings::UNLIMITED;

    const SECOND: Nanos = Nanos::from_millis(1_000);

    struct Case {
        settings: Settings,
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
            facts: Facts {
                verdict: Verdict::transient("down"),
                repeatable: true,
                nested_gave_up: false,
                hint: None,
                progress: Progress::default(),
                shut_for: None,
                has_breaker: false,
                quota: None,
                time_left: None,
                no_delays: false,
                stopped: false,
                delay: None,
            },
            token: true,
        };
        edit(&mut case);
        let mut asked = false;
        let decision = decide(
            &case.settings,
            &case.facts,
            || 1.0,
            |_| {
                asked = true;
                if case.token { Ok(()) } else { Err(case.settings.unlimited().then_some(SECOND)) }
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

    const RULES: [Rule; 9] = [
        (Permanent, |case| case.facts.verdict.transient = false),
        (NotIdempotent, |case| case.facts.repeatable = false),
        (NestedGaveUp, |case| case.facts.nested_gave_up = true),
        (RetriesExhausted, |case| case.facts.progress.retries = 2),
        (Stopped, |case| case.facts.stopped = true),
        (BreakerOpen, |case| case.facts.shut_for = Some(SECOND)),
        (RetryAfterTooLong, |case| case.facts.hint = Some(SECOND.times(61))),
        (OutOfTime, |case| case.facts.time_left = Some(SECOND)),
        (BudgetExhausted, |case| case.token = false),
    ];

    #[test]
    fn the_first_rule_that_applies_ends_the_call() {
        for (set, unlimited) in (0..512).flat_map(|set| [(set, false), (set, true)]) {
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
                !unlimited || matches!(reason, Permanent | NotIdempotent | Stopped | OutOfTime)
            };
            assert_eq!(
                decision.err(),
                rules().map(|rule| rule.0).find(ends),
                "{set:08b} {unlimited}"
            );
            assert!(decision.is_err() || decision.unwrap().owed.is_some() == (set >= 256));
        }
    }

    #[test]
    fn retries_below_count_unless_the_call_opts_out() {
        assert_eq!(decided(|case| case.facts.verdict.already_retried = true), Err(NestedGaveUp));
        assert!(
            decided(
                |case| (case.facts.nested_gave_up, case.settings.retry_nested) = (true, Some(true))
            )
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
        assert!(decided(|case| case.facts.time_left = Some(SECOND + Nanos::new(1))).is_ok());
        assert!(decided(|case| case.facts.progress.retries = 1).is_ok());
        let opens_too_late = decided(|case| {
            case.settings.retries = Some(UNLIMITED);
            (case.facts.shut_for, case.facts.time_left) = (Some(minute), Some(minute));
        });
        assert_eq!(opens_too_late, Err(OutOfTime));
    }
}
