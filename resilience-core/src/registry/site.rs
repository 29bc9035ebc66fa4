//! The constant part of one `#[resilient]` attribute, and its link to the registry.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::Registry;
use super::function::Function;
use super::plan::{Binding, BreakerChoice, BudgetChoice, Spec};
use crate::mechanism::sync::{Mutex, lock};
use crate::value::backoff::Backoff;
use crate::value::name::{Name, Ref};
use crate::value::settings::{Safety, Settings};
use crate::value::time::Span;

/// Every annotated function in the program, whether it has run or not.
#[cfg(feature = "discovery")]
#[linkme::distributed_slice]
pub static RESILIENCE_SITES: [&'static Site];

#[derive(Debug)]
pub(crate) struct Bound {
    site: &'static Site,
    pub(crate) function: Ref<Function>,
    pub(crate) binding: Binding,
}

/// The sites that a registry has met, by address.
#[derive(Debug, Default)]
pub(crate) struct Bindings(Mutex<HashMap<usize, Arc<Bound>>>);

/// The literal options of one attribute. Durations are in nanoseconds.
#[derive(Debug)]
pub struct Site {
    /// The name of a type declared inside the function, which spells the function's path.
    marker: fn() -> &'static str,
    name: Option<&'static str>,
    settings: Settings,
    pub(crate) safety: Safety,
    breaker: Option<&'static str>,
    budget: Option<BudgetChoice<&'static str>>,
    bulkhead: Option<&'static str>,
    pub(crate) policy: Option<&'static str>,
    /// The options whose values are expressions.
    pub(crate) per_call: &'static [&'static str],
    global: OnceLock<Arc<Bound>>,
}

macro_rules! options {
    ($($option:ident($value:ident: $type:ty) => $($field:ident).+ = $stored:expr;)+) => {$(
        #[doc = concat!("The literal option `", stringify!($option), "`.")]
        #[must_use]
        pub const fn $option(mut self, $value: $type) -> Self {
            self.$($field).+ = $stored;
            self
        }
    )+};
}

impl Site {
    /// A site with no options.
    pub const fn new(marker: fn() -> &'static str) -> Self {
        Self {
            marker,
            name: None,
            settings: Settings::UNSET,
            safety: Safety { idempotent: None, retry_nested: false },
            breaker: None,
            budget: None,
            bulkhead: None,
            policy: None,
            per_call: &[],
            global: OnceLock::new(),
        }
    }

    options! {
        name(name: &'static str) => name = Some(name);
        retries(count: u32) => settings.retries = Some(count);
        backoff(kind: Backoff) => settings.backoff = Some(kind);
        base_delay(nanos: u64) => settings.base_delay = Some(Span::from_nanos(nanos));
        max_delay(nanos: u64) => settings.max_delay = Some(Span::from_nanos(nanos));
        timeout(nanos: u64) => settings.timeout = Some(Span::from_nanos(nanos));
        total_timeout(nanos: u64) => settings.total_timeout = Some(Span::from_nanos(nanos));
        max_retry_after(nanos: u64) => settings.max_retry_after = Some(Span::from_nanos(nanos));
        idempotent(yes: bool) => safety.idempotent = Some(yes);
        retry_nested(yes: bool) => safety.retry_nested = yes;
        breaker(name: &'static str) => breaker = Some(name);
        budget(name: &'static str) => budget = Some(BudgetChoice::This(name));
        budgeted(yes: bool) => budget = Some(BudgetChoice::enabled(yes));
        bulkhead(name: &'static str) => bulkhead = Some(name);
        policy(name: &'static str) => policy = Some(name);
        per_call(options: &'static [&'static str]) => per_call = options;
    }

    /// The `name` option, or else the function's path.
    pub(crate) fn label(&self) -> String {
        self.name.map(str::to_owned).unwrap_or_else(|| {
            let marker = (self.marker)();
            let path = marker.rsplit_once("::").map_or(marker, |(path, _)| path);
            path.replace("::{{closure}}", "")
        })
    }

    pub(crate) fn spec(&self) -> Spec {
        Spec {
            settings: self.settings,
            breaker: self.breaker.map(Name::fixed).map(BreakerChoice::Named),
            budget: self.budget.map(|choice| choice.map(|name| Name::fixed(name))),
            bulkhead: self.bulkhead.map(Name::fixed),
        }
    }

    /// Looks the site's names up on its first run, and remembers them.
    #[inline]
    pub(crate) fn bound(&'static self) -> Ref<Bound> {
        match Registry::isolated() {
            Some(registry) => Ref::Counted(self.bind(&registry)),
            None => Ref::Static(self.global.get_or_init(|| self.bind(&Registry::current()))),
        }
    }

    pub(crate) fn bind(&'static self, registry: &Registry) -> Arc<Bound> {
        let address = std::ptr::from_ref(self).addr();
        if let Some(bound) = lock(&registry.bindings.0).get(&address) {
            return Arc::clone(bound);
        }
        let bound = Arc::new(Bound {
            site: self,
            function: registry.function(&self.label()),
            binding: Binding::new(&self.spec(), self.policy, registry),
        });
        Arc::clone(lock(&registry.bindings.0).entry(address).or_insert(bound))
    }

    /// The sites that were linked in, and any others that have run, by label.
    pub(crate) fn all(registry: &Registry) -> Vec<&'static Self> {
        let mut sites: Vec<_> =
            lock(&registry.bindings.0).values().map(|bound| bound.site).collect();
        #[cfg(feature = "discovery")]
        sites.extend(RESILIENCE_SITES);
        sites.sort_by_cached_key(|site| (site.label(), std::ptr::from_ref(*site).addr()));
        sites.dedup_by(|a, b| std::ptr::eq(*a, *b));
        sites
    }
}
