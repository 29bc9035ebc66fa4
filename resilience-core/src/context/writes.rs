//! The keyed writes that one call has sent, so that each key stands for one write.
//!
//! Two writes under one key lose the second, and one write under two keys is made twice. So a
//! write that a retry sends again is known by its content, or by its author's key. A write that is
//! not known may be an old one with a new timestamp or a new random key. It is sent only once the
//! retry has caught up with the attempts before it.

#![cfg_attr(not(feature = "reqwest"), allow(dead_code, reason = "only reqwest is given keys"))]

use std::collections::HashMap;
use std::sync::Arc;

use uuid::Uuid;

use super::key::CallKey;
use crate::base::sync::{Mutex, lock};

/// The most that any list here holds.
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

/// A hash of a request's method, path, query and body. Its host may change in a retry.
pub(crate) type Content = u64;

/// Why a write may not be sent, or why its attempt may not be repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CannotTell;

/// What a key was given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A named step or a read, which is trusted whatever it holds.
    Trusted,
    /// A write, as far as it had been built.
    Write(Target, Content),
}

#[derive(Clone, Copy, Debug)]
struct Issue {
    purpose: Purpose,
    /// Its request may have been sent in a way that tells us nothing.
    is_unreported: bool,
}

#[derive(Debug)]
struct Write {
    key: Uuid,
    content: Content,
    /// This call chose the key, so the content alone says which write it is.
    is_ours: bool,
    /// How many times it was sent and not turned away.
    sends: u32,
}

/// What the attempts of a call have in common, even two that run at once.
#[derive(Debug, Default)]
struct WriteHistory {
    /// It has the call's own key.
    first_target: Option<Target>,
    writes: Vec<Write>,
    /// How many of the writes came before the last checkpoint.
    finished: usize,
    /// The same for the last checkpoint or progress. An equal write in a retry may be one of those, or a later one.
    passed: usize,
    /// Keys that earlier attempts gave out, and heard no more of.
    unreported: HashMap<Uuid, Purpose>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Writes {
    history: Arc<Mutex<WriteHistory>>,

    // Of the latest attempt.
    /// How many keys each target has had. Those for which there is no room share the nil target.
    numbers: HashMap<Target, u64>,
    issued: HashMap<Uuid, Issue>,
    /// For the key of each write, the key that its request was built with. None once it has failed.
    sent: HashMap<Uuid, Option<Uuid>>,
    /// How many of the history's writes it has caught up with.
    reached: usize,
    /// Requests that kept the author's own key, and have not been through `send_checked()`.
    /// Nothing has made sure that the key is the same in each attempt.
    pub(crate) unchecked: usize,
}

/// A write that may be sent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Admitted {
    pub(crate) key: Uuid,
    /// Whether a retry would know it again.
    pub(crate) is_recognisable: bool,
}

// Giving out keys, as requests are built.
impl Writes {
    /// The first key of a target, which a read has too.
    pub(crate) fn first_key(&self, call: &CallKey, target: Target) -> Uuid {
        // Whoever shares the call's key may come to the targets in another order.
        let first = if call.is_shared { Target(Uuid::nil()) } else { target };
        let is_first = *lock(&self.history).first_target.get_or_insert(first) == target;
        if is_first { call.value } else { target.0 }
    }

    /// A key that no other write of this attempt has.
    pub(crate) fn next_key(&mut self, call: &CallKey, target: Target) -> Uuid {
        let has_room = self.numbers.len() < CAPACITY || self.numbers.contains_key(&target);
        let number = self.numbers.entry(if has_room { target } else { Target(Uuid::nil()) });
        match *number.and_modify(|number| *number += 1).or_insert(1) {
            1 => self.first_key(call, target),
            number => Uuid::new_v5(&target.0, &number.to_be_bytes()),
        }
    }

    /// Whether an earlier attempt may have sent another write under this key, unknown to us.
    pub(crate) fn clashes(&self, key: Uuid, purpose: Purpose) -> bool {
        lock(&self.history).unreported.get(&key).is_some_and(|earlier| *earlier != purpose)
    }

