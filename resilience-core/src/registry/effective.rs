//! Each function's settings with its named policy applied, for snapshots and installs.

use super::Registry;
use super::function::Function;
use super::plan::{Binding, Plan};
use super::site::Site;
use crate::value::name::Ref;
use crate::value::settings::Safety;

/// What a function would run with now, as far as that is known before a call.
pub(crate) struct Effective {
    pub(crate) function: Ref<Function>,
    pub(crate) plan: Plan,
    pub(crate) policy: Option<String>,
    pub(crate) safety: Safety,
    pub(crate) per_call: Vec<&'static str>,
}

impl Effective {
    /// Every annotated function, and every named policy that has run.
    pub(crate) fn all(registry: &Registry) -> Vec<Self> {
        let sites = Site::all(registry).into_iter().map(|site| {
            let bound = site.bind(registry);
            Self::new(&bound.function, &bound.binding, site.policy, site.safety, site.per_call)
        });
        let sites: Vec<_> = sites.collect();
        let runs = registry.functions.values().into_iter().filter_map(|function| {
            Some(Self::new(
                &function,
                function.policy.get()?,
                Some(&function.name),
                Safety::default(),
                &[],
            ))
        });
        sites.into_iter().chain(runs).collect()
    }

    fn new(
        function: &Ref<Function>,
        binding: &Binding,
        policy: Option<&str>,
        safety: Safety,
        per_call: &[&'static str],
    ) -> Self {
        let (mut plan, mut named) = (binding.plan.clone(), Plan::default());
        binding.apply_named_policy(&mut named);
        plan.apply(&named);
        let per_call = per_call.iter().copied().filter(|option| !named.sets(option)).collect();
        Self {
            function: function.clone(),
            plan,
            policy: policy.map(str::to_owned),
            safety,
            per_call,
        }
    }
}
