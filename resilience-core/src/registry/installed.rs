//! What installs have set for one kind of name, as it was written.

use std::collections::HashMap;
use std::collections::HashSet;

use crate::base::name::Name;
use crate::guard::entry::EntryConfig;

/// What becomes of the settings that a config does not list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unlisted {
    Kept,
    Reset,
}

#[derive(Default)]
pub(crate) struct Installed<C> {
    pub(crate) defaults: Option<C>,
    pub(crate) entries: HashMap<Name, C>,
    /// Every name that was ever listed, since the registry frees none.
    pub(crate) ever: HashSet<Name>,
}

impl<C: EntryConfig> Installed<C> {
    /// The settings of this name, with the keys that it inherits.
    pub(crate) fn settings(&self, name: &str) -> C {
        let defaults = self.defaults.clone().unwrap_or_default();
        match self.entries.get(name) {
            Some(entry) => entry.starting_from(&defaults),
            None => defaults,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.defaults.is_none() && self.entries.is_empty()
    }
}
