//! Reads the figures as an operator would, and says what to change.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::records::{FunctionSnapshot, Snapshot};
use crate::base::columns::percent;
use crate::base::shared::Ref;
use crate::base::text::escaped;
use crate::base::time::Time;
use crate::guard::breaker::BreakerSnapshot;
use crate::registry::function::Function;
use crate::report::advice::Advice;
use crate::report::event::{BreakerState, GiveUpReason};
use crate::report::trouble::Reading;

/// Fewer timeouts than this, or a smaller share of attempts, are what retries are for.
const MANY_TIMEOUTS: u64 = 5;
const TIMEOUT_SHARE: f64 = 0.1;
/// How far up its callers a timeout is compared.
const MAX_CALLERS: usize = 64;
/// A give-up that is older is no longer pressing.
const RECENT: Duration = Duration::from_secs(300);

/// `functions` is in the order of the snapshot's.
pub(super) fn about(snapshot: &Snapshot, functions: &[Ref<Function>], now: Time) -> Vec<String> {
    let by_name: HashMap<_, _> =
        snapshot.functions.iter().map(|one| (one.name.as_str(), one)).collect();
    let misfits: Vec<_> = snapshot
        .functions
        .iter()
        .filter_map(|one| Some((one, tightest_caller(one, &by_name)?)))
        .collect();
    // Something else explains their timeouts.
    let cut_short: HashSet<_> = misfits.iter().map(|(_, caller)| &caller.name).collect();
    let in_part = snapshot
        .breakers
        .iter()
        .filter(|it| !it.troubled_keys.is_empty() && it.open_keys < it.keys);
    let in_part: HashSet<_> = in_part.map(|it| &it.name).collect();

    let (mut pressing, mut timeouts, mut lasting) = (Vec::new(), Vec::new(), Vec::new());
    for (one, function) in snapshot.functions.iter().zip(functions) {
        let say = |text: String| format!("`{}`: {text}", function.name);
        pressing.extend(function.trouble.about_its_run(&function.counters).map(say));
        for advice in Advice::ALL.into_iter().filter(|advice| function.advised.of(*advice)) {
            let is_about_repeats = !matches!(advice, Advice::NoFallback | Advice::Unrecognised);
            let is_recent = one
                .latest_give_ups
                .iter()
                .any(|it| it.reason == GiveUpReason::NotIdempotent && it.ago < RECENT);
            if is_about_repeats && is_recent && one.withheld_retries > 0 {
                pressing.push(say(format!(
                    "{} of its failures got no retry: {}",
                    one.withheld_retries,
                    advice.in_short()
                )));
            } else {
                lasting.push(say(advice.in_short().to_owned()));
            }
        }
        let breaker = one.settings.as_ref().and_then(|it| it.breaker.as_ref());
        if !cut_short.contains(&one.name) && !breaker.is_some_and(|name| in_part.contains(name)) {
            let lately = function.trouble.lately(&function.counters, now);
            timeouts.extend(lately.and_then(|lately| about_timeouts(one, lately)).map(say));
        }
    }
    for (inner, caller) in misfits {
        if caller.timeouts > 0 { &mut pressing } else { &mut lasting }
            .extend(about_a_misfit(inner, caller));
    }
    let breakers = snapshot.breakers.iter().filter_map(|it| about_a_breaker(it, snapshot));
    pressing.into_iter().chain(timeouts).chain(breakers).chain(lasting).collect()
}

fn limit(function: &FunctionSnapshot) -> Option<Duration> {
    let settings = function.settings.as_ref()?;
    settings.timeout.into_iter().chain(settings.total_timeout).min()
}

