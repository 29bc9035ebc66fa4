//! The argument types of the setters that take more than one kind of value. They are not
//! exported: callers only ever convert into them.

use crate::front::breaker::Breaker;
use crate::registry::plan::{BreakerChoice, BudgetChoice};
use crate::value::name::Name;

/// A breaker's name, or a [`Breaker`].
#[derive(Debug)]
pub struct BreakerOption(pub(super) BreakerChoice);

impl From<Breaker> for BreakerOption {
    fn from(breaker: Breaker) -> Self {
        Self(BreakerChoice::Instance(breaker.0))
    }
}

impl From<&Breaker> for BreakerOption {
    fn from(breaker: &Breaker) -> Self {
        breaker.clone().into()
    }
}

/// A budget's name, or whether to have the default one.
#[derive(Debug)]
pub struct BudgetOption(pub(super) BudgetChoice<Name>);

impl From<bool> for BudgetOption {
    fn from(enabled: bool) -> Self {
        Self(BudgetChoice::enabled(enabled))
    }
}

macro_rules! from_names {
    ($($text:ty),+) => {$(
        impl From<$text> for BreakerOption {
            fn from(name: $text) -> Self {
                Self(BreakerChoice::Named(Name::new(name.as_ref())))
            }
        }

        impl From<$text> for BudgetOption {
            fn from(name: $text) -> Self {
                Self(BudgetChoice::This(Name::new(name.as_ref())))
            }
        }
    )+};
}
from_names!(&str, String, &String);
