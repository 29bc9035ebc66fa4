//! A config's entries of one kind.

use std::collections::HashSet;
use std::fmt;

use crate::base::name::Name;
use crate::guard::config_error::{ConfigError, check_name, defaults_heading};
use crate::guard::entry::EntryConfig;
use crate::registry::installed::{Installed, Unlisted};

/// The heading that says what it is about, and the rest.
pub(super) type Warning = (String, String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "serde"), allow(dead_code))]
pub(super) enum Source {
    /// A setter of `Config`.
    Code,
    File,
    /// Every key on the way here is spelt as an environment variable's would be. A settings library
    /// merges its sources by exact spelling and does not say which gave what, so that is all there
    /// is to go by.
    Variable,
    /// A variable that also overrides another entry, and so is no mistake if unused.
    Override,
}

#[derive(Clone)]
pub(super) struct Entry<C> {
    pub(super) name: Name,
    pub(super) config: C,
    pub(super) source: Source,
    /// Of its heading.
    pub(super) line: Option<usize>,
}

impl<C: fmt::Debug> fmt::Debug for Entry<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (&self.name, &self.config).fmt(f)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Section<C> {
    pub(super) defaults: Option<C>,
    pub(super) entries: Vec<Entry<C>>,
}

impl<C: EntryConfig> Entry<C> {
    pub(super) fn error(&self, problem: &str) -> ConfigError {
        ConfigError::about(C::KIND, &self.name, problem).on_line(self.line)
    }
}

impl<C: EntryConfig> Section<C> {
    pub(super) fn push(&mut self, name: &str, config: C) {
        self.entries.push(Entry {
            name: Name::new(name),
            config,
            source: Source::Code,
            line: None,
        });
    }

    pub(super) fn pairs(&self) -> Vec<(&str, &C)> {
        self.entries.iter().map(|entry| (entry.name.as_str(), &entry.config)).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.defaults.is_none() && self.entries.is_empty()
    }

    /// Checks the settings that installing it on top of `earlier` would give.
    pub(super) fn check_over(&self, earlier: &Installed<C>) -> Result<(), ConfigError> {
        let defaults = self.defaults.clone().or(earlier.defaults.clone()).unwrap_or_default();
        defaults.check_as_defaults().map_err(|invalid| {
            ConfigError::new(&format!("{}{invalid}", defaults_heading(C::KIND)))
        })?;
        let check = |name: &Name, config: &C| {
            let checked = config.starting_from(&defaults).check();
            checked.map_err(|invalid| ConfigError::invalid(C::KIND, name, &invalid))
        };
        let mut seen = HashSet::new();
        for entry @ Entry { name, config, line, .. } in &self.entries {
            if !seen.insert(name) {
                return Err(entry.error("it is listed twice; keep one, with all of its settings"));
            }
            let checked = check_name(C::KIND, name).and_then(|()| check(name, config));
            checked.map_err(|error| error.on_line(*line))?;
        }
        if self.defaults.is_none() {
            return Ok(());
        }
        let mut kept = earlier.entries.iter().filter(|(name, _)| !seen.contains(name));
        kept.try_for_each(|(name, config)| check(name, config))
    }

    /// Takes it into what is installed, and gives the listed names whose settings that may change.
    pub(super) fn merge_into(&self, installed: &mut Installed<C>, unlisted: Unlisted) -> Vec<Name> {
        let mut changed = Vec::new();
        if unlisted == Unlisted::Reset {
            changed.extend(installed.entries.drain().map(|(name, _)| name));
            installed.defaults = None;
        }
        installed.defaults = self.defaults.clone().or(installed.defaults.take());
        for Entry { name, mut config, source, .. } in self.entries.iter().cloned() {
            if let (Some(earlier), Source::Code) = (installed.entries.get(&name), source) {
                config.keep_file_keys(earlier);
            }
            installed.entries.insert(name.clone(), config);
            installed.ever.insert(name.clone());
            changed.push(name);
        }
        changed
    }
}