    /// Notes that a request has this key. It fails if a retry could not tell that request from another.
    pub(crate) fn issue(&mut self, key: Uuid, purpose: Purpose) -> Result<(), CannotTell> {
        let is_twin = |other: &Issue| other.is_unreported && other.purpose == purpose;
        let has_twin = purpose != Purpose::Trusted && self.issued.values().any(is_twin);
        let has_room = self.remember(key, Issue { purpose, is_unreported: true });
        if has_room && !has_twin { Ok(()) } else { Err(CannotTell) }
    }

    /// The body has a step's key, and may put it on a request by itself.
    pub(crate) fn trust(&mut self, key: Uuid) {
        self.remember(key, Issue { purpose: Purpose::Trusted, is_unreported: false });
    }

    fn remember(&mut self, key: Uuid, issue: Issue) -> bool {
        if self.issued.len() >= CAPACITY {
            // A step that has been sent is then taken for a key of the author's.
            self.issued.retain(|_, old| old.is_unreported || old.purpose != Purpose::Trusted);
        }
        let has_room = self.issued.len() < CAPACITY;
        if has_room {
            self.issued.insert(key, issue);
        }
        has_room
    }

    pub(crate) fn has_issued(&self, key: Uuid) -> bool {
        self.issued.contains_key(&key)
    }

    pub(crate) fn has_unsent(&self, key: Uuid) -> bool {
        self.issued.get(&key).is_some_and(|issue| issue.is_unreported)
    }

    /// The sender of the request with this key will report what became of it.
    pub(crate) fn take_over(&mut self, key: Uuid) -> Option<Purpose> {
        let issue = self.issued.get_mut(&key)?;
        issue.is_unreported = false;
        Some(issue.purpose)
    }

    pub(super) fn have_unreported(&self) -> bool {
        self.issued.values().any(|issue| issue.is_unreported)
    }
}

// Sending.
impl Writes {
    pub(super) fn start_attempt(&mut self) {
        let mut history = lock(&self.history);
        let unreported = self.issued.drain().filter(|(_, issue)| issue.is_unreported);
        let room = CAPACITY.saturating_sub(history.unreported.len());
        history.unreported.extend(unreported.map(|(key, issue)| (key, issue.purpose)).take(room));
        self.unchecked = 0;
        self.numbers.clear();
        self.sent.clear();
        self.reached = history.finished;
    }

    /// Our own keys stay taken. The author's are the author's to keep apart.
    pub(super) fn checkpoint(&mut self) {
        let mut history = lock(&self.history);
        history.writes.retain(|write| {
            if !write.is_ours {
                self.sent.remove(&write.key);
            }
            write.is_ours
        });
        history.finished = history.writes.len();
        history.passed = history.finished;
        self.reached = history.finished;
    }

    /// Unlike a checkpoint, it does not say whether a retry skips them: one may have begun the stream.
    pub(super) fn note_progress(&mut self) {
        let mut history = lock(&self.history);
        history.passed = history.writes.len();
    }

    /// Gives the key of a write whose request was built with our key `given`.
    pub(crate) fn admit_ours(
        &mut self,
        call: &CallKey,
        given: Uuid,
        target: Target,
        content: Content,
    ) -> Result<Admitted, CannotTell> {
        let shared = Arc::clone(&self.history);
        let mut history = lock(&shared);
        let is_alike = |write: &Write| write.is_ours && write.content == content;
        // An equal write that has not failed is another write, unless this is a copy of its request.
        let is_this = |write: &Write| {
            is_alike(write)
                && self.sent.get(&write.key).copied().flatten().unwrap_or(given) == given
        };
        if let Some(at) = history.writes.iter().position(is_this) {
            let key = history.writes[at].key;
            if at < history.passed && !self.sent.contains_key(&key) {
                return Err(CannotTell);
            }
            return Ok(self.send(&mut history, at, given));
        }
        if history.writes.iter().skip(self.reached).any(|write| write.sends > 0) {
            return Err(CannotTell);
        }
        let has_twin = history.writes.iter().any(is_alike);
        drop(history);

        let mut key = given;
        while self.is_in_use(key, given) {
            key = self.next_key(call, target);
        }
        let admitted = self.add(Write { key, content, is_ours: true, sends: 0 }, given);
        Ok(Admitted { is_recognisable: admitted.is_recognisable && !has_twin, ..admitted })
    }

