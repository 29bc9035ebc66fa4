//! One kind of named thing, made on first use and never removed.

use std::collections::HashMap;
use std::sync::{Arc, Once, Weak};

use super::installed::Installed;
use crate::base::name::{MAX_NAMES, Name};
use crate::base::shared::{Ref, sweep};
use crate::base::sync::{Mutex, lock};

struct Entries<T: 'static> {
    by_name: HashMap<Name, Ref<T>>,
    /// Those that were not reserved.
    made_on_use: usize,
}

/// `C` is what a config's entry holds for one.
pub(crate) struct Table<T: 'static, C> {
    permanent: bool,
    entries: Mutex<Entries<T>>,
    /// A new value reads this under the lock of `entries`, so never take that one under this.
    pub(crate) installed: Mutex<Installed<C>>,
    /// Values that users own, by address, so that a snapshot can list them while they live.
    private: Mutex<HashMap<usize, (Name, Weak<T>)>>,
    overflowed: Once,
}

impl<T, C: Default> Table<T, C> {
    pub(super) fn new(permanent: bool) -> Self {
        Self {
            permanent,
            entries: Mutex::new(Entries { by_name: HashMap::new(), made_on_use: 0 }),
            installed: Mutex::default(),
            private: Mutex::default(),
            overflowed: Once::new(),
        }
    }

    fn enter(&self, entries: &mut Entries<T>, name: &str, make: impl FnOnce(Name) -> T) -> Ref<T> {
        let name = Name::of(Ref::kept(name.into(), self.permanent));
        let entry = Ref::kept(Box::new(make(name.clone())), self.permanent);
        entries.by_name.insert(name, entry.clone());
        entry
    }

    /// Past [`MAX_NAMES`], a new name gets a value that works but is not shared.
    pub(super) fn get(&self, name: &str, make: impl FnOnce(Name) -> T) -> Ref<T> {
        let mut entries = lock(&self.entries);
        if let Some(entry) = entries.by_name.get(name) {
            return entry.clone();
        }
        if entries.made_on_use < MAX_NAMES {
            entries.made_on_use += 1;
            return self.enter(&mut entries, name, make);
        }
        let unshared = Ref::counted(make(Name::new(name)));
        drop(entries);
        self.overflowed.call_once(|| {
            tracing::warn!(
                target: "resilience",
                "more than {MAX_NAMES} names of one kind: further ones are neither shared nor \
                 configurable; for names that come from input, use one name and `per`"
            );
        });
        unshared
    }

    /// Always gives the shared value, so that an install is never applied in part. The caller
    /// bounds these names.
    pub(super) fn reserve(&self, name: &str, make: impl FnOnce(Name) -> T) -> Ref<T> {
        let mut entries = lock(&self.entries);
        entries.by_name.get(name).cloned().unwrap_or_else(|| self.enter(&mut entries, name, make))
    }

    pub(crate) fn shares(&self, name: &str) -> bool {
        lock(&self.entries).by_name.contains_key(name)
    }

    /// Without those of private values.
    pub(crate) fn names(&self) -> Vec<Name> {
        lock(&self.entries).by_name.keys().cloned().collect()
    }

    pub(crate) fn list_private(&self, name: &Name, value: &Ref<T>) {
        let Ref::Counted(counted) = value else { return };
        let mut private = lock(&self.private);
        sweep(&mut private, |(_, weak)| weak.strong_count() > 0);
        private.insert(value.address(), (name.clone(), Arc::downgrade(counted)));
    }

    /// Without the private ones.
    #[cfg(feature = "fleet")]
    pub(crate) fn named(&self) -> Vec<Ref<T>> {
        lock(&self.entries).by_name.values().cloned().collect()
    }

    /// By name, with a named one before private ones of the same name.
    pub(crate) fn values(&self) -> Vec<Ref<T>> {
        let mut all: Vec<_> = lock(&self.entries).by_name.clone().into_iter().collect();
        let living =
            |(name, weak): &(Name, Weak<T>)| Some((name.clone(), Ref::Counted(weak.upgrade()?)));
        all.extend(lock(&self.private).values().filter_map(living));
        all.sort_by(|(a, _), (b, _)| a.as_str().cmp(b));
        all.into_iter().map(|(_, value)| value).collect()
    }
}
