//! The blocking driver: waits on its own thread, with no runtime, and never interrupts a body.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

use tokio::task::coop::unconstrained;

use super::halt::{Failed, Halt, Hold, Next};
use super::state::{Call, Phase};
use crate::base::time::Time;
use crate::context::{self, waits};
use crate::report::error::Refusal;

/// Not `thread::park`, whose wake-ups belong to the user's code.
#[derive(Default)]
struct Parker {
    woken: Mutex<bool>,
    changed: Condvar,
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        *self.woken.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.changed.notify_one();
    }
}

impl Parker {
    /// Sleeps until it is woken or until `end`, and says whether `end` came first.
    fn sleep(&self, end: Time) -> bool {
        let woken = self.woken.lock().unwrap_or_else(PoisonError::into_inner);
        let waited =
            self.changed.wait_timeout_while(woken, (end - Time::now()).duration(), |woken| !*woken);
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

/// Waits for the next attempt, and runs it to its end.
pub(crate) fn run_attempt<T, E>(
    call: &mut Call,
    mut stop: Pin<&mut Option<impl Future>>,
    body: impl FnOnce() -> Result<T, E>,
) -> Result<T, Failed<E>> {
    let parker = Arc::new(Parker::default());
    let waker = Waker::from(Arc::clone(&parker));
    let admitted = loop {
        let advanced = without_budget(&waker, |cx| {
            call.watch(cx, stop.as_mut());
            call.advance(cx)
        });
        let Err(hold) = advanced else { break Ok(()) };
        if let Err(halt) = sit_out(call, hold, &parker) {
            break Err(Failed::Halted(halt));
        }
    };
    let result = admitted.and_then(|()| run_body(call, body));
    waits::account(false);
    call.end_attempt();
    without_budget(&waker, |cx| call.watch(cx, stop.as_mut()));
    result
}

fn run_body<T, E>(call: &mut Call, body: impl FnOnce() -> Result<T, E>) -> Result<T, Failed<E>> {
    #[cfg(feature = "test-util")]
    if let Some(super::faults::Obstacle::Halt(halt)) =
        call.under_test().and_then(|test| test.obstacle(false))
    {
        return Err(Failed::Halted(halt));
    }
    let result = call.hook(|| waits::around_blocking(body));
    #[cfg(feature = "test-util")]
    if call.under_test().is_some_and(|test| test.loses_reply()) {
        return Err(Failed::Halted(super::faults::LOST));
    }
    result.map_err(Failed::Own)
}

/// Waits for the token that a retry needs, and says what follows.
pub fn wait_for_token(call: &mut Call, mut stop: Pin<&mut Option<impl Future>>) -> Next {
    let parker = Arc::new(Parker::default());
    let waker = Waker::from(Arc::clone(&parker));
    loop {
        without_budget(&waker, |cx| call.watch(cx, stop.as_mut()));
        match call.ask_for_token(&waker) {
            Ok(next) => return next,
            Err(alarm) => _ = parker.sleep(alarm),
        }
    }
}

fn sit_out(call: &mut Call, hold: Hold, parker: &Parker) -> Result<(), Halt> {
    call.note_wait(&hold);
    match hold {
        Hold::Again => {}
        Hold::Halt(halt) => return Err(halt),
        Hold::Yield => std::thread::yield_now(),
        Hold::InLine(alarm) => _ = parker.sleep(alarm),
        Hold::Until(end) => {
            if parker.sleep(end) {
                call.phase = Phase::Admitting;
            }
        }
        Hold::InQueue(alarm) => {
            // No caller can drop this call at its deadline, so it leaves the queue by itself.
            let (own, inherited) = (call.attempt.limits.deadline, context::deadline());
            if parker.sleep(own.min(inherited).min(alarm)) && own.min(inherited) <= alarm {
                return Err(if own <= inherited {
                    Halt::Expired(call.attempt.limits.expiry)
                } else {
                    Halt::Refused(Refusal::Bulkhead)
                });
            }
        }
    }
    Ok(())
}
