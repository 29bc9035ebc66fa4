//! The names that running code and installed policies ask for. To be configured is not to be used.

use crate::base::sync::Mutex;
use std::collections::HashMap;

use crate::base::name::{MAX_NAMES, Name};
use crate::base::sync::lock;
use crate::guard::entry::Kind;
use crate::options::written::Options;

/// What asks for one name.
#[derive(Default)]
struct Askers {
    /// A handle, or a `Policy` in code. No attribute or config shows these.
    by_code: bool,
    /// Counted, so that an install need not read every policy.
    by_policies: usize,
}

#[derive(Default)]
pub(crate) struct Claims(Mutex<HashMap<Kind, HashMap<Name, Askers>>>);

impl Claims {
    pub(crate) fn add(&self, kind: Kind, name: &str) {
        let mut all = lock(&self.0);
        let names = all.entry(kind).or_default();
        if names.len() < MAX_NAMES || names.contains_key(name) {
            names.entry(Name::new(name)).or_default().by_code = true;
        }
    }

    pub(super) fn replace_policy(&self, old: &Options, new: &Options) {
        let mut all = lock(&self.0);
        for (kind, name) in new.names(None) {
            all.entry(kind).or_default().entry(Name::new(name)).or_default().by_policies += 1;
        }
        for (kind, name) in old.names(None) {
            let names = all.entry(kind).or_default();
            match names.get_mut(name) {
                Some(claim) if claim.by_code || claim.by_policies > 1 => claim.by_policies -= 1,
                _ => drop(names.remove(name)),
            }
        }
    }

    pub(crate) fn has(&self, kind: Kind, name: &str) -> bool {
        lock(&self.0).get(&kind).is_some_and(|names| names.contains_key(name))
    }
}
