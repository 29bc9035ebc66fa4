//! Finds things by name, and delivers events. It knows no type that it holds: the layers above
//! ask for theirs.

pub(crate) mod lookup;
pub(crate) mod report;
pub(crate) mod subscribe;
pub(crate) mod table;
#[cfg(feature = "test-util")]
pub(crate) mod testing;

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use self::report::Listeners;
use self::table::Table;
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::sync::{Mutex, lock};

static GLOBAL: LazyLock<Registry> =
    LazyLock::new(|| Registry { permanent: true, ..Registry::default() });

/// Something that comes into being when its name is first used.
pub(crate) trait Named: Send + Sync + Sized + 'static {
    fn named(name: Name, registry: &Registry) -> Self;
}

#[derive(Debug, Default)]
pub(crate) struct Registry {
    /// It lives as long as the process, and so does what it keeps.
    permanent: bool,
    parts: Mutex<BTreeMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    pub(crate) listeners: Listeners,
    /// Held for the whole of an install, so that two cannot interleave.
    pub(crate) installing: Mutex<()>,
    #[cfg(feature = "test-util")]
    pub(crate) controls: testing::Controls,
}

impl Registry {
    /// This thread's private registry, if a test gave it one.
    #[inline]
    pub(crate) fn isolated() -> Option<Ref<Self>> {
        #[cfg(feature = "test-util")]
        return testing::isolated();
        #[cfg(not(feature = "test-util"))]
        None
    }

    #[inline]
    pub(crate) fn current() -> Ref<Self> {
        Self::isolated().unwrap_or_else(|| Ref::Static(&GLOBAL))
    }

    /// The registry's one value of this type. It takes a lock, so calls keep what they find.
    pub(crate) fn part<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut parts = lock(&self.parts);
        let part = parts.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        Arc::clone(part).downcast().expect("a part is filed under its own type")
    }

    pub(crate) fn table<T: Named>(&self) -> Arc<Table<T>> {
        self.part()
    }

    pub(crate) fn get<T: Named>(&self, name: &str) -> Ref<T> {
        self.table().get(name, self)
    }

    /// Shares a value that stays in the registry.
    pub(crate) fn keep<T: ?Sized>(&self, value: Box<T>) -> Ref<T> {
        if self.permanent { Ref::Static(Box::leak(value)) } else { Ref::Counted(value.into()) }
    }

    /// Uniform between 0 and 1, for jitter.
    pub(crate) fn random(&self) -> f64 {
        #[cfg(feature = "test-util")]
        if let Some(seeded) = self.controls.random() {
            return seeded;
        }
        crate::base::random::share()
    }

    /// Where a rotation starts, between 0 and 1. In a test it is the head, until a seed is chosen.
    pub(crate) fn first_turn(&self) -> f64 {
        #[cfg(feature = "test-util")]
        if self.controls.starts_at_head() {
            return 0.0;
        }
        self.random()
    }

    pub(crate) fn skips_delays(&self) -> bool {
        #[cfg(feature = "test-util")]
        return self.controls.skips_delays();
        #[cfg(not(feature = "test-util"))]
        false
    }
}
