//! One `#[resilient]` attribute, and its link to the registry.

use crate::base::shared::Ref;
use crate::call::Call;
use crate::options::attribute::Attribute;
use crate::registry::Registry;
use crate::registry::function::Plan;
use crate::registry::lookup::Lookup;
use crate::registry::resolved::NamedPolicy;

/// The `static` of one annotated function.
#[derive(Debug)]
pub struct Annotation {
    /// Its literal options.
    pub attribute: Attribute,
    plan: Lookup<Plan>,
    policy: Lookup<Option<Ref<NamedPolicy>>>,
}

impl Annotation {
    /// One whose names have yet to be looked up.
    pub const fn new(attribute: Attribute) -> Self {
        Self { attribute, plan: Lookup::new(), policy: Lookup::new() }
    }

    /// A call with the literal options, which expressions may then override.
    #[inline(always)]
    pub fn call(&'static self) -> Call {
        Call::with_plan(
            self.plan.get(|registry| registry.plan_of(&self.attribute)),
            self.attribute.shape,
        )
    }

    /// The option `policy`, as a name.
    pub fn apply_policy(&self, call: &mut Call) {
        let find = |registry: &Registry| self.attribute.policy.map(|name| registry.get(name));
        if let Some(policy) = &*self.policy.get(find) {
            policy.read(|over| call.plan_mut().options.apply(over));
        }
    }
}
