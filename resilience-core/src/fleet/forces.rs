//! What operators have forced, as one member remembers it.
//!
//! The latest entry for a name wins, and a reset is an entry too. So members can put back what a
//! restart or a failover lost, without bringing back a force that was lifted.

use std::collections::BTreeMap;

use crate::base::name::MAX_NAME_BYTES;
use crate::base::time::{Nanos, Time};
use crate::guard::membership::Force;

/// The most that are forced at once.
pub(super) const MOST_NAMES: usize = 256;
/// When there are this many, the oldest that forces nothing makes room.
const MOST_ENTRIES: usize = 2 * MOST_NAMES;
/// The script's numbers are exact up to here.
const MOST_DIGITS: usize = 15;

const WORDS: [(&str, Option<Force>); 3] =
    [("open", Some(Force::Open)), ("closed", Some(Force::Closed)), ("none", None)];

/// Times are Unix milliseconds on Redis's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ForceEntry {
    /// Zero for a new one, whose `end` is then its length.
    pub(super) stamp: u64,
    pub(super) force: Option<Force>,
    /// Zero if it has none.
    pub(super) end: u64,
}

impl ForceEntry {
    pub(super) fn word(&self) -> &'static str {
        WORDS.iter().find(|(_, force)| *force == self.force).map_or("none", |(word, _)| word)
    }

    fn parse(value: &[u8]) -> Option<Self> {
        let number = |text: &str| {
            let is_plain = text.len() <= MOST_DIGITS && text.bytes().all(|it| it.is_ascii_digit());
            text.parse().ok().filter(|_| is_plain)
        };
        let (stamp, rest) = std::str::from_utf8(value).ok()?.split_once(' ')?;
        let (word, end) = rest.split_once(' ')?;
        let (_, force) = WORDS.into_iter().find(|(known, _)| *known == word)?;
        Some(Self { stamp: number(stamp).filter(|stamp| *stamp > 0)?, force, end: number(end)? })
    }
}

#[derive(Debug)]
struct KnownForce {
    entry: ForceEntry,
    /// On this process's clock, so that it ends without Redis.
    ends: Time,
}

impl KnownForce {
    fn force(&self, now: Time) -> Option<Force> {
        self.entry.force.filter(|_| now < self.ends)
    }
}

#[derive(Debug, Default)]
pub(super) struct Forces(BTreeMap<String, KnownForce>);

/// What a reading of Redis showed.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct ForcesRead {
    /// The entries that Redis should have, and has not.
    pub(super) lost: Vec<(String, ForceEntry)>,
    pub(super) unreadable: usize,
}

impl Forces {
    pub(super) fn merge(
        &mut self,
        stored: &[(Vec<u8>, Vec<u8>)],
        redis_now: u64,
        now: Time,
    ) -> ForcesRead {
        let read: BTreeMap<_, _> = (stored.iter())
            .filter_map(|(name, value)| {
                Some((std::str::from_utf8(name).ok()?, ForceEntry::parse(value)?))
            })
            .filter(|(name, _)| name.len() <= MAX_NAME_BYTES)
            .collect();
        for (&name, &entry) in &read {
            let is_news =
                |known: &KnownForce| known.entry != entry && known.entry.stamp <= entry.stamp;
            if self.0.get(name).is_none_or(is_news) {
                let left = Nanos::from_millis(entry.end.saturating_sub(redis_now));
                let ends = if entry.end == 0 { Time::NEVER } else { now + left };
                self.0.insert(name.to_owned(), KnownForce { entry, ends });
            }
        }
        if let Some(excess @ 1..) = self.0.len().checked_sub(MOST_ENTRIES) {
            let worth = |known: &KnownForce| (known.force(now).is_some(), known.entry.stamp);
            let mut all: Vec<_> =
                self.0.iter().map(|(name, it)| (worth(it), name.clone())).collect();
            all.sort();
            all[..excess].iter().for_each(|(_, name)| _ = self.0.remove(name));
        }
        let is_lost = |name: &str, known: &KnownForce| match read.get(name) {
            Some(entry) => entry.stamp < known.entry.stamp,
            None => stored.len() < MOST_ENTRIES || known.force(now).is_some(),
        };
        let lost = self.0.iter().filter(|(name, known)| is_lost(name, known));
        let lost = lost.map(|(name, known)| (name.clone(), known.entry)).collect();
        ForcesRead { lost, unreadable: stored.len() - read.len() }
    }

    pub(super) fn in_force(&self, now: Time) -> BTreeMap<String, Force> {
        self.0.iter().filter_map(|(name, known)| Some((name.clone(), known.force(now)?))).collect()
    }

    pub(super) fn next_end(&self, now: Time) -> Time {
        let ends = self.0.values().filter(|known| known.force(now).is_some()).map(|it| it.ends);
        ends.min().unwrap_or(Time::NEVER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time(0);

    fn stored(entries: &[(&str, &str)]) -> Vec<(Vec<u8>, Vec<u8>)> {
        entries
            .iter()
            .map(|(name, value)| (name.as_bytes().into(), value.as_bytes().into()))
            .collect()
    }

    #[test]
    fn an_older_entry_neither_wins_nor_stays() {
        let mut forces = Forces::default();
        assert_eq!(forces.merge(&stored(&[("a", "20 none 0")]), 30, NOW), ForcesRead::default());
        let found = forces.merge(&stored(&[("a", "10 open 0")]), 40, NOW);
        assert_eq!(found.lost, [("a".to_owned(), ForceEntry { stamp: 20, force: None, end: 0 })]);
        assert!(forces.in_force(NOW).is_empty());
    }

    #[test]
    fn an_end_is_kept_when_the_clock_of_redis_jumps() {
        let (mut forces, entries) = (Forces::default(), stored(&[("a", "1000 closed 6000")]));
        forces.merge(&entries, 1_000, NOW);
        forces.merge(&entries, 1, NOW);
        let end = NOW + Nanos::from_millis(5_000);
        assert_eq!(forces.next_end(NOW), end);
        assert_eq!(forces.in_force(end.before(Nanos::new(1)))["a"], Force::Closed);
        assert_eq!((forces.in_force(end).len(), forces.next_end(end)), (0, Time::NEVER));
    }

    #[test]
    fn what_cannot_be_read_forces_nothing() {
        let values = [
            "",
            "open",
            "1 ajar 0",
            "+1 open 0",
            "0 open 0",
            "1 open 0 0",
            "1 open 1000000000000000",
        ];
        for value in values {
            let mut forces = Forces::default();
            assert_eq!(forces.merge(&stored(&[("a", value)]), 1, NOW).unreadable, 1, "{value}");
            assert!(forces.in_force(NOW).is_empty());
        }
    }

    #[test]
    fn the_oldest_reset_is_forgotten_first() {
        let mut forces = Forces::default();
        forces.merge(&stored(&[("held", "1 open 0")]), 1, NOW);
        for stamp in 2..1_000 {
            forces.merge(&stored(&[(&stamp.to_string(), &format!("{stamp} none 0"))]), 1, NOW);
        }
        assert_eq!(forces.0.len(), MOST_ENTRIES);
        assert!(["held", "489", "999"].iter().all(|name| forces.0.contains_key(*name)));
    }
}
