//! What `per` values had spent when `max_keys` pushed them out. Otherwise, enough values in turn
//! would each come back to a fresh quota.

use std::collections::HashMap;
use std::hash::BuildHasher;

use crate::base::time::{Nanos, Time};

/// The most that are told apart. Each takes 16 bytes.
const CAPACITY: usize = 200_000;
/// While it is full, it looks this often for debts that time has paid.
const SWEEP_GAP: Nanos = Nanos::from_millis(1_000);

#[derive(Debug, Default)]
pub(super) struct Evicted {
    /// By a digest of the value.
    spent_until: HashMap<u64, Time>,
    /// The latest of those that found no room. Any unknown value may be one of them.
    overflow: Option<Time>,
    swept: Option<Time>,
}

impl Evicted {
    pub(super) fn remember(&mut self, key: &str, spent_until: Time, now: Time) {
        if spent_until <= now || Some(spent_until) == self.overflow {
            return;
        }
        let is_full = self.spent_until.len() >= self.spent_until.capacity().min(CAPACITY);
        if is_full && self.swept.is_none_or(|last| now - last >= SWEEP_GAP) {
            self.spent_until.retain(|_, until| *until > now);
            self.swept = Some(now);
        }
        if self.spent_until.len() < CAPACITY {
            self.spent_until.insert(self.spent_until.hasher().hash_one(key), spent_until);
        } else {
            self.overflow = self.overflow.max(Some(spent_until));
        }
    }

    pub(super) fn recall(&mut self, key: &str) -> Option<Time> {
        let known = self.spent_until.remove(&self.spent_until.hasher().hash_one(key));
        known.or(self.overflow)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_its_capacity_it_assumes_the_worst_until_time_makes_room() {
        let (mut evicted, minute) = (Evicted::default(), Time(60_000_000_000));
        (0..CAPACITY).for_each(|key| evicted.remember(&key.to_string(), minute, Time(0)));
        assert_eq!(evicted.recall("new"), None);
        evicted.remember("one too many", minute, Time(0));
        assert_eq!(evicted.recall("one too many"), Some(minute));
        assert_eq!(evicted.spent_until.len(), CAPACITY);
        evicted.remember("later", Time(2 * minute.0), minute);
        assert_eq!(evicted.spent_until.len(), 1);
    }
}
