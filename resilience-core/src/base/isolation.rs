//! Which threads see a test's private state in place of the process's.
//!
//! The thread that made it does, and so does `spawn_blocking` under a current-thread runtime. The workers of
//! any other runtime serve no one test, so a call that one of them makes has *escaped*.

use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tokio::runtime::{Handle, Id, RuntimeFlavor};

use super::shared::Ref;

type Part = Arc<dyn Any + Send + Sync>;

thread_local! {
    /// The last one is in force.
    static OWN: RefCell<Vec<Arc<Isolation>>> = const { RefCell::new(Vec::new()) };
}

/// Those that were made inside a runtime, and how many that is.
static BY_RUNTIME: Mutex<Vec<(Id, Arc<Isolation>)>> = Mutex::new(Vec::new());
static IN_RUNTIMES: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Isolation {
    /// One of each type. They belong to the layers above this one.
    parts: [Part; 2],
    /// What the first call that escaped was told.
    pub(crate) escape: OnceLock<String>,
}

fn edit_list(edit: impl FnOnce(&mut Vec<(Id, Arc<Isolation>)>)) {
    let mut list = BY_RUNTIME.lock().unwrap_or_else(PoisonError::into_inner);
    edit(&mut list);
    IN_RUNTIMES.store(list.len(), Relaxed);
}

impl Isolation {
    pub(crate) fn enter(parts: [Part; 2]) -> Arc<Self> {
        let this = Arc::new(Self { parts, escape: OnceLock::new() });
        let _ = OWN.try_with(|own| own.borrow_mut().push(Arc::clone(&this)));
        if let Ok(runtime) = Handle::try_current() {
            edit_list(|list| list.push((runtime.id(), Arc::clone(&this))));
        }
        this
    }

    pub(crate) fn leave(self: &Arc<Self>) {
        let _ = OWN.try_with(|own| own.borrow_mut().retain(|other| !Arc::ptr_eq(other, self)));
        edit_list(|list| list.retain(|(_, other)| !Arc::ptr_eq(other, self)));
    }

    /// Puts it in force for some work on another thread.
    #[cfg(feature = "fleet")]
    pub(crate) fn visit<R>(self: &Arc<Self>, work: impl FnOnce() -> R) -> R {
        OWN.with_borrow_mut(|own| own.push(Arc::clone(self)));
        let result = work();
        OWN.with_borrow_mut(Vec::pop);
        result
    }

    pub(crate) fn current() -> Option<Arc<Self>> {
        let own = OWN.try_with(|own| own.borrow().last().cloned()).ok()?;
        own.or_else(|| Some(of_this_runtime().filter(|(_, is_alone)| *is_alone)?.0))
    }

    fn part<T: Any + Send + Sync>(&self) -> Option<Ref<T>> {
        let part = self.parts.iter().find(|part| part.is::<T>())?;
        Arc::clone(part).downcast().ok().map(Ref::Counted)
    }
}

/// That of the runtime whose task this is, and whether that runtime has only the one thread.
fn of_this_runtime() -> Option<(Arc<Isolation>, bool)> {
    tokio::task::try_id().filter(|_| IN_RUNTIMES.load(Relaxed) > 0)?;
    let runtime = Handle::try_current().ok()?;
    let list = BY_RUNTIME.lock().unwrap_or_else(PoisonError::into_inner);
    let (_, isolation) = list.iter().rfind(|(id, _)| *id == runtime.id())?;
    Some((Arc::clone(isolation), runtime.runtime_flavor() == RuntimeFlavor::CurrentThread))
}

/// The private value of this type, if the code now running has one.
pub(crate) fn private<T: Any + Send + Sync>() -> Option<Ref<T>> {
    Isolation::current()?.part()
}

/// Panics if a call of this function has escaped.
pub(crate) fn forbid_escape(function: &str) {
    let has_own = OWN.try_with(|own| !own.borrow().is_empty()) != Ok(false);
    if let Some((isolation, false)) = (!has_own).then(of_this_runtime).flatten() {
        let problem = format!(
            "`{function}` was called on another thread, and so escaped `isolate()`; use a current-thread \
             runtime, as plain `#[tokio::test]` does"
        );
        panic!("{}", isolation.escape.get_or_init(|| problem));
    }
}
