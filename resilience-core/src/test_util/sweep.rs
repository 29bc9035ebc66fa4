//! Runs a scenario once for each fault at each call.

use std::any::Any;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use super::isolated::isolate_for;
use super::outcome::{Finding, Sweep};
use crate::base::sync::{Mutex, lock};
use crate::base::text::one_line;
use crate::report::faults::{Aim, Fault, SeenCall, Strike, SweepRun};

const FAULTS: [Fault; 3] = [Fault::Refuse, Fault::LoseReply, Fault::Hang];
const MAX_MESSAGE_CHARS: usize = 300;

type Panic = Box<dyn Any + Send>;

/// Finds what is not safe to retry, by failing each annotated call of a scenario in each way.
///
/// ```
/// use resilience_core::{attempt, resilient, test_util};
/// use std::collections::HashSet;
///
/// #[resilient(retries = 3)]
/// async fn charge(ledger: &mut HashSet<attempt::Uuid>) -> std::io::Result<()> {
///     ledger.insert(attempt::idempotency_key());
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let sweep = test_util::sweep(async || {
///     let mut ledger = HashSet::new();
///     let _ = charge(&mut ledger).await;
///     assert!(ledger.len() <= 1, "charged twice");
/// })
/// .await;
/// assert_eq!(sweep.runs(), 5);
/// # }
/// ```
///
/// The scenario runs once with no fault, and then once for each [`Fault`] at the first attempt of each call
/// that it made. A call that has a `fallback` also gets each fault at every attempt, so that the fallback
/// runs. A call with a key also loses every reply, to see what its caller does next; "every" ends at 100.
/// Each run has a fresh registry, as under [`isolate`](super::isolate), and no waits between attempts.
/// So the scenario installs any config, and makes its own state and assertions.
///
/// # Panics
///
/// If the scenario does in any run, with a line for each function and fault that made it. Also if it makes no
/// annotated call, since that would prove nothing.
pub async fn sweep(mut scenario: impl AsyncFnMut()) -> Sweep {
    let (usual, ended) = run(&mut scenario, None).await;
    if let Err(panic) = ended {
        eprintln!("sweep: the scenario fails even with no fault");
        resume_unwind(panic);
    }
    let usual = usual.calls;
    assert!(
        !usual.is_empty(),
        "sweep: the scenario made no annotated call on this runtime, so there is nothing to fail"
    );
    assert!(
        usual.iter().any(|call| call.can_fail),
        "sweep: no call of the scenario can be failed; implement `From<resilience_core::Error>` for its errors"
    );
    let mut findings = Vec::new();
    for (at, call) in usual.iter().enumerate().filter(|(_, call)| call.can_fail) {
        let mut strikes = first_strikes(call, at);
        while let Some((fault, extent)) = strikes.pop_front() {
            let strike = Strike { function: call.function.clone(), call: call.nth, fault, extent };
            let (seen, ended) = run(&mut scenario, Some(strike.clone())).await;
            let finding = Finding::new(strike, (&usual, at), &seen, ended.err().map(message));
            // Its retry hid the fault from its caller, which may have a way of its own to write again.
            if (fault, extent) == (Fault::LoseReply, Aim::FirstAttempt)
                && !call.has_fallback
                && finding.repeated_a_key()
            {
                strikes.push_back((Fault::LoseReply, Aim::EveryAttempt));
            }
            findings.push(finding);
        }
    }
    let sweep = Sweep::new(findings, &usual);
    if let Some(failures) = sweep.failures() {
        panic!("{failures}");
    }
    sweep
}

fn first_strikes(call: &SeenCall, at: usize) -> VecDeque<(Fault, Aim)> {
    let extents =
        [Aim::FirstAttempt].into_iter().chain(call.has_fallback.then_some(Aim::EveryAttempt));
    // A nested call can bar the retry at the end of a body, and not the one after an earlier request.
    let requests = if call.ended_at > Some(at + 1) { call.requests } else { 0 };
    let requests = (1..=requests).map(|request| (Fault::LoseReply, Aim::Request(request)));
    extents.flat_map(|extent| FAULTS.map(|fault| (fault, extent))).chain(requests).collect()
}

async fn run(
    scenario: &mut impl AsyncFnMut(),
    strike: Option<Strike>,
) -> (SweepRun, Result<(), Panic>) {
    let seen = Arc::new(Mutex::new(SweepRun { strike, ..SweepRun::default() }));
    let _env = isolate_for(Some(Arc::clone(&seen)));
    let mut running = pin!(async { scenario().await });
    let ended = poll_fn(|cx| match catch_unwind(AssertUnwindSafe(|| running.as_mut().poll(cx))) {
        Ok(polled) => polled.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    });
    let ended = ended.await;
    // A task that is still running keeps its entry.
    let seen = lock(&seen).clone();
    (seen, ended)
}

fn message(panic: Panic) -> String {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    let words: Vec<_> = text.unwrap_or("it panicked").split_whitespace().collect();
    one_line(&words.join(" "), MAX_MESSAGE_CHARS)
}
