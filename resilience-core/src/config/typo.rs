//! Catches a configured name that nothing uses, which would otherwise leave a function on the
//! defaults without a word.

use std::collections::HashMap;
use std::collections::HashSet;

use super::section::{Entry, Section, Source, Warning};
use crate::base::spelling::{letters, one_typo_apart};
use crate::guard::config_error::{ConfigError, heading};
use crate::guard::entry::{EntryConfig, Kind};
use crate::registry::uses::{Use, Uses};

/// The most pairs of names that are compared. Among more, names are generated, and some are close by chance.
const MAX_PAIRS: usize = 2_000_000;

/// The unused names of one kind that get a warning each. The rest are counted.
const MAX_WARNINGS: usize = 20;

/// Used names by their digits, which no typo changes.
struct NearNames<'a>(HashMap<String, Vec<(Vec<char>, &'a Use)>>);

impl<'a> NearNames<'a> {
    /// For this many searches.
    fn new(uses: impl Iterator<Item = &'a Use>, searches: usize) -> Self {
        let mut groups = HashMap::<_, Vec<_>>::new();
        for used in uses {
            let group = groups.entry(digits(&used.name)).or_default();
            if group.len() < MAX_PAIRS / searches {
                group.push((letters(&used.name), used));
            }
        }
        Self(groups)
    }

    /// The first that is at most one typo from this name.
    fn find(&self, name: &str) -> Option<&'a Use> {
        let (spelling, group) = (letters(name), self.0.get(&digits(name))?);
        group.iter().find(|(other, _)| one_typo_apart(&spelling, other)).map(|(_, used)| *used)
    }
}

fn digits(name: &str) -> String {
    name.matches(char::is_numeric).collect()
}

/// Refuses an unused name that is one typo from a used one which is left unconfigured.
pub(super) fn check<C: EntryConfig>(
    section: &Section<C>,
    uses: &Uses,
    stays_configured: impl Fn(&str) -> bool,
) -> Result<(), ConfigError> {
    let unused = unused(section, uses);
    if unused.is_empty() {
        return Ok(());
    }
    let mut seen: HashSet<_> = section.entries.iter().map(|entry| &*entry.name).collect();
    let unconfigured = (uses.of(C::KIND))
        .filter(|used| seen.insert(&used.name) && !stays_configured(&used.name))
        .take(MAX_PAIRS / section.entries.len());
    let near = NearNames::new(unconfigured, unused.len());
    unused.into_iter().try_for_each(|entry| match near.find(&entry.name) {
        Some(Use { name: meant, user, .. }) => Err(entry.error(&format!(
            "nothing uses this name, but {user} uses {meant:?}, which is not configured; \
             correct the spelling, or configure both if they really differ"
        ))),
        None => Ok(()),
    })
}

/// A warning for the names that nothing uses, the likeliest mistakes first.
pub(super) fn warnings<C: EntryConfig>(
    section: &Section<C>,
    uses: &Uses,
    is_claimed: impl Fn(&str) -> bool,
) -> Vec<Warning> {
    let (kind, mut unused) = (C::KIND, unused(section, uses));
    unused.retain(|entry| !is_claimed(&entry.name));
    if unused.is_empty() {
        return Vec::new();
    }
    let listed: HashSet<_> = section.entries.iter().map(|entry| &*entry.name).collect();
    let mut used: Vec<_> = uses.of(kind).collect();
    used.sort_by_key(|used| listed.contains(used.name.as_str()));
    let near = NearNames::new(used.into_iter(), unused.len());
    let mut found: Vec<_> = (unused.into_iter())
        .map(|Entry { name, .. }| (name.as_str(), advice(kind, name, near.find(name))))
        // Without the list of attributes, no name is known to be used until its function runs.
        .filter(|(_, advice)| advice.is_some() || cfg!(feature = "discovery"))
        .collect();
    found.sort_by_key(|(_, advice)| advice.is_none());
    let more = found.len().saturating_sub(MAX_WARNINGS);
    let warning = |(name, advice): (&str, Option<String>)| {
        let advice = advice.as_deref().unwrap_or(
            " so far; correct or remove the entry, unless code asks for the name as it runs",
        );
        (heading(kind, name), format!("nothing uses this name{advice}"))
    };
    let rest = (more > 0).then(|| {
        (format!("[{}]: ", kind.section()), format!("nothing uses {more} more of these names"))
    });
    found.into_iter().take(MAX_WARNINGS).map(warning).chain(rest).collect()
}

fn unused<'a, C: EntryConfig>(section: &'a Section<C>, uses: &Uses) -> Vec<&'a Entry<C>> {
    let used: HashSet<_> = uses.of(C::KIND).map(|used| used.name.as_str()).collect();
    let is_unused =
        |entry: &&Entry<C>| !used.contains(&*entry.name) && entry.source != Source::Override;
    section.entries.iter().filter(is_unused).collect()
}

fn advice(kind: Kind, name: &str, near: Option<&Use>) -> Option<String> {
    let spelling = letters(name);
    let means_all =
        ["default", "defaults", "all", "global", "*"].iter().any(|word| letters(word) == spelling);
    let noun = kind.noun();
    match near {
        _ if means_all && ![Kind::Policy, Kind::Function].contains(&kind) => Some(format!(
            "; for what every {noun} starts from, write [defaults.{noun}], or call `Config::default_{noun}`"
        )),
        Some(Use { name: meant, user, .. }) => Some(format!(
            ", but {user} uses {meant:?}; correct the spelling, or the next start may refuse this config"
        )),
        None => None,
    }
}
