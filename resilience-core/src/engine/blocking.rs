//! The blocking driver: waits on its own thread, with no runtime, and never interrupts a body.

use std::future::{Future, poll_fn};
use std::pin::{Pin, pin};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

use tokio::task::coop::unconstrained;

use super::admission::Hold;
use super::call::{Call, HoldsPlan};
use super::judgement::{Failed, Halt, Next};
use crate::base::time::Time;
use crate::context::{self, waits};
use crate::outcome::error::Refusal;

/// Not `thread::park`, whose wake-ups belong to the user's code.
#[derive(Default)]
struct Bell {
    rung: Mutex<bool>,
    changed: Condvar,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        *self.rung.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.changed.notify_one();
    }
}

impl Bell {
    /// Sleeps until it rings or until `end`, and says whether `end` came first.
    fn sleep(&self, end: Time) -> bool {
        let rung = self.rung.lock().unwrap_or_else(PoisonError::into_inner);
        let waited =
            self.changed.wait_timeout_while(rung, (end - Time::now()).duration(), |rung| !*rung);
        !std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner).0)
    }
}

/// Inside a task that has spent its budget, tokio would put off every wake-up until the task yields.
fn without_budget<R>(waker: &Waker, mut code: impl FnMut(&mut Context<'_>) -> R) -> R {
    let future = pin!(unconstrained(poll_fn(|cx| Poll::Ready(code(cx)))));
    match future.poll(&mut Context::from_waker(waker)) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("the future is ready at once"),
    }
}

impl<P: HoldsPlan> Call<P> {
    /// Waits for the next attempt, and runs it to its end.
    pub(crate) fn run_attempt<T, E>(
        &mut self,
        mut stop: Pin<&mut Option<impl Future>>,
        body: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, Failed<E>> {
        let bell = Arc::new(Bell::default());
        let waker = Waker::from(Arc::clone(&bell));
        let admitted = loop {
            let advanced = without_budget(&waker, |cx| {
                self.watch(cx, stop.as_mut());
                self.advance(cx)
            });
            let Err(hold) = advanced else { break Ok(()) };
            if let Err(halt) = self.sit_out(hold, &bell) {
                break Err(Failed::Halted(halt));
            }
        };
        let result =
            admitted.and_then(|()| self.hook(|| waits::around_blocking(body)).map_err(Failed::Own));
        waits::account(false);
        self.end_attempt();
        without_budget(&waker, |cx| self.watch(cx, stop.as_mut()));
        result
    }

    /// Waits for the token that a retry needs, and says what follows.
    pub(crate) fn sit_out_budget(&mut self, mut stop: Pin<&mut Option<impl Future>>) -> Next {
        let bell = Arc::new(Bell::default());
        let waker = Waker::from(Arc::clone(&bell));
        loop {
            without_budget(&waker, |cx| self.watch(cx, stop.as_mut()));
            match self.ask_for_token(&waker) {
                Ok(next) => return next,
                Err(alarm) => _ = bell.sleep(alarm),
            }
        }
    }

    fn sit_out(&mut self, hold: Hold, bell: &Bell) -> Result<(), Halt> {
        match hold {
            Hold::Halt(halt) => return Err(halt),
            Hold::Yield => std::thread::yield_now(),
            Hold::Token(due) => _ = bell.sleep(due),
            Hold::Until(end) => {
                if bell.sleep(end) {
                    self.end_wait();
                }
            }
            Hold::Turn(alarm) => {
                // No caller can drop this call at its deadline, so it leaves the queue by itself.
                let (own, inherited) = (self.attempt.deadline, context::deadline());
                if bell.sleep(own.min(inherited).min(alarm)) && own.min(inherited) <= alarm {
                    return Err(if own <= inherited {
                        Halt::Expired(self.nearest_limit())
                    } else {
                        Halt::Refused(Refusal::Bulkhead)
                    });
                }
            }
        }
        Ok(())
    }
}