/// The caller, near or far, that allows the least time, if that is no more than the function's own timeout.
fn tightest_caller<'a>(
    inner: &FunctionSnapshot,
    by_name: &HashMap<&str, &'a FunctionSnapshot>,
) -> Option<&'a FunctionSnapshot> {
    let (own, mut above) = (inner.settings.as_ref()?.timeout?, Vec::<&FunctionSnapshot>::new());
    let mut callers = &inner.callers;
    for visited in 0..MAX_CALLERS {
        for caller in callers.iter().filter_map(|name| by_name.get(name.as_str())) {
            if caller.name != inner.name && above.iter().all(|known| known.name != caller.name) {
                above.push(caller);
            }
        }
        let Some(caller) = above.get(visited) else { break };
        callers = &caller.callers;
    }
    above
        .into_iter()
        .filter(|it| limit(it).is_some_and(|limit| limit <= own))
        .min_by_key(|it| limit(it))
}

fn about_a_misfit(inner: &FunctionSnapshot, caller: &FunctionSnapshot) -> Option<String> {
    let (own, allowed, name) =
        (inner.settings.as_ref()?.timeout?, limit(caller)?, escaped(&inner.name));
    Some(format!(
        "`{name}`: its timeout of {own:?} cannot fit in the {allowed:?} that its caller `{}` allows, so a slow attempt is \
         cut off before it can be retried; set `timeout` well below {allowed:?} under `[functions.\"{name}\"]` in the config, or raise the caller's",
        escaped(&caller.name)
    ))
}

fn about_timeouts(
    function: &FunctionSnapshot,
    Reading { attempts, successes, timeouts }: Reading,
) -> Option<String> {
    let share = (timeouts as f64 / attempts.max(1) as f64).min(1.0);
    let limit = limit(function).filter(|_| timeouts >= MANY_TIMEOUTS && share >= TIMEOUT_SHARE)?;
    let option = if function.settings.as_ref()?.timeout == Some(limit) {
        "timeout"
    } else {
        "total_timeout"
    };
    let cause = match successes {
        0 => "none succeeds, so the timeout is too short unless the dependency hangs",
        _ => "the others succeed, so the timeout is likely too short",
    };
    Some(format!(
        "{} of its recent attempts reach the timeout of {limit:?} and {cause}; try `{option} = \"{:?}\"` under `[functions.\"{}\"]` in the config",
        percent(share),
        limit.saturating_mul(3),
        escaped(&function.name)
    ))
}

fn about_a_breaker(breaker: &BreakerSnapshot, snapshot: &Snapshot) -> Option<String> {
    let (name, troubled) = (
        escaped(&breaker.name),
        (breaker.open_keys + breaker.limited_keys).max(breaker.troubled_keys.len() as u64),
    );
    let text = match breaker.state {
        _ if breaker.forced => format!("it is forced {}; lift that with `reset()`, or where it was set", breaker.state),
        BreakerState::Closed if troubled == 0 => return None,
        BreakerState::Closed if breaker.troubled_keys.iter().all(|key| key.forced) => {
            format!("code has forced some of its keys ({}); lift that with `key(..).reset()`", breaker.name_keys(3))
        }
        BreakerState::Closed => format!(
            "it has trouble with {troubled} of its {} hosts or `per` values ({}){}; repair or remove what is behind each, which is probed \
             and let back in by itself",
            breaker.keys,
            breaker.name_keys(3),
            if troubled < breaker.keys { ", and the others are healthy" } else { "" },
        ),
        BreakerState::Limited => "its dependency is overloaded, so fewer attempts are let in at once; add capacity or send less".to_owned(),
        _ => "its dependency is failing, so calls are refused; repair the dependency, and the breaker closes by itself".to_owned(),
    };
    let remark = if breaker.observe && !breaker.forced {
        " (it only observes, so nothing is held back)"
    } else {
        ""
    };
    let uses = |it: &&FunctionSnapshot| {
        it.settings.as_ref().is_some_and(|it| it.breaker.as_ref() == Some(&breaker.name))
    };
    let user = snapshot
        .functions
        .iter()
        .filter(uses)
        .max_by_key(|it| it.calls - it.successes.min(it.calls));
    let user = user.map(|it| format!(" of `{}`", escaped(&it.name))).unwrap_or_default();
    Some(format!("breaker `{name}`{user}: {text}{remark}"))
}
