//! The names that attributes and policies ask for.

use std::collections::HashMap;

use super::installed::Unlisted;
use super::state::Registry;
use crate::base::sync::lock;
use crate::base::text::escaped;
use crate::guard::entry::{EntryConfig, Kind};
use crate::options::written::{Options, Overrides};

/// A name, and the function or policy that asks for it.
pub(crate) struct Use {
    kind: Kind,
    pub(crate) name: String,
    pub(crate) user: String,
}

/// Those in code come first.
#[derive(Default)]
pub(crate) struct Uses(Vec<Use>);

impl Uses {
    /// What an install of these policies goes by. One that replaces all others goes only by what
    /// is known before anything has run, so that it decides as a restart would.
    pub(crate) fn before(
        policies: &[(&str, &Options)],
        unlisted: Unlisted,
        registry: &Registry,
    ) -> Self {
        let by_name: HashMap<_, _> = policies.iter().copied().collect();
        let policy = |name: &str| by_name.get(name).copied().cloned();
        Self::in_code(policy, unlisted == Unlisted::Kept, registry).and_policies(policies)
    }

    /// What functions use under the policies that are installed.
    pub(crate) fn in_force(registry: &Registry) -> Self {
        Self::in_code(
            |name| lock(&registry.policies.installed).entries.get(name).cloned(),
            true,
            registry,
        )
    }

    pub(crate) fn of(&self, kind: Kind) -> impl Iterator<Item = &Use> {
        self.0.iter().filter(move |used| used.kind == kind)
    }

    fn in_code(
        policy: impl Fn(&str) -> Option<Options>,
        that_ran: bool,
        registry: &Registry,
    ) -> Self {
        let mut uses = Self::default();
        for attribute in registry.attributes(that_ran) {
            let (label, mut options) = (attribute.label(), attribute.options());
            // A name that the function's policy replaces is no longer in use.
            if let Some((name, policy)) = attribute.policy.zip(attribute.policy.and_then(&policy)) {
                // First, so that a typo in the policy is laid at its door.
                uses = uses.and_policies(&[(name, &policy)]);
                options = policy.over(&options);
            }
            uses.add(&options, Some(&label), attribute.policy, &format!("`{}`", escaped(&label)));
        }
        for name in lock(&registry.runs).keys().filter(|_| that_ran) {
            uses.add(&Options::default(), Some(name), Some(name), "`Policy::named`");
        }
        uses
    }

    pub(crate) fn and_policies(mut self, policies: &[(&str, &Options)]) -> Self {
        for (name, policy) in policies {
            self.add(policy, None, None, &format!("policy {name:?}"));
        }
        self
    }

    pub(crate) fn and_overrides(mut self, functions: &[(&str, &Overrides)]) -> Self {
        for (name, Overrides(options)) in functions {
            self.add(options, None, None, &format!("function {name:?}"));
        }
        self
    }

    fn add(&mut self, options: &Options, function: Option<&str>, policy: Option<&str>, user: &str) {
        let names = options.names(function).chain(policy.map(|name| (Kind::Policy, name)));
        let names = names.chain(function.map(|name| (Kind::Function, name)));
        let used = |(kind, name): (_, &str)| Use { kind, name: name.into(), user: user.into() };
        self.0.extend(names.map(used));
    }
}