    /// For a write with a key that the author or a nested call chose. If the author has said that the
    /// call may go on with other work after a failure, only an old content under a new key is refused.
    pub(crate) fn admit_theirs(
        &mut self,
        key: Uuid,
        content: Option<Content>,
        may_go_on: bool,
    ) -> Result<Admitted, CannotTell> {
        let shared = Arc::clone(&self.history);
        let mut history = lock(&shared);
        if let Some(at) = history.writes.iter().position(|write| write.key == key) {
            return Ok(self.send(&mut history, at, key));
        }
        let may_be_this =
            |write: &Write| write.sends > 0 && (!may_go_on || Some(write.content) == content);
        if history.writes.iter().skip(self.reached).any(may_be_this) {
            return Err(CannotTell);
        }
        drop(history);
        let content = content.unwrap_or_default();
        let admitted = self.add(Write { key, content, is_ours: false, sends: 0 }, key);
        Ok(Admitted { is_recognisable: admitted.is_recognisable || may_go_on, ..admitted })
    }

    fn is_in_use(&self, key: Uuid, given: Uuid) -> bool {
        let history = lock(&self.history);
        self.sent.contains_key(&key)
            || history.writes.iter().any(|write| write.key == key && write.sends > 0)
            || key != given && history.unreported.contains_key(&key)
    }

    /// A write that was turned away in an earlier attempt gives up its key.
    fn add(&mut self, write: Write, given: Uuid) -> Admitted {
        let shared = Arc::clone(&self.history);
        let mut history = lock(&shared);
        let at = match history.writes.iter().position(|old| old.key == write.key) {
            Some(at) => {
                history.writes[at] = write;
                at
            }
            None if history.writes.len() < CAPACITY => {
                history.writes.push(write);
                history.writes.len() - 1
            }
            None => return Admitted { key: write.key, is_recognisable: false },
        };
        self.send(&mut history, at, given)
    }

    fn send(&mut self, history: &mut WriteHistory, at: usize, given: Uuid) -> Admitted {
        let write = &mut history.writes[at];
        write.sends = write.sends.saturating_add(1);
        self.sent.insert(write.key, Some(given));
        self.reached = self.reached.max(at + 1);
        Admitted { key: write.key, is_recognisable: true }
    }

    /// If the body sends the same again, as after renewing a token, that is still one write.
    pub(crate) fn note_failure(&mut self, key: Uuid) {
        self.sent.entry(key).and_modify(|given| *given = None);
    }

    pub(crate) fn note_turned_away(&mut self, key: Uuid) {
        for write in lock(&self.history).writes.iter_mut().filter(|write| write.key == key) {
            write.sends = write.sends.saturating_sub(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn keys_stay_distinct_and_memory_bounded_past_the_capacity() {
        let (call, mut writes) = (CallKey::derived_from("call"), Writes::default());
        let paths = (0..CAPACITY + 10).chain(CAPACITY - 10..CAPACITY + 10);
        let mut seen = HashSet::new();
        for (content, path) in (0..).zip(paths) {
            let target = Target::new(call.value, "POST", &path.to_string());
            let given = writes.next_key(&call, target);
            let has_room = seen.len() < CAPACITY;
            assert_eq!(writes.issue(given, Purpose::Write(target, content)).is_ok(), has_room);
            writes.take_over(given);
            let admitted = writes.admit_ours(&call, given, target, content).unwrap();
            assert!(seen.insert(admitted.key) && admitted.is_recognisable == has_room);
        }
        let lengths = [writes.issued.len(), writes.sent.len(), writes.numbers.len() - 1];
        assert_eq!((lengths, lock(&writes.history).writes.len()), ([CAPACITY; 3], CAPACITY));
    }
}
