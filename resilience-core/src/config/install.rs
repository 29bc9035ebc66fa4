//! Checks a config against the running process, and applies all of it or nothing.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::collections::HashMap;

use super::data::Config;
use super::section::{Entry, Section, Source, Warning};
use super::{conflicts, functions, typo, variables};
use crate::base::name::{MAX_NAMES, Name};
use crate::base::sync::lock;
use crate::base::time::Time;
use crate::guard::breaker::SharedBreaker;
use crate::guard::budget::Budget;
use crate::guard::bulkhead::Bulkhead;
use crate::guard::config_error::{ConfigError, defaults_heading, heading};
use crate::guard::entry::{Deferred, EntryConfig};
use crate::guard::rate_limit::RateLimit;
use crate::registry::Registry;
use crate::registry::function::Function;
use crate::registry::installed::{Installed, Unlisted};
use crate::registry::named::Named;
use crate::registry::plans::Preview;
use crate::registry::resolved::NamedPolicy;
use crate::registry::uses::Uses;
use crate::report::advice::print_if_unheard;

impl Config {
    /// Validates everything, then applies it on top of earlier installs.
    ///
    /// It may be called again at any time. It replaces the settings of the names it lists,
    /// keeps their state, reaches functions that already ran, and leaves other names alone.
    /// An entry from code keeps the `force` that a file gave its breaker.
    /// To reload a file, use [`install_exact`](Self::install_exact).
    ///
    /// An open breaker's time is measured against the new `open_for`. A breaker keeps its newest outcomes, unless it
    /// switches between `window` and `time_window`. A full budget stays full, and what runs in a bulkhead keeps its place.
    ///
    /// It logs a warning for a name that nothing uses, and for settings that defeat each other.
    ///
    /// # Errors
    ///
    /// If a value is outside its range, a name is listed twice, or a name that nothing uses
    /// is one typo away from one that is used but not configured. Nothing has changed then.
    pub fn install(&self) -> Result<(), ConfigError> {
        self.install_with(Unlisted::Kept)
    }

    /// Validates everything, then applies it in place of every earlier install.
    ///
    /// Afterwards the process is configured as a fresh one given this config would be: whatever
    /// it does not list goes back to its defaults. State is kept, such as an open breaker, a
    /// budget's tokens, and a force that code set.
    ///
    /// It decides as a restart would. Names that only running code has asked for do not count as used, and a typo
    /// of a name that an earlier install listed is refused, where `install` warns. Without the feature `discovery`,
    /// it looks for typos and variables' targets in no attribute.
    ///
    /// ```
    /// use resilience_core::{BulkheadConfig, Config, snapshot};
    ///
    /// Config::new().bulkhead("reports", BulkheadConfig::new().max_concurrent(4)).install_exact()?;
    /// Config::new().install_exact()?;
    /// assert_eq!(snapshot().bulkhead("reports").unwrap().max_concurrent, 100);
    /// # Ok::<(), resilience_core::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// For what [`install`](Self::install) would refuse in a fresh process, and for TOML with not
    /// even a heading where there is something to undo. Nothing has changed then.
    pub fn install_exact(&self) -> Result<(), ConfigError> {
        self.install_with(Unlisted::Reset)
    }

