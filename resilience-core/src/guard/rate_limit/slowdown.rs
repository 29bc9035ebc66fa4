//! Going slower than the configured rate, after one pause has led to another.
//!
//! The attempts that a pause holds back leave it at the full rate. If that is more than the server
//! takes, they draw the next pause, and little gets through for as long as calls keep coming.

use crate::base::time::{Nanos, Time};

/// A pause that starts this soon after the last one ended is a relapse.
const RELAPSE: Nanos = Nanos::from_millis(10_000);
/// Each relapse stretches the interval by this much, and each second takes a little back.
const SLOWER: f64 = 1.4;
const LEFT_AFTER_A_SECOND: f64 = 0.98;
/// By then it is well past the pace that drew the last pause. With no other since, the cause has gone.
const CAREFUL_SECONDS: f64 = 25.0;
const LEFT_AFTER_A_LATER_SECOND: f64 = 0.7;
const MOST_TIMES_SLOWER: u64 = 32;
/// With no rate to go by, the longest interval. It is dropped once it has shrunk to a few microseconds.
const LONGEST_GUESS: Nanos = Nanos::from_millis(1_000);
const GUESS_LASTS: Nanos = Nanos::from_millis(60_000);

/// The same rule runs in a fleet's script, which is given these, in this order.
#[cfg(feature = "fleet")]
pub(crate) const SLOWDOWN: [f64; 6] = [
    RELAPSE.nanos() as f64 / 1e9,
    SLOWER,
    MOST_TIMES_SLOWER as f64,
    LEFT_AFTER_A_SECOND,
    CAREFUL_SECONDS,
    LEFT_AFTER_A_LATER_SECOND,
];

#[derive(Debug, Default)]
pub(super) struct Slowdown {
    /// The interval as of the end of the last pause, if it was stretched.
    stretched: Option<Nanos>,
    /// When that pause began, and the attempts since.
    began: Time,
    attempts: u64,
}

impl Slowdown {
    /// The interval to use in place of `configured`, this long after the last pause ended.
    #[inline]
    pub(super) fn interval(&self, configured: Nanos, since: Nanos) -> Nanos {
        match self.stretched {
            Some(stretched) if configured > Nanos::ZERO || since < GUESS_LASTS => {
                let seconds = since.duration().as_secs_f64();
                let left = LEFT_AFTER_A_SECOND.powf(seconds.min(CAREFUL_SECONDS))
                    * LEFT_AFTER_A_LATER_SECOND.powf((seconds - CAREFUL_SECONDS).max(0.0));
                stretched.scaled(left).max(configured)
            }
            _ => configured,
        }
    }

    /// Counts an attempt, and gives its interval.
    #[inline]
    pub(super) fn pay(&mut self, configured: Nanos, cost: u32, since: Nanos) -> Nanos {
        let interval = self.interval(configured, since);
        self.attempts += u64::from(cost);
        if interval == configured {
            self.stretched = None;
        }
        interval
    }

    pub(super) fn start_pause(&mut self, configured: Nanos, since: Nanos, waiting: u64, now: Time) {
        let (mut current, mut longest) =
            (self.interval(configured, since), configured.times(MOST_TIMES_SLOWER));
        let is_relapse = since < RELAPSE || current > configured;
        if configured == Nanos::ZERO {
            longest = LONGEST_GUESS;
            if current == Nanos::ZERO {
                current = (now - self.began).divided_by((self.attempts + waiting).max(1));
            }
        }
        let stretched = is_relapse.then(|| current.scaled(SLOWER).min(longest));
        *self = Self { stretched, began: now, attempts: 0 };
    }
}
