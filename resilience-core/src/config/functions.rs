//! Checks a config's `[functions]` against what each function can take.

use std::collections::HashMap;

use super::section::Section;
use crate::guard::config_error::ConfigError;
use crate::options::written::Overrides;
use crate::registry::Registry;

pub(super) fn check(listed: &Section<Overrides>, registry: &Registry) -> Result<(), ConfigError> {
    if listed.entries.is_empty() {
        return Ok(());
    }
    let (mut shapes, mut by_last_word) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
    for attribute in registry.attributes(true) {
        let label = attribute.label();
        by_last_word.insert(last_word(&label).to_owned(), label.clone());
        shapes.entry(label).or_default().push(attribute.shape);
    }
    for entry in &listed.entries {
        let (name, Overrides(options)) = (entry.name.as_str(), &entry.config);
        let has_guard =
            options.breaker.is_some() || options.bulkhead.is_some() || options.rate_limit.is_some();
        let Some(shapes) = shapes.get(name) else {
            // `Policy::named` runs under a name that no attribute has.
            match by_last_word.get(last_word(name)).filter(|_| !registry.policies.shares(name)) {
                Some(path) => return Err(entry.error(&format!(
                    "no function has this name; write its whole path, as in [functions.{path:?}]"
                ))),
                None => continue,
            }
        };
        if let Some(objection) =
            shapes.iter().find_map(|shape| shape.objection(&options.settings, has_guard))
        {
            return Err(entry.error(objection));
        }
    }
    Ok(())
}

fn last_word(path: &str) -> &str {
    path.rsplit(':').next().unwrap_or(path)
}
