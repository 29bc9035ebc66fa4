//! Code that runs in another context than that of its task or thread.

use std::future::{Future, IntoFuture};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::carrying::Origin;
use super::waits;
use crate::context;

/// Takes this attempt's context into a future that another task will run.
///
/// That future sees the same [`number`](super::attempt::number), deadline, key and endpoint. Its effects
/// mark this attempt, and so does a nested call that gives up there. It is not cancelled when the
/// attempt ends. Until it ends it may yet write, so an attempt that fails before it does is retried
/// only under `idempotent = true`.
///
/// Outside an attempt or a request, it changes nothing.
///
/// ```
/// use resilience_core::{attempt, resilient};
///
/// #[resilient]
/// async fn ship(parcels: &mut u32) -> std::io::Result<()> {
///     *parcels += tokio::spawn(attempt::carry(async {
///         attempt::mark_effect();
///         1
///     }))
///     .await?;
///     Err(std::io::ErrorKind::TimedOut.into())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let mut parcels = 0;
/// ship(&mut parcels).await.unwrap_err();
/// assert_eq!(parcels, 1);
/// # }
/// ```
pub fn carry<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    let place = Origin::here().map_or(Placement::Wherever, Placement::In);
    Placed { future: Some(future.into_future()), place }
}

/// As [`carry`], for a closure that another thread will run.
///
/// ```
/// use resilience_core::{attempt, resilient};
///
/// #[resilient(blocking)]
/// fn number_elsewhere() -> std::io::Result<u32> {
///     Ok(std::thread::spawn(attempt::carry_blocking(attempt::number)).join().unwrap())
/// }
///
/// assert_eq!(number_elsewhere().unwrap(), 1);
/// ```
pub fn carry_blocking<F: FnOnce() -> R, R>(code: F) -> impl FnOnce() -> R {
    let mut place = Origin::here().map_or(Placement::Wherever, Placement::In);
    move || place.enter(|| waits::around_blocking(code))
}

/// Hides every enclosing attempt from a future that other tasks share.
///
/// A shared future, such as one refresh of a token for all who wait, is polled by whoever comes
/// first. Without this, it would take that caller's deadline, and mark that caller's attempt.
/// Waiting for it never keeps an attempt from being repeated.
///
/// ```
/// use resilience_core::{attempt, resilient};
///
/// #[resilient(timeout = "1s")]
/// async fn deadline_of_shared_work() -> std::io::Result<Option<std::time::Duration>> {
///     Ok(attempt::outside(async { attempt::remaining() }).await)
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// assert_eq!(deadline_of_shared_work().await.unwrap(), None);
/// # }
/// ```
pub fn outside<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    let future = Some(context::hide(|| future.into_future()));
    waits::accounted(Placed { future, place: Placement::Outside })
}

enum Placement {
    In(Origin),
    Outside,
    Wherever,
}

impl Placement {
    fn enter<R>(&mut self, code: impl FnOnce() -> R) -> R {
        match self {
            Self::In(origin) => origin.enter(code),
            Self::Outside => context::hide(|| waits::apart(code)),
            Self::Wherever => code(),
        }
    }
}

pin_project_lite::pin_project! {
    struct Placed<F> {
        #[pin]
        future: Option<F>,
        place: Placement,
    }

    impl<F> PinnedDrop for Placed<F> {
        /// Calls that are dropped halfway report to their context.
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            this.place.enter(|| this.future.set(None));
        }
    }
}

impl<F: Future> Future for Placed<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        let output = ready!(this.place.enter(|| {
            let future = this.future.as_mut().as_pin_mut().expect("polled after completion");
            let output = ready!(waits::around_body(|| future.poll(cx)));
            this.future.set(None);
            Poll::Ready(output)
        }));
        *this.place = Placement::Wherever;
        Poll::Ready(output)
    }
}
