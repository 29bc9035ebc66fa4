//! What a breaker shows of itself: its snapshot.

use crate::base::mask::masked;
use crate::guard::observer;
use std::time::Duration;

use super::SharedBreaker;
use super::rules::Mode;
use super::window::Tally;
use crate::base::columns::{Row, or_dash, percent, rounded, row};
use crate::base::name::Name;
use crate::base::record::record;
use crate::base::sync::lock;
use crate::base::time::{Nanos, Time};
use crate::report::event::{BreakerState, TransitionCause};

record! {
    /// One breaker. Its rates and history take in the breakers of its `per` values.
    pub struct BreakerSnapshot {
        /// Its name.
        pub name: String,
        /// The state for calls without `per`.
        pub state: BreakerState,
        /// Whether `force_open`, `force_closed`, the fleet or a config's `force` holds it there.
        pub forced: bool,
        /// The attempts in the window. Until it closes again, an opened breaker shows its last one.
        pub window_attempts: u64,
        /// The share of them that failed.
        pub failure_rate: f64,
        /// The share of them that were slow.
        pub slow_rate: f64,
        /// Times it opened, reopenings included.
        pub times_opened: u64,
        /// The time spent open, up to now. Time half-open is not part of it.
        #[cfg_attr(feature = "serde", serde(rename = "time_open_seconds", serialize_with = "crate::base::record::seconds"))]
        pub time_open: Duration,
        /// Why it last opened.
        pub last_cause: Option<TransitionCause>,
        /// Half-open rounds that closed it.
        pub rounds_closed: u64,
        /// Half-open rounds that reopened it.
        pub rounds_reopened: u64,
        /// The `per` values that it keeps a breaker for.
        pub keys: u64,
        /// How many of those are open.
        pub open_keys: u64,
        /// Whether it is [adaptive](crate::BreakerConfig::adaptive).
        pub adaptive: bool,
        /// While it is limited, the attempts that it admits at once. Below 1, it rests between them.
        pub limit: Option<f64>,
        /// How many of its keys are limited.
        pub limited_keys: u64,
        /// The first 100, by name, of its keys and endpoints that are not closed.
        pub troubled_keys: Vec<KeySnapshot>,
        /// Whether it only observes.
        pub observe: bool,
        /// Attempts that it let through only because of that.
        pub would_refuse: u64,
    }

    /// The breaker of one `per` value or endpoint.
    pub struct KeySnapshot {
        /// The value, as logs show it: whole if it is a host name or has at most 16 bytes, and otherwise as its
        /// start and a digest.
        pub key: String,
        /// Its state.
        pub state: BreakerState,
        /// Whether something holds it there.
        pub forced: bool,
    }
}

const MAX_KEYS_LISTED: usize = 100;

fn first_by_name(mut keys: Vec<(Name, BreakerState, bool)>) -> Vec<KeySnapshot> {
    keys.sort_unstable_by(|(one, ..), (other, ..)| one.as_str().cmp(other));
    let shown = |(key, state, forced): (Name, _, _)| KeySnapshot {
        key: masked(&key).into_owned(),
        state,
        forced,
    };
    keys.into_iter().take(MAX_KEYS_LISTED).map(shown).collect()
}

impl SharedBreaker {
    pub(crate) fn snapshot(&self, now: Time) -> BreakerSnapshot {
        let (mut own, mut window, mut open_for) = (None, Tally::default(), Nanos::ZERO);
        let (mut keys, mut open_keys, mut limited_keys, mut troubled) = (0, 0, 0, Vec::new());
        self.update_all(
            now,
            |_| {},
            |breaker, machine, _| {
                let (state, is_open) = (machine.state, machine.state == BreakerState::Open);
                window.add(machine.rates());
                if is_open {
                    open_for = open_for + (now - machine.since);
                }
                let Some(key) = &breaker.key else {
                    own = Some((
                        state,
                        machine.mode != Mode::Automatic,
                        machine.is_adaptive(),
                        machine.limit(),
                    ));
                    return None;
                };
                keys += 1;
                open_keys += u64::from(is_open);
                limited_keys += u64::from(state == BreakerState::Limited);
                if state != BreakerState::Closed {
                    troubled.push((key.clone(), state, machine.mode != Mode::Automatic));
                }
                None
            },
        )();
        let (state, forced, adaptive, limit) =
            own.unwrap_or((BreakerState::Closed, false, false, None));
        let mut history = *lock(&self.history);
        history.add_time_open(open_for);
        BreakerSnapshot {
            name: self.name.as_str().to_owned(),
            state,
            forced,
            window_attempts: window.calls,
            failure_rate: window.failure_rate(),
            slow_rate: window.slow_rate(),
            times_opened: history.times_opened,
            time_open: history.time_open,
            last_cause: history.last_opened_by,
            rounds_closed: history.rounds_closed,
            rounds_reopened: history.rounds_reopened,
            keys,
            open_keys,
            adaptive,
            limit,
            limited_keys,
            troubled_keys: first_by_name(troubled),
            observe: self.observer.is_on(),
            would_refuse: self.observer.would_refuse(),
        }
    }
}

impl BreakerSnapshot {
    pub(crate) const COLUMNS: &str =
        "BREAKER|STATE|FAILED|SLOW|OPENED|TIME OPEN|LAST CAUSE|PROBE ROUNDS";

    /// Such as "a is open, b is limited, and 7 more".
    pub(crate) fn name_keys(&self, most: usize) -> String {
        let all = self.troubled_keys.len().max((self.open_keys + self.limited_keys) as usize);
        let named =
            self.troubled_keys.iter().take(most).map(|it| format!("{} is {}", it.key, it.state));
        let rest = (all > most).then(|| format!("and {} more", all - most));
        named.chain(rest).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn row(&self) -> Row {
        let mut state = self.state.to_string();
        if let Some(limit) = self.limit {
            state += &format!(" to {limit:.1}");
        }
        if self.forced {
            state += " (forced)";
        }
        if self.keys > 0 {
            state += &format!(", {} of {} keys open", self.open_keys, self.keys);
        }
        if self.limited_keys > 0 {
            state += &format!(", {} limited", self.limited_keys);
        }
        state += &observer::remark(self.observe, self.would_refuse);
        let failed = format!("{} of {}", percent(self.failure_rate), self.window_attempts);
        let mut rounds =
            format!("{} closed, {} reopened", self.rounds_closed, self.rounds_reopened);
        if !self.troubled_keys.is_empty() {
            rounds += &format!("; {}", self.name_keys(3));
        }
        let (slow, cause) = (percent(self.slow_rate), or_dash(self.last_cause));
        row![
            self.name,
            state,
            failed,
            slow,
            self.times_opened,
            rounded(self.time_open),
            cause,
            rounds
        ]
    }
}
