//! A whole set of options, with its guards by name.

use std::fmt;

use super::settings::Settings;
use crate::base::check::{Check, require};
use crate::base::name::{MAX_NAME_BYTES, Name};
use crate::base::shared::Ref;
use crate::guard::breaker::SharedBreaker;
use crate::guard::entry::{EntryConfig, Kind};

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) settings: Settings,
    pub(crate) breaker: Option<BreakerOption>,
    pub(crate) budget: Option<Payer<Name>>,
    pub(crate) bulkhead: Option<Name>,
    pub(crate) rate_limit: Option<Name>,
}

/// Where a call's retries are paid from.
#[derive(Clone, Copy, Debug)]
pub enum Payer<B> {
    /// They are free.
    Nobody,
    /// The breaker's budget, or without one the function's.
    Implied,
    /// This budget.
    Budget(B),
}

impl<B> Payer<B> {
    /// For `budget = true` or `false`.
    pub const fn enabled(enabled: bool) -> Self {
        if enabled { Self::Implied } else { Self::Nobody }
    }

    pub(crate) fn map<C>(&self, convert: impl FnOnce(&B) -> C) -> Payer<C> {
        match self {
            Self::Nobody => Payer::Nobody,
            Self::Implied => Payer::Implied,
            Self::Budget(budget) => Payer::Budget(convert(budget)),
        }
    }
}

/// A breaker's name, or a [`Breaker`](crate::Breaker). Callers only ever convert into it.
#[derive(Clone)]
pub struct BreakerOption {
    pub(crate) name: Name,
    /// With one, the name is only its label.
    pub(crate) instance: Option<Ref<SharedBreaker>>,
}

impl fmt::Debug for BreakerOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl<S: AsRef<str>> From<S> for BreakerOption {
    fn from(name: S) -> Self {
        Self { name: Name::new(name.as_ref()), instance: None }
    }
}

/// A budget's name, or whether to have the default one. Callers only ever convert into it.
#[derive(Debug)]
pub struct BudgetOption(pub(crate) Payer<Name>);

impl From<bool> for BudgetOption {
    fn from(enabled: bool) -> Self {
        Self(Payer::enabled(enabled))
    }
}

macro_rules! from_names {
    ($($text:ty),+) => {$(
        impl From<$text> for BudgetOption {
            fn from(name: $text) -> Self {
                Self(Payer::Budget(Name::new(name.as_ref())))
            }
        }
    )+};
}
from_names!(&str, String, &String);

impl Options {
    pub(crate) fn implies_the_functions_budget(&self) -> bool {
        self.breaker.is_none() && matches!(self.budget, None | Some(Payer::Implied))
    }

    /// The names that a call would use, without entering them in the registry.
    pub(crate) fn names<'a>(
        &'a self,
        function: Option<&'a str>,
    ) -> impl Iterator<Item = (Kind, &'a str)> {
        let breaker = self.breaker.as_ref().filter(|it| it.instance.is_none()).map(|it| &*it.name);
        let budget = match &self.budget {
            _ if self.implies_the_functions_budget() => function,
            None | Some(Payer::Implied) => breaker,
            Some(Payer::Nobody) => None,
            Some(Payer::Budget(name)) => Some(&**name),
        };
        let names = [
            (Kind::Breaker, breaker),
            (Kind::Budget, budget),
            (Kind::Bulkhead, self.bulkhead.as_deref()),
            (Kind::RateLimit, self.rate_limit.as_deref()),
        ];
        names.into_iter().filter_map(|(kind, name)| Some((kind, name?)))
    }
}

impl EntryConfig for Options {
    const KIND: Kind = Kind::Policy;

    fn over(&self, base: &Self) -> Self {
        Self {
            settings: self.settings.over(&base.settings),
            breaker: self.breaker.as_ref().or(base.breaker.as_ref()).cloned(),
            budget: self.budget.as_ref().or(base.budget.as_ref()).cloned(),
            bulkhead: self.bulkhead.as_ref().or(base.bulkhead.as_ref()).cloned(),
            rate_limit: self.rate_limit.as_ref().or(base.rate_limit.as_ref()).cloned(),
        }
    }

    fn check(&self) -> Check {
        self.settings.check()?;
        self.names(None).try_for_each(|(kind, name)| {
            require(name.len() <= MAX_NAME_BYTES, kind.noun(), || {
                format!(
                    "a name can have at most {MAX_NAME_BYTES} bytes, and this has {}; shorten it",
                    name.len()
                )
            })
        })
    }
}

/// A config's entry for one function.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(transparent))]
pub(crate) struct Overrides(pub(crate) Options);

impl EntryConfig for Overrides {
    const KIND: Kind = Kind::Function;

    fn over(&self, base: &Self) -> Self {
        Self(self.0.over(&base.0))
    }

    fn check(&self) -> Check {
        self.0.check()
    }
}
