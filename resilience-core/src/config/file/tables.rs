//! The nesting of a config: its sections, their named entries, and the defaults.

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer};

use super::keys::{Layers, Mistake};
use super::tree::Node;
use crate::base::check::Check;
use crate::base::name::{MAX_NAMES, Name};
use crate::base::scalar;
use crate::base::spelling::letters;
use crate::config::data::Config;
use crate::config::section::{Entry, Source};
use crate::guard::config_error::{ConfigError, defaults_heading, heading};
use crate::guard::entry::EntryConfig;
use crate::options::written::Options;
use crate::policy::Policy;

const TOP_LEVEL: [&str; 8] = [
    "breakers",
    "budgets",
    "bulkheads",
    "rate_limits",
    "policies",
    "functions",
    "defaults",
    "track_latency",
];
const DEFAULTS: [&str; 4] = ["breaker", "budget", "bulkhead", "rate_limit"];

pub(super) fn config(root: &Node, source: Source) -> Result<Config, ConfigError> {
    let mut config = Config::new();
    config.origin.is_blank =
        root.table("a table with keys such as `breakers` and `policies`")?.is_empty();
    for (key, given) in Layers(vec![(root, source)]).by_key(&TOP_LEVEL)? {
        match key {
            "breakers" => config.breakers.entries = entries(given)?,
            "budgets" => config.budgets.entries = entries(given)?,
            "bulkheads" => config.bulkheads.entries = entries(given)?,
            "rate_limits" => config.rate_limits.entries = entries(given)?,
            "policies" => config.policies.entries = entries(given)?,
            "functions" => config.functions.entries = entries(given)?,
            "defaults" => all_defaults(&mut config, &given)?,
            _ => config.track_latency = given.read(key, scalar::flag)?,
        }
    }
    Ok(config)
}

fn all_defaults(config: &mut Config, given: &Layers<'_>) -> Result<(), ConfigError> {
    for (node, _) in &given.0 {
        node.table("a table for each kind, such as [defaults.breaker]")?;
    }
    let kinds = given
        .by_key(&DEFAULTS)
        .map_err(|error| error.reworded(|it| format!("[defaults]: {it}")))?;
    for (kind, given) in kinds {
        match kind {
            "breaker" => config.breakers.defaults = defaults(given)?,
            "budget" => config.budgets.defaults = defaults(given)?,
            "bulkhead" => config.bulkheads.defaults = defaults(given)?,
            _ => config.rate_limits.defaults = defaults(given)?,
        }
    }
    Ok(())
}

fn defaults<C: EntryConfig + DeserializeOwned>(
    given: Layers<'_>,
) -> Result<Option<C>, ConfigError> {
    let (heading, mut all) = (defaults_heading(C::KIND), C::default());
    for (node, source) in given.0 {
        let read = entry(node, source, C::check_as_defaults);
        all = read.map_err(|error| error.reworded(|it| format!("{heading}{it}")))?.over(&all);
    }
    Ok(Some(all))
}

fn entries<C: EntryConfig + DeserializeOwned>(
    given: Layers<'_>,
) -> Result<Vec<Entry<C>>, ConfigError> {
    let mut entries = Vec::new();
    for (section, source) in given.0 {
        let what = format!("a table for each name, such as [{}.NAME]", C::KIND.section());
        for node @ Node { key, line, .. } in section.table(what)? {
            if entries.len() == MAX_NAMES {
                return Err(ConfigError::too_many(C::KIND).on_line(section.line));
            }
            let (name, source) = (Name::new(key.trim()), source.under(key));
            let config = entry(node, source, C::check_without_defaults)
                .map_err(|error| error.reworded(|it| heading(C::KIND, &name) + it))?;
            entries.push(Entry { name, config, source, line: *line });
        }
    }
    Ok(entries)
}

fn entry<C: EntryConfig + DeserializeOwned>(
    node: &Node,
    source: Source,
    check: fn(&C) -> Check,
) -> Result<C, ConfigError> {
    let (noun, section) = (C::KIND.noun(), C::KIND.section());
    let keys = node.table(format_args!(
        "the settings of a {noun}, under a heading such as [{section}.NAME]"
    ))?;
    let config = C::deserialize(Layers(vec![(node, source)])).map_err(|Mistake(error)| error)?;
    check(&config).map_err(|invalid| {
        let key = keys.iter().find(|it| letters(&it.key) == letters(invalid.field));
        ConfigError::new(&invalid.to_string()).on_line(key.unwrap_or(node).line)
    })?;
    Ok(config)
}

/// The tables of a config file, from any self-describing format.
impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        config(&Node::read(from)?, Source::Variable).map_err(de::Error::custom)
    }
}

/// The keys of a `[policies.NAME]` table, from any self-describing format.
impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut policy = Self::new();
        policy.options = entry(&Node::read(from)?, Source::Variable, Options::check)
            .map_err(de::Error::custom)?;
        Ok(policy)
    }
}
