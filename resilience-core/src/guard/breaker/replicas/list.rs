//! What the calls of one function to one list of endpoints have in common.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicUsize};

use super::key::keys;
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::sync::{Mutex, lock};
use crate::base::time::{Nanos, Time};
use crate::classify::transient::Outcome;
use crate::guard::family::{DEFAULT_MAX_KEYS, Members};
use crate::report::environment::Environment;

/// The lists that a process remembers. The least recently used is forgotten first.
const MAX_LISTS: u32 = 1_024;
/// An endpoint is down after this many failures in a row, whatever its breaker says.
const DOWN_AFTER: u32 = 5;
/// While every endpoint is down and shut out, one attempt goes through in this long.
const TRICKLE_GAP: Nanos = Nanos::from_millis(200);

pub(crate) struct EndpointLists {
    secret: RandomState,
    known: Mutex<Members<List, ()>>,
    /// Apart from the lists, since one endpoint may be in many, or in one that is shuffled.
    streaks: Mutex<Members<Streak, ()>>,
}

impl Default for EndpointLists {
    fn default() -> Self {
        Self {
            secret: RandomState::new(),
            known: Mutex::new(Members::new(())),
            streaks: Mutex::new(Members::new(())),
        }
    }
}

impl EndpointLists {
    fn streak(&self, function: &Name, endpoint: &str) -> Ref<Streak> {
        let digest = format!("{:x}", self.secret.hash_one((function, endpoint)));
        lock(&self.streaks).get(&digest, DEFAULT_MAX_KEYS, |_, ()| Streak {
            failures_in_a_row: AtomicU32::new(0),
            trickled_until: AtomicI64::new(i64::MIN),
        })
    }
}

struct Streak {
    failures_in_a_row: AtomicU32,
    /// The end of the gap after the last attempt that trickled through to it.
    trickled_until: AtomicI64,
}

pub(super) struct Endpoint {
    pub(super) key: Name,
    streak: Ref<Streak>,
}

impl Endpoint {
    pub(super) fn is_down(&self) -> bool {
        self.streak.failures_in_a_row.load(Relaxed) >= DOWN_AFTER
    }
}

/// The endpoint of one attempt.
pub(crate) struct Destination {
    pub(super) list: Ref<List>,
    /// Its place in the list.
    pub(crate) at: usize,
}

impl Destination {
    pub(crate) fn record(&self, outcome: Outcome) {
        let Some(Endpoint { streak, .. }) = self.list.endpoints.get(self.at) else { return };
        let _ = streak.failures_in_a_row.fetch_update(Relaxed, Relaxed, |run| match outcome {
            Outcome::Success => (run > 0).then_some(0),
            Outcome::Failure => (run < DOWN_AFTER).then_some(run + 1),
            Outcome::Ignore => None,
        });
    }
}

/// Each list has its own turn. With one between them, calls that alternate between two lists
/// of two would never reach half of the endpoints.
pub(super) struct List {
    pub(super) endpoints: Vec<Endpoint>,
    turn: AtomicUsize,
}

impl List {
    pub(super) fn of(lists: &EndpointLists, function: &Name, endpoints: &[&str]) -> Ref<Self> {
        let digest =
            format!("{}:{:x}", endpoints.len(), lists.secret.hash_one((function, endpoints)));

        lock(&lists.known).get(&digest, MAX_LISTS, |_, ()| {
            let keyed = keys(endpoints, &lists.secret).into_iter().zip(endpoints);
            let laps = endpoints.len().saturating_mul(endpoints.len());
            Self {
                endpoints: keyed
                    .map(|(key, text)| Endpoint { key, streak: lists.streak(function, text) })
                    .collect(),
                // Processes that make one call each must not all start at the head.
                turn: AtomicUsize::new(
                    (Environment::current().first_turn() * laps as f64) as usize,
                ),
            }
        })
    }

    /// Uses up `count` turns, and gives the first.
    pub(super) fn take_turns(&self, count: usize) -> usize {
        self.turn.fetch_add(count, Relaxed)
    }

    /// If an attempt is due to go through, the position in `order` of the endpoint that has gone
    /// longest without one. No rhythm of calls can then keep them from an endpoint.
    pub(super) fn trickle(&self, order: &[usize], now: Time) -> Option<usize> {
        let until = |at: usize| &self.endpoints[at].streak.trickled_until;
        let seen =
            order.iter().enumerate().map(|(position, &at)| (until(at).load(Relaxed), at, position));
        let (oldest, at, position) = seen.min()?;
        let is_due = (0..self.endpoints.len()).all(|at| until(at).load(Relaxed) <= now.0);
        let claim = || until(at).compare_exchange(oldest, (now + TRICKLE_GAP).0, Relaxed, Relaxed);
        (is_due && claim().is_ok()).then_some(position)
    }
}
