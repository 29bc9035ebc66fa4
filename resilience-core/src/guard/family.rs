//! One guard for each `per` key, with the least recently used dropped first.

use crate::base::sync::Mutex;
use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::RandomState;
use std::sync::{Arc, Weak};

use hashlink::LinkedHashMap;
use hashlink::linked_hash_map::RawEntryMut;
use uuid::Uuid;

use crate::base::name::Name;
use crate::base::shared::{Ref, sweep};
use crate::base::sync::lock;

/// Longer keys are stored as their start and a digest, which bounds an entry's size.
const MAX_KEY_BYTES: usize = 256;

pub(crate) const DEFAULT_MAX_KEYS: u32 = 10_000;

/// The guards of a name's keys, and the terms `S` that the next one is made on. Those guards have
/// no family of their own.
#[derive(Debug)]
pub(crate) struct Family<T: 'static, S>(Option<Box<Mutex<Members<T, S>>>>);

#[derive(Debug)]
pub(crate) struct Members<T: 'static, S> {
    pub(crate) terms: S,
    /// The least recently used is first. Keys come from input, so the hash is the keyed one.
    kept: LinkedHashMap<Name, Ref<T>, RandomState>,
    /// Evicted while a call still held them, so there are no more than calls. New settings and
    /// manual control must reach those calls too.
    in_use: HashMap<Name, Weak<T>>,
}

impl<T, S> Family<T, S> {
    pub(crate) const NONE: Self = Self(None);

    pub(crate) fn new(terms: S) -> Self {
        Self(Some(Box::new(Mutex::new(Members::new(terms)))))
    }

    /// Finds or makes the guard of `key`, keeping at most `capacity`.
    pub(crate) fn member(
        &self,
        key: &str,
        capacity: impl FnOnce(&S) -> u32,
        make: impl FnOnce(Name, &S) -> T,
    ) -> Option<Ref<T>> {
        let mut members = lock(self.0.as_ref()?);
        let capacity = capacity(&members.terms);
        Some(members.get(key, capacity, make))
    }

    pub(crate) fn terms<R>(&self, read: impl FnOnce(&S) -> R) -> Option<R> {
        Some(read(&lock(self.0.as_ref()?).terms))
    }

    /// Edits the terms, and gives the guards that were made on the old ones.
    pub(crate) fn members(&self, edit: impl FnOnce(&mut S)) -> Vec<Ref<T>> {
        let Some(mut members) = self.0.as_deref().map(lock) else { return Vec::new() };
        edit(&mut members.terms);
        let in_use = members.in_use.values().filter_map(Weak::upgrade).map(Ref::Counted);
        members.kept.values().cloned().chain(in_use).collect()
    }

    /// Runs `edit`, and then `visit` on the guard that has this family and on each key's. The family
    /// stays locked meanwhile, so a new key cannot miss a change.
    pub(crate) fn revise(
        &self,
        head: &T,
        edit: impl FnOnce(&mut Members<T, S>),
        mut visit: impl FnMut(&T, &S),
    ) {
        let Some(mut members) = self.0.as_deref().map(lock) else { return };
        edit(&mut members);
        visit(head, &members.terms);
        members.kept.values().for_each(|member| visit(member, &members.terms));
        members.in_use.values().filter_map(Weak::upgrade).for_each(|it| visit(&it, &members.terms));
    }
}

impl<T, S> Members<T, S> {
    pub(crate) fn new(terms: S) -> Self {
        Self { terms, kept: LinkedHashMap::default(), in_use: HashMap::new() }
    }

    /// Finds or makes the value for `key` in constant time, keeping at most `capacity`.
    pub(crate) fn get(
        &mut self,
        key: &str,
        capacity: u32,
        make: impl FnOnce(Name, &S) -> T,
    ) -> Ref<T> {
        let key = shorten(key);
        if let RawEntryMut::Occupied(mut known) = self.kept.raw_entry_mut().from_key(&*key) {
            known.to_back();
            return known.get().clone();
        }
        let key = Name::new(&key);
        let held = self.in_use.remove(&key).and_then(|weak| weak.upgrade()).map(Ref::Counted);
        let value = held.unwrap_or_else(|| Ref::counted(make(key.clone(), &self.terms)));
        self.shrink_to(capacity.saturating_sub(1));
        self.kept.insert(key, value.clone());
        value
    }

    pub(crate) fn shrink_to(&mut self, capacity: u32) {
        for _ in capacity as usize..self.kept.len() {
            let Some((key, Ref::Counted(value))) = self.kept.pop_front() else { continue };
            if Arc::strong_count(&value) > 1 {
                sweep(&mut self.in_use, |weak| weak.strong_count() > 0);
                self.in_use.insert(key, Arc::downgrade(&value));
            }
        }
    }
}

fn shorten(key: &str) -> Cow<'_, str> {
    if key.len() <= MAX_KEY_BYTES {
        return key.into();
    }
    let start: String = key.chars().take(MAX_KEY_BYTES / 8).collect();
    let digest = Uuid::new_v5(&Uuid::nil(), key.as_bytes());
    format!("{start}...{digest}").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_keys_stay_distinct_and_short() {
        let long = "é".repeat(10_000);
        let (first, second) = (format!("{long}a"), format!("{long}b"));
        assert_ne!(shorten(&first), shorten(&second));
        assert!(shorten(&first).len() <= MAX_KEY_BYTES);
    }
}
