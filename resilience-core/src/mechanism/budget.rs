//! A named retry budget: its bucket, its refusals, and one more of each `per` key.

use std::sync::Arc;

use super::bucket::Bucket;
use super::keyed::Keyed;
use super::sync::{Mutex, lock};
use crate::value::limits::BudgetConfig;
use crate::value::name::{Name, Ref};
use crate::value::time::{Span, Time};

const WARNING_INTERVAL: Span = Span::from_millis(60_000);

/// Shared with the budgets of the keys, so that many keys make one warning.
#[derive(Debug, Default)]
struct Refusals {
    count: u64,
    warned: Option<Time>,
}

#[derive(Debug)]
struct Keys {
    budgets: Keyed<Ref<Budget>>,
    config: BudgetConfig,
}

#[derive(Debug)]
pub(crate) struct Budget {
    pub(crate) name: Name,
    pub(crate) bucket: Bucket,
    refusals: Arc<Mutex<Refusals>>,
    /// `None` in the budget of a key.
    keys: Option<Box<Mutex<Keys>>>,
}

impl Budget {
    pub(crate) fn new(name: Name) -> Self {
        let config = BudgetConfig::new();
        Self {
            name,
            bucket: Bucket::new(&config),
            refusals: Arc::default(),
            keys: Some(Box::new(Mutex::new(Keys { budgets: Keyed::default(), config }))),
        }
    }

    pub(crate) fn for_key(&self, key: &str, max_keys: u32) -> Option<Ref<Self>> {
        let Keys { budgets, config } = &mut *lock(self.keys.as_ref()?);
        let budget = budgets.get(key, max_keys, |_| {
            Ref::counted(Self {
                name: self.name.clone(),
                bucket: Bucket::new(config),
                refusals: Arc::clone(&self.refusals),
                keys: None,
            })
        });
        Some(budget.clone())
    }

    /// Counts a refused retry, and says whether a warning is due.
    pub(crate) fn refuse(&self, now: Time) -> bool {
        let mut refusals = lock(&self.refusals);
        refusals.count += 1;
        let due = refusals.warned.is_none_or(|last| last + WARNING_INTERVAL <= now);
        if due {
            refusals.warned = Some(now);
        }
        due
    }

    pub(crate) fn refused(&self) -> u64 {
        lock(&self.refusals).count
    }

    pub(crate) fn config(&self) -> BudgetConfig {
        self.keys.as_deref().map(|keys| lock(keys).config.clone()).unwrap_or_default()
    }

    pub(crate) fn configure(&self, config: &BudgetConfig, now: Time) {
        self.bucket.configure(config, now);
        if let Some(mut keys) = self.keys.as_deref().map(lock) {
            keys.config = config.clone();
            for budget in keys.budgets.values() {
                budget.configure(config, now);
            }
        }
    }
}
