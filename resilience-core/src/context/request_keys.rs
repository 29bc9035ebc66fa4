//! The idempotency keys that one call gives to its HTTP requests.
//!
//! Two writes under one key lose the second, and one write under two keys is made twice. So each
//! write of an attempt needs its own key, and must get the same one in the next attempt.

use std::collections::HashMap;

use uuid::Uuid;

/// The most targets, and the most unsent requests, that an attempt remembers.
const CAPACITY: usize = 4_096;

/// A method and a path, as the key that is derived from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target(Uuid);

impl Target {
    pub(crate) fn new(call_key: Uuid, method: &str, path: &str) -> Self {
        // No text has the byte 0xFF, so no step's name gives the same key.
        let name = [b"\xFF", method.as_bytes(), b" ", path.as_bytes()].concat();
        Self(Uuid::new_v5(&call_key, &name))
    }
}

/// Where a write comes among its attempt's writes to one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) target: Target,
    /// From 1.
    pub(crate) number: u64,
}

impl Place {
    pub(crate) fn first(target: Target) -> Self {
        Self { target, number: 1 }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RequestKeys {
    // Of the whole call.
    /// It has the call's own key.
    first: Option<Target>,
    warned: bool,
    /// A checkpoint followed a write that was keyed by its target.
    checkpointed: bool,

    // Of the latest attempt.
    writes: HashMap<Target, u64>,
    /// Writes to targets for which there was no room.
    overflow: u64,
    /// Keys of requests that may have been sent in a way that reports nothing back.
    unreported: HashMap<Uuid, Option<Place>>,
    /// The last write that was turned away, with a hash of what it asked for.
    vacant: Option<(Place, u64)>,
    /// By its first key and its content, the key that a resumed write was given. Its copies need it too.
    resumed: HashMap<(Uuid, u64), Uuid>,
}

impl RequestKeys {
    pub(crate) fn start_attempt(&mut self) {
        let Self { first, warned, checkpointed, .. } = *self;
        *self = Self { first, warned, checkpointed, ..Self::default() };
    }

    /// Unless a target has the call's own key already, none will get it.
    pub(crate) fn favour_no_target(&mut self) {
        self.first.get_or_insert(Target(Uuid::nil()));
    }

    pub(crate) fn checkpoint(&mut self) {
        self.checkpointed |= !self.writes.is_empty();
    }

    /// The place of one more write. It is an `Err` if there is no room for its target: the
    /// number is then still unique, but depends on the order of all such writes.
    pub(crate) fn count(&mut self, target: Target) -> Result<Place, Place> {
        if self.writes.len() >= CAPACITY && !self.writes.contains_key(&target) {
            self.overflow += 1;
            return Err(Place { target, number: self.overflow });
        }
        let number = self.writes.entry(target).or_default();
        *number += 1;
        Ok(Place { target, number: *number })
    }

    pub(crate) fn key(&mut self, call_key: Uuid, place: Place) -> Uuid {
        let is_first = *self.first.get_or_insert(place.target) == place.target;
        match place.number {
            1 if is_first => call_key,
            1 => place.target.0,
            number => Uuid::new_v5(&place.target.0, &number.to_be_bytes()),
        }
    }

    /// True once for each call, if this write's key depends on the order of the attempt's writes.
    pub(crate) fn should_warn(&mut self, place: Place) -> bool {
        (place.number > 1 || self.checkpointed) && !std::mem::replace(&mut self.warned, true)
    }

    /// Notes that a request has this key. False if there is no room.
    pub(crate) fn issue(&mut self, key: Uuid, place: Option<Place>) -> bool {
        let has_room = self.unreported.len() < CAPACITY;
        if has_room {
            self.unreported.insert(key, place);
        }
        has_room
    }

    pub(crate) fn has_issued(&self, key: Uuid) -> bool {
        self.unreported.contains_key(&key)
    }

    /// The sender of the request with this key will report what became of it.
    pub(crate) fn take_over(&mut self, key: Uuid) -> Option<Option<Place>> {
        self.unreported.remove(&key)
    }

    pub(crate) fn has_unreported(&self) -> bool {
        !self.unreported.is_empty()
    }

    pub(crate) fn note_resumed(&mut self, from: Uuid, content: u64, to: Uuid) {
        self.resumed.insert((from, content), to);
    }

    pub(crate) fn resumed_as(
        &self,
        from: Uuid,
        content: impl FnOnce() -> Option<u64>,
    ) -> Option<Uuid> {
        if self.resumed.is_empty() {
            return None;
        }
        self.resumed.get(&(from, content()?)).copied()
    }

    pub(crate) fn vacate(&mut self, place: Place, content: u64) {
        self.vacant = Some((place, content));
    }

    /// A body that sends a refused write again, as after renewing a token, makes one write and
    /// not two. The next attempt may not be refused, so both must use the earlier place.
    pub(crate) fn resume(&mut self, place: Place, content: impl FnOnce() -> Option<u64>) -> Place {
        let Some((vacant, refused)) = self.vacant else { return place };
        let follows = vacant.target == place.target
            && vacant.number + 1 == place.number
            && self.resumed.len() < CAPACITY;
        match self.writes.get_mut(&place.target) {
            Some(latest) if follows && *latest == place.number && content() == Some(refused) => {
                (*latest, self.vacant) = (vacant.number, None);
                vacant
            }
            _ => place,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn keys_stay_distinct_and_memory_bounded_past_the_capacity() {
        let (call_key, mut keys) = (Uuid::max(), RequestKeys::default());
        let paths = (0..CAPACITY + 10).chain(CAPACITY - 10..CAPACITY + 10);
        let (mut seen, mut overflowed) = (HashSet::new(), 0);
        for path in paths {
            let counted = keys.count(Target::new(call_key, "POST", &path.to_string()));
            overflowed += usize::from(counted.is_err());
            let key = keys.key(call_key, counted.unwrap_or_else(|place| place));
            assert!(seen.insert(key));
            assert_eq!(keys.issue(key, None), seen.len() <= CAPACITY);
        }
        assert_eq!(
            (overflowed, keys.writes.len(), keys.unreported.len()),
            (20, CAPACITY, CAPACITY)
        );
    }
}
