//! Makes plans, and settles what their options leave open.
//!
//! An attribute's literals are resolved once. Where it also has expressions, a policy, a config's overrides or `per`,
//! each call copies that plan and overrides parts of it, in that order.

use super::function::Function;
use super::function::Plan;
use super::resolved::NamedPolicy;
use super::state::Registry;
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::sync::lock;
use crate::guard::budget::Budget;
use crate::guard::family::DEFAULT_MAX_KEYS;
use crate::options::attribute::Attribute;
use crate::options::settings::Settings;
use crate::options::shape::Shape;
use crate::options::written::{Options, Payer};

impl Plan {
    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        &self.options.settings
    }

    #[inline]
    pub(crate) fn budget(&self) -> Option<&Ref<Budget>> {
        match (&self.options.budget, &self.options.breaker) {
            (Some(Payer::Nobody), _) => None,
            (Some(Payer::Budget(budget)), _) => Some(budget),
            (_, Some(breaker)) => Some(&breaker.budget),
            // It goes by the function's name, so that an operator can raise it.
            (_, None) => {
                let Function { name, budget, .. } = &*self.function;
                Some(budget.get_or_init(|| Registry::current().get(name)))
            }
        }
    }

    /// Takes what a config sets for its function. An install refuses what a function cannot take, but only
    /// for those that it knows of.
    pub(crate) fn take_overrides(&mut self, shape: Shape) {
        self.function.overrides.read(|over| {
            if shape.objection(&over.settings, over.has_a_guard()).is_none() {
                self.options.apply(over);
            }
        });
    }

    /// Swaps the guards for those of one `per` value.
    pub(crate) fn narrow_to(&mut self, key: &str) {
        let (options, mut max_keys) = (&mut self.options, DEFAULT_MAX_KEYS);
        if let Some(limit) = options.rate_limit.as_ref().and_then(|all| all.for_key(key)) {
            options.rate_limit = Some(limit);
        }
        if let Some(bulkhead) = options.bulkhead.as_ref().and_then(|all| all.for_key(key)) {
            options.bulkhead = Some(bulkhead);
        }
        if let Some((breaker, most)) = options.breaker.as_ref().and_then(|all| all.for_key(key)) {
            (options.breaker, max_keys) = (Some(breaker), most);
        }
        if let Some(budget) = self.budget().and_then(|all| all.for_key(key, max_keys)) {
            self.options.budget = Some(Payer::Budget(budget));
        }
    }
}

/// A plan with its named policy applied, as far as that is known before a call.
pub(crate) struct Preview {
    pub(crate) plan: Plan,
    pub(crate) policy: Option<Name>,
    /// The options that each call decides.
    pub(crate) per_call: Vec<&'static str>,
    /// Its policy gives a delay for a hedge that it does not have.
    pub(crate) ignores_hedge: bool,
}

impl Registry {
    /// The plan of an attribute's literal options.
    pub(crate) fn plan_of(&self, attribute: &'static Attribute) -> Plan {
        if let Some((_, plan)) = lock(&self.attributes).get(&attribute.address()) {
            return plan.clone();
        }
        let plan = Plan {
            function: self.function(&attribute.label()),
            options: self.resolve(&attribute.options()),
        };
        lock(&self.attributes).entry(attribute.address()).or_insert((attribute, plan)).1.clone()
    }

    /// Keeps what the first run under a policy's name set by itself.
    pub(crate) fn note_run(&self, name: &str, options: &Options) {
        self.get::<NamedPolicy>(name);
        if self.policies.shares(name) && !lock(&self.runs).contains_key(name) {
            let plan = Plan { function: self.function(name), options: self.resolve(options) };
            lock(&self.runs).entry(name.to_owned()).or_insert(plan);
        }
    }

    /// Those that were linked in, by label, and with `that_ran` any others that have run.
    pub(crate) fn attributes(&self, that_ran: bool) -> Vec<&'static Attribute> {
        let mut all: Vec<_> =
            lock(&self.attributes).values().filter(|_| that_ran).map(|met| met.0).collect();
        #[cfg(feature = "discovery")]
        all.extend(crate::options::linked::RESILIENCE_ANNOTATIONS);
        all.sort_by_cached_key(|one| (one.label(), one.address()));
        all.dedup_by_key(|one| one.address());
        all
    }

    /// Of every annotated function, and every named policy that has run.
    pub(crate) fn previews(&self) -> Vec<Preview> {
        let annotated = self.attributes(true).into_iter();
        let annotated =
            annotated.map(|it| self.preview(self.plan_of(it), it.shape, it.policy, it.per_call));
        let runs = lock(&self.runs).clone();
        annotated
            .chain(runs.into_iter().map(|(name, plan)| {
                self.preview(plan, Shape { converts: true, ..Shape::PLAIN }, Some(&name), &[])
            }))
            .collect()
    }

    fn preview(
        &self,
        mut plan: Plan,
        shape: Shape,
        policy: Option<&str>,
        per_call: &[&'static str],
    ) -> Preview {
        let (policy, mut per_call) =
            (policy.map(|name| self.get::<NamedPolicy>(name)), per_call.to_vec());
        if let Some(policy) = &policy {
            policy.read(|over| {
                plan.options.apply(over);
                per_call.retain(|option| !over.sets(option));
            });
        }
        plan.take_overrides(shape);
        plan.function.overrides.read(|over| per_call.retain(|option| !over.sets(option)));
        let ignores_hedge = !shape.hedges && plan.settings().hedge().is_some();
        plan.options.settings.hedge_after.take_if(|_| !shape.hedges);
        Preview { plan, policy: policy.map(|policy| policy.name.clone()), per_call, ignores_hedge }
    }
}
