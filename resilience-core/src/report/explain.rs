//! Hands a call's story to the code that awaits it.

use std::cell::{Cell, RefCell};
use std::future::{IntoFuture, poll_fn};
use std::pin::pin;
use std::sync::Arc;

use super::story::Report;
use crate::base::sync::{Mutex, lock};
use crate::context;

pub(crate) type SharedReport = Arc<Mutex<Report>>;

thread_local! {
    /// With no destructor, this is quicker to read than the list.
    static IS_ASKED: Cell<bool> = const { Cell::new(false) };
    /// Each `explain` that is being polled, with the depth of the calls that it is about.
    static ASKERS: RefCell<Vec<(usize, SharedReport)>> = const { RefCell::new(Vec::new()) };
}

/// Awaits an annotated call or a `Policy::run`, and also gives a [`Report`] of what it did.
///
/// ```
/// use resilience_core::{attempt, explain, resilient};
///
/// #[resilient(retries = 1, timeout = "1s")]
/// async fn charge() -> std::io::Result<()> {
///     let _key = attempt::idempotency_key();
///     std::future::pending().await // the gateway never answers
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let (result, report) = explain(charge()).await;
/// assert!(result.is_err() && report.in_doubt());
/// println!("ask the gateway about {:?}\n{report}", report.idempotency_key());
/// # }
/// ```
///
/// If the future makes several calls, the report is of the first that is left in doubt, or else of the last
/// to end. For a blocking function, write `explain(async { charge() })`.
pub async fn explain<F: IntoFuture>(future: F) -> (F::Output, Report) {
    let report = SharedReport::default();
    // A call tells its story as it is dropped, which may be only with the future.
    let output = {
        let mut future = pin!(future.into_future());
        let poll = |cx: &mut std::task::Context<'_>| {
            let _asking = Inquiry::open(&report);
            future.as_mut().poll(cx)
        };
        poll_fn(poll).await
    };
    (output, std::mem::take(&mut *lock(&report)))
}

struct Inquiry;

impl Inquiry {
    fn open(report: &SharedReport) -> Self {
        Self::edit(|askers| askers.push((context::depth(), Arc::clone(report))));
        Self
    }

    fn edit(edit: impl FnOnce(&mut Vec<(usize, SharedReport)>)) {
        let _ = ASKERS.try_with(|askers| {
            edit(&mut askers.borrow_mut());
            IS_ASKED.set(!askers.borrow().is_empty());
        });
    }
}

impl Drop for Inquiry {
    fn drop(&mut self) {
        Self::edit(|askers| drop(askers.pop()));
    }
}

#[inline(always)]
pub(crate) fn is_asked() -> bool {
    // Unlike `get`, this is inlined.
    IS_ASKED.try_with(Cell::get) == Ok(true)
}

/// Those who want the story of a call that starts now.
#[derive(Debug, Default)]
pub(crate) struct Audience(Vec<SharedReport>);

impl Audience {
    pub(crate) fn here() -> Self {
        let depth = context::depth();
        let mut audience = Self::default();
        let _ = ASKERS.try_with(|askers| {
            let askers = askers.borrow();
            audience.0.extend(askers.iter().filter(|it| it.0 == depth).map(|it| Arc::clone(&it.1)));
        });
        audience
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn tell(&self, report: &Report) {
        for mut told in self.0.iter().map(|asker| lock(asker)).filter(|told| !told.in_doubt) {
            told.clone_from(report);
        }
    }
}
