//! Overrides from environment variables, for names that a variable cannot spell.
//!
//! A settings library turns `…__STOCKSERVICE__OPEN_FOR` into an entry `stockservice`, beside the
//! file's `stockService`. Whether that is an override or a name of its own depends on what the
//! code uses, so it is decided at the install. Code may yet ask for either name, so an override
//! also stays an entry of its own.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::section::{Entry, Section, Source, Warning};
use crate::base::name::Name;
use crate::base::spelling::{each_letter, fits_a_variable};
use crate::guard::config_error::heading;
use crate::guard::entry::EntryConfig;
use crate::registry::uses::Uses;

/// A name without its letter case and separators, but for those between digits, which tell
/// `shard-1-11` from `shard-11-1`.
fn letters(name: &str) -> Vec<char> {
    let mut all: Vec<char> = Vec::new();
    for word in name.split(|c: char| !c.is_alphanumeric()) {
        if word.starts_with(char::is_numeric) && all.last().is_some_and(|c| c.is_numeric()) {
            all.push('_');
        }
        all.extend(each_letter(word));
    }
    all
}

/// Names by their letters. `None` where several have the same.
fn by_letters<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<Vec<char>, Option<&'a str>> {
    let mut all = HashMap::new();
    for name in names {
        let known = all.entry(letters(name)).or_insert(Some(name));
        *known = known.filter(|known| *known == name);
    }
    all
}

/// Gives a warning for each override that is a guess, since nothing is known to use its target,
/// and for each that would make its target invalid, which is not applied.
pub(super) fn merge<C: EntryConfig>(
    section: &mut Section<C>,
    uses: &Uses,
    is_claimed: impl Fn(&str) -> bool,
) -> Vec<Warning> {
    let (mut variables, mut written): (Vec<_>, Vec<_>) =
        mem::take(&mut section.entries).into_iter().partition(|it| it.source == Source::Variable);
    // A settings library gives them in no fixed order.
    variables.sort_by(|a, b| a.name.as_str().cmp(&b.name));

    let names: Vec<_> = written.iter().map(|entry| entry.name.clone()).collect();
    let mut targets: HashMap<_, _> = names.iter().map(Name::as_str).zip(0..).collect();
    let used: HashSet<_> = uses.of(C::KIND).map(|used| used.name.as_str()).collect();
    let is_used = |name: &str| used.contains(name) || is_claimed(name);
    let listed = by_letters(names.iter().map(Name::as_str));
    let in_code = by_letters(used.iter().copied().filter(|name| !fits_a_variable(name)));
    let defaults = section.defaults.clone().unwrap_or_default();
    let (mut previous, mut warnings) = (None, Vec::new());
    for variable in variables {
        let (name, spelling) = (&variable.name, letters(&variable.name));
        let meant = match targets.get_key_value(name.as_str()) {
            // Given twice, which the check that follows refuses.
            _ if previous.replace(name.clone()).as_ref() == Some(name) => None,
            Some((same, _)) => Some(*same),
            None if is_used(name) => None,
            None => listed.get(&spelling).or(in_code.get(&spelling)).copied().flatten(),
        };
        let Some(meant) = meant else {
            written.push(variable);
            continue;
        };
        let at = *targets.entry(meant).or_insert_with(|| {
            written.push(Entry { name: Name::new(meant), config: C::default(), ..variable });
            written.len() - 1
        });
        let merged = variable.config.over(&written[at].config);
        let check = |config: &C| config.starting_from(&defaults).check();
        if *name != meant {
            if let Err(invalid) = check(&merged) {
                let warning = format!("it cannot override {meant:?}: {invalid}");
                warnings.push((heading(C::KIND, name), warning));
                written.push(variable);
                continue;
            }
            if !is_used(meant) {
                let warning = format!(
                    "it is taken for an environment variable, and overrides {meant:?}; if the two \
                     are meant to differ, rename one"
                );
                warnings.push((heading(C::KIND, name), warning));
            }
            // Keys that are valid only with the target's were never an entry of their own.
            if check(&variable.config).is_ok() {
                written.push(Entry { source: Source::Override, ..variable });
            }
        }
        // Its keys now come from the operator, who may be lifting a force.
        (written[at].config, written[at].source) = (merged, Source::File);
    }
    section.entries = written;
    warnings
}
