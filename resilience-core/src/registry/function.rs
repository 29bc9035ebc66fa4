//! What the calls under one name have in common.

use std::sync::OnceLock;

use super::Registry;
use crate::mechanism::budget::Budget;
use crate::mechanism::counters::{Counter, Counters};
use crate::value::name::{Name, Ref};

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: Name,
    pub(crate) counters: Counters,
    budget: OnceLock<Ref<Budget>>,
}

impl Function {
    pub(crate) fn new(name: Name) -> Self {
        Self { name, counters: Counters::new(), budget: OnceLock::new() }
    }

    #[inline]
    pub(crate) fn count(&self, counter: Counter) {
        self.counters.add(counter);
    }

    /// The budget of calls that have no other. It goes by the function's name, so that an
    /// operator can raise it.
    #[inline]
    pub(crate) fn budget(&self) -> &Ref<Budget> {
        self.budget.get_or_init(|| Registry::current().budget(&self.name))
    }
}