    fn install_with(&self, unlisted: Unlisted) -> Result<(), ConfigError> {
        let registry = &*Registry::current();
        let installing = lock(&registry.installing);
        let mut install = Install {
            registry,
            unlisted,
            uses: Uses::before(&[], unlisted, registry),
            warnings: Vec::new(),
        };
        // The policies go first, since they decide which other names are used.
        let policies = install.with_variables::<NamedPolicy>(&self.policies);
        let listed_policies = policies.0.pairs();
        let overrides = install.with_variables::<Function>(&self.functions);
        let listed_functions = overrides.0.pairs();
        install.uses =
            Uses::before(&listed_policies, unlisted, registry).and_overrides(&listed_functions);
        let rate_limits = install.with_variables::<RateLimit>(&self.rate_limits);
        let steps: [&dyn InstallStep; 6] = [
            &install.with_variables::<SharedBreaker>(&self.breakers),
            &install.with_variables::<Budget>(&self.budgets),
            &install.with_variables::<Bulkhead>(&self.bulkheads),
            &rate_limits,
            &policies,
            &overrides,
        ];
        functions::check(&overrides.0, registry)
            .and_then(|()| self.check(&steps, &mut install))
            .map_err(|error| error.in_file(self.origin.file.as_deref()))?;

        let (before, now) = (registry.previews(), Time::now());
        let reports: Vec<_> = steps.iter().flat_map(|step| step.apply(&install, now)).collect();
        let functions = registry.previews();
        forget_latency_under_old_limits(&before, &functions);
        if let Some(on) = self.track_latency.or((unlisted == Unlisted::Reset).then_some(false)) {
            registry.track_latency(on);
        }

        let (mut warnings, uses) = (
            install.warnings,
            Uses::in_force(registry)
                .and_policies(&listed_policies)
                .and_overrides(&listed_functions),
        );
        warnings.extend(conflicts::among_options(&listed_policies, &functions, registry));
        warnings.extend(steps.iter().flat_map(|step| step.warnings(registry)));
        warnings.extend(conflicts::without_a_rate(&rate_limits.0, &uses, registry));
        add_once_for_each_entry(
            &mut warnings,
            steps.iter().flat_map(|step| step.unused(&uses, registry)),
        );
        drop(installing);
        reports.into_iter().for_each(|report| report());
        for (heading, warning) in warnings {
            tracing::warn!(target: "resilience", "{heading}{warning}");
            print_if_unheard(format_args!("{heading}{warning}"));
        }
        Ok(())
    }

    fn check(
        &self,
        steps: &[&dyn InstallStep],
        install: &mut Install<'_>,
    ) -> Result<(), ConfigError> {
        if self.track_latency == Some(true) && !cfg!(feature = "latency") {
            let problem = "`track_latency` needs the feature `latency` of resilience-core; enable it and rebuild, or remove this";
            return Err(ConfigError::new(problem));
        }
        steps.iter().try_for_each(|step| step.check(install))?;
        let undoes_all = install.unlisted == Unlisted::Reset
            && steps.iter().all(|step| step.is_empty())
            && steps.iter().any(|step| step.has_earlier(install.registry));
        if undoes_all && self.origin.is_blank {
            return Err(ConfigError::new(
                "the config is empty, and would undo every entry; if it is still being written, reload \
                 again, and if that is meant, write the line `[defaults]`",
            ));
        }
        if undoes_all {
            let rest =
                "every earlier entry is undone; if that is not meant, check the file and reload";
            install.warnings.push(("the config lists nothing: ".to_owned(), rest.to_owned()));
        }
        Ok(())
    }
}

/// Timeouts under an old limit say nothing about the new one.
fn forget_latency_under_old_limits(before: &[Preview], after: &[Preview]) {
    let limits = |one: &Preview| {
        (
            one.plan.function.address(),
            one.plan.settings().timeout,
            one.plan.settings().total_timeout,
        )
    };
    let old: BTreeSet<_> = before.iter().map(limits).collect();
    after.iter().filter(|one| !old.contains(&limits(one))).for_each(|one| {
        one.plan.function.latency.clear();
        one.plan.function.trouble.forget_timeouts();
    });
}

/// An entry that is already warned of gets no second line.
fn add_once_for_each_entry(warnings: &mut Vec<Warning>, more: impl Iterator<Item = Warning>) {
    let lines: HashMap<_, usize> =
        warnings.iter().map(|(heading, _)| heading.clone()).zip(0..).collect();
    for (heading, text) in more {
        match lines.get(&heading) {
            Some(&at) => warnings[at].1 += &format!("; also, {text}"),
            None => warnings.push((heading, text)),
        }
    }
}

