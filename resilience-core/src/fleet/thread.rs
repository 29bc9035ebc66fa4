//! The one thread on which a process talks to its fleet.
//!
//! The program's own runtime may be busy, may end before the process does, or may not exist. A
//! heartbeat that waited for it would make a live process look dead.

use std::io;

use tokio::runtime::{Builder, Handle};
use tokio_util::task::AbortOnDropHandle;

use crate::base::sync::{Mutex, lock};
use crate::registry::Registry;

/// With the process that started it, since a fork copies no thread.
static RUNTIME: Mutex<Option<(u32, Handle)>> = Mutex::new(None);

pub(super) fn runtime() -> io::Result<Handle> {
    let mut known = lock(&RUNTIME);
    if let Some((_, handle)) = known.as_ref().filter(|(process, _)| *process == std::process::id())
    {
        return Ok(handle.clone());
    }
    let (started, handle) = std::sync::mpsc::channel();
    std::thread::Builder::new().name("resilience-fleet".to_owned()).spawn(move || {
        match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = started.send(Ok(runtime.handle().clone()));
                runtime.block_on(std::future::pending::<()>());
            }
            Err(error) => _ = started.send(Err(error)),
        }
    })?;
    let handle = handle.recv().map_err(io::Error::other)??;
    Ok(known.insert((std::process::id(), handle)).1.clone())
}

/// Runs it there. Dropping this stops it.
pub(super) async fn run<T: Send + 'static>(
    work: impl Future<Output = io::Result<T>> + Send + 'static,
) -> io::Result<T> {
    AbortOnDropHandle::new(runtime()?.spawn(work)).await?
}

/// The registry that joined. A test's private one leaves the fleet when it is dropped.
pub(super) enum Home {
    Process,
    #[cfg(feature = "test-util")]
    Test(std::sync::Weak<crate::base::isolation::Isolation>),
}

impl Home {
    pub(super) fn current() -> Self {
        #[cfg(feature = "test-util")]
        if let Some(isolation) = crate::base::isolation::Isolation::current() {
            return Self::Test(std::sync::Arc::downgrade(&isolation));
        }
        Self::Process
    }

    /// Runs it on the fleet's thread with that registry in force, unless it is gone.
    pub(super) fn enter<R>(&self, work: impl FnOnce(&Registry) -> R) -> Option<R> {
        let work = || work(&Registry::current());
        match self {
            Self::Process => Some(work()),
            #[cfg(feature = "test-util")]
            Self::Test(isolation) => Some(isolation.upgrade()?.visit(work)),
        }
    }
}
