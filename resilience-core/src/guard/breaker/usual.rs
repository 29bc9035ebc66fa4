//! Tells a dependency that hangs from a caller that is impatient.
//!
//! In a server, a caller's deadline may end every attempt before its own timeout does. If those all
//! counted, one caller could open the breaker for everyone. If none did, it would never open.
//!
//! Until a first answer there is no usual time, so only an attempt that nears its own timeout counts.
//! The alert `CallsCancelled` covers a hang that this misses.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::time::{Nanos, Time};
use crate::classify::transient::Outcome;
use crate::guard::ending::{Allowance, Ending};
use crate::guard::latency::Latency;

/// Less than this is never a long wait, however quick the answers have been.
const SHORTEST_HANG: Nanos = Nanos::from_millis(100);
/// A gap between answers that is shorter than this says nothing, however many attempts fall in it.
const SHORT_SILENCE: Nanos = Nanos::from_millis(2_000);
/// After this long without an answer, a few slow ones that led up to it excuse nothing.
const LONG_SILENCE: Nanos = Nanos::from_millis(10_000);
const NEVER: i64 = i64::MIN;

/// It is an estimate, so a racing update may be lost.
#[derive(Debug)]
pub(crate) struct UsualTime {
    latency: Latency,
    last_answer: AtomicI64,
    /// When the first attempt after that answer was cut short. Being idle is no silence.
    silent_since: AtomicI64,
}

impl Default for UsualTime {
    fn default() -> Self {
        Self {
            latency: Latency::default(),
            last_answer: AtomicI64::new(NEVER),
            silent_since: AtomicI64::new(NEVER),
        }
    }
}

impl UsualTime {
    /// Learns from an answer, or makes a failure of an attempt that waited long enough for one.
    pub(super) fn judge(&self, ending: Ending, had: Allowance, took: Nanos, now: Time) -> Outcome {
        match ending.outcome {
            Outcome::Success => self.learn(took, now),
            Outcome::Ignore if ending.unanswered && self.is_overdue(had, took, now) => {
                return Outcome::Failure;
            }
            Outcome::Ignore | Outcome::Failure => {}
        }
        ending.outcome
    }

    fn learn(&self, took: Nanos, now: Time) {
        self.latency.learn(took);
        self.last_answer.fetch_max(now.0, Relaxed);
        self.silent_since.store(NEVER, Relaxed);
    }

    fn is_overdue(&self, had: Allowance, took: Nanos, now: Time) -> bool {
        let last_answer = self.last_answer.load(Relaxed);
        let silent_since = self.silent_since.compare_exchange(NEVER, now.0, Relaxed, Relaxed);
        let silence = silent_since.map_or_else(|since| now - Time(since), |_| Nanos::ZERO);
        let usual =
            if silence >= LONG_SILENCE { self.latency.mean() } else { self.latency.slowest() };
        let near_timeout =
            took >= had.configured().divided_by(4).times(3) && took > usual + usual.divided_by(2);
        let far_beyond_usual = last_answer != NEVER
            && took >= usual.times(3).max(SHORTEST_HANG)
            && took >= had.callers().divided_by(2);
        silence >= SHORT_SILENCE && (near_timeout || far_beyond_usual)
    }
}