struct Install<'a> {
    registry: &'a Registry,
    unlisted: Unlisted,
    uses: Uses,
    warnings: Vec<Warning>,
}

impl Install<'_> {
    fn with_variables<'a, N: Named>(&mut self, section: &'a Section<N::Config>) -> Listed<'a, N> {
        let (kind, mut section) = (N::Config::KIND, Cow::Borrowed(section));
        if section.entries.iter().any(|entry| entry.source == Source::Variable) {
            let is_claimed = |name: &str| {
                self.unlisted == Unlisted::Kept && self.registry.claims.has(kind, name)
            };
            self.warnings.extend(variables::merge(section.to_mut(), &self.uses, is_claimed));
        }
        Listed(section)
    }
}

/// What a config lists of one kind, with its variables merged.
struct Listed<'a, N: Named>(Cow<'a, Section<N::Config>>);

/// An install's work on one kind. It costs what the config lists, not what earlier ones did.
trait InstallStep {
    fn is_empty(&self) -> bool;
    fn has_earlier(&self, registry: &Registry) -> bool;
    fn check(&self, install: &Install<'_>) -> Result<(), ConfigError>;
    fn apply(&self, install: &Install<'_>, now: Time) -> Vec<Deferred>;
    /// It must have been applied.
    fn warnings(&self, registry: &Registry) -> Vec<Warning>;
    fn unused(&self, uses: &Uses, registry: &Registry) -> Vec<Warning>;
}

impl<N: Named> InstallStep for Listed<'_, N> {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn has_earlier(&self, registry: &Registry) -> bool {
        !lock(&N::table(registry).installed).is_empty()
    }

    fn check(&self, install: &Install<'_>) -> Result<(), ConfigError> {
        let (installed, nothing) =
            (lock(&N::table(install.registry).installed), Installed::default());
        let kept = if install.unlisted == Unlisted::Kept { &*installed } else { &nothing };
        self.0.check_over(kept)?;
        let new = self.0.entries.iter().filter(|entry| !installed.ever.contains(&entry.name));
        if installed.ever.len() + new.count() > MAX_NAMES {
            return Err(ConfigError::too_many(N::Config::KIND));
        }
        typo::check(&self.0, &install.uses, |name| kept.entries.contains_key(name))
    }

    /// Each name goes straight to its new settings: a step through others could shrink its state.
    fn apply(&self, &Install { registry, unlisted, .. }: &Install<'_>, now: Time) -> Vec<Deferred> {
        let table = N::table(registry);
        let mut installed = lock(&table.installed);
        let changes_defaults = self.0.defaults.is_some()
            || unlisted == Unlisted::Reset && installed.defaults.is_some();
        let mut names = self.0.merge_into(&mut installed, unlisted);
        drop(installed);
        if changes_defaults {
            names.extend(table.names());
        }
        names.sort_by(|a, b| a.as_str().cmp(b));
        names.dedup();
        let apply = |name: &Name| {
            let settings = lock(&table.installed).settings(name);
            registry.reserve::<N>(name).apply(&settings, registry, now)
        };
        names.iter().filter_map(apply).collect()
    }

    fn warnings(&self, registry: &Registry) -> Vec<Warning> {
        let (kind, installed) = (N::Config::KIND, lock(&N::table(registry).installed));
        let of_defaults = self
            .0
            .defaults
            .iter()
            .filter_map(|it| Some((defaults_heading(kind), it.warning(&registry.fleet)?)));
        let of_entry = |Entry { name, .. }: &Entry<_>| {
            installed.settings(name).warning(&registry.fleet).map(|it| (heading(kind, name), it))
        };
        of_defaults.chain(self.0.entries.iter().filter_map(of_entry)).collect()
    }

    fn unused(&self, uses: &Uses, registry: &Registry) -> Vec<Warning> {
        typo::warnings(&self.0, uses, |name| registry.claims.has(N::Config::KIND, name))
    }
}
