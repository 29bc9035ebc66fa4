//! The option `stop_on`.

use std::future::{Future, Pending};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::call::Call;

/// The value of `stop_on`.
#[diagnostic::on_unimplemented(
    message = "`stop_on` needs a future that is ready when it is time to stop",
    label = "this is `{Self}`",
    note = "for a `CancellationToken`, write `stop_on = token.cancelled()`, with no `.await`"
)]
pub trait Signal {
    /// Polls the future.
    fn poll_signal(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()>;
}

#[diagnostic::do_not_recommend]
impl<F: Future> Signal for F {
    fn poll_signal(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.poll(cx).map(drop)
    }
}

pin_project_lite::pin_project! {
    /// A future whatever `G` is, so that a wrong `G` makes one compile error.
    #[derive(Debug)]
    pub struct Watched<G> {
        #[pin]
        signal: G,
        poll: fn(Pin<&mut G>, &mut Context<'_>) -> Poll<()>,
    }
}

impl<G> Future for Watched<G> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        (this.poll)(this.signal, cx)
    }
}

/// An expression for `stop_on`.
pub fn signal<G: Signal>(signal: G) -> Option<Watched<G>> {
    Some(Watched { signal, poll: G::poll_signal })
}

/// For a blocking function without `stop_on`.
pub const NO_SIGNAL: Option<Pending<()>> = None;

pin_project_lite::pin_project! {
    /// An attempt whose wait can be stopped.
    #[derive(Debug)]
    pub struct Stoppable<'a, A, G> {
        #[pin]
        attempting: A,
        signal: Pin<&'a mut Option<G>>,
    }
}

/// A future that drives a call's attempts.
pub trait HasCall {
    /// The call.
    fn call(self: Pin<&mut Self>) -> &mut Call;
}

/// Watches `signal` while `attempting` runs.
pub fn stop_on<A, G>(attempting: A, signal: Pin<&mut Option<G>>) -> Stoppable<'_, A, G> {
    Stoppable { attempting, signal }
}

impl<A: Future + HasCall, G: Future> Future for Stoppable<'_, A, G> {
    type Output = A::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        this.attempting.as_mut().call().watch(cx, this.signal.as_mut());
        let attempted = ready!(this.attempting.as_mut().poll(cx));
        // The signal may have come during the body's last poll.
        this.attempting.call().watch(cx, this.signal.as_mut());
        Poll::Ready(attempted)
    }
}
