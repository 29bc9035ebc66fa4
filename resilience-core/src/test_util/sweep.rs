//! Runs a scenario once for each fault at each call.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use super::isolated::isolate_for;
use super::outcome::{Finding, Sweep};
use crate::base::sync::{Mutex, lock};
use crate::base::text::one_line;
use crate::report::faults::{Fault, SeenCall, Strike, SweepRun};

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
/// assert_eq!(sweep.runs(), 4);
/// # }
/// ```
///
/// The scenario runs once with no fault, and then once for each [`Fault`] at the first attempt of each call
/// that it made. A call that has a `fallback` also gets each fault at every attempt, so that the fallback
/// runs. Each run has a fresh registry, as under [`isolate`](super::isolate), and no waits between attempts.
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
    assert!(
        !usual.is_empty(),
        "sweep: the scenario made no annotated call on this runtime, so there is nothing to fail"
    );
    let mut findings = Vec::new();
    for (at, call) in usual.iter().enumerate().filter(|(_, call)| call.can_fail) {
        for strike in strikes(call) {
            let (calls, ended) = run(&mut scenario, Some(strike.clone())).await;
            findings.push(Finding::new(strike, (&usual, at), &calls, ended.err().map(message)));
        }
    }
    let sweep = Sweep::new(findings, &usual);
    if let Some(failures) = sweep.failures() {
        panic!("{failures}");
    }
    sweep
}

fn strikes(call: &SeenCall) -> impl Iterator<Item = Strike> {
    let extents = [false].into_iter().chain(call.has_fallback.then_some(true));
    extents.flat_map(move |on_every_attempt| {
        FAULTS.map(|fault| Strike {
            function: call.function.clone(),
            call: call.nth,
            fault,
            on_every_attempt,
        })
    })
}

async fn run(
    scenario: &mut impl AsyncFnMut(),
    strike: Option<Strike>,
) -> (Vec<SeenCall>, Result<(), Panic>) {
    let seen = Arc::new(Mutex::new(SweepRun { strike, calls: Vec::new() }));
    let _env = isolate_for(Some(Arc::clone(&seen)));
    let mut running = pin!(async { scenario().await });
    let ended = poll_fn(|cx| match catch_unwind(AssertUnwindSafe(|| running.as_mut().poll(cx))) {
        Ok(polled) => polled.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    });
    let ended = ended.await;
    // A task that is still running keeps its entry.
    let calls = lock(&seen).calls.clone();
    (calls, ended)
}

fn message(panic: Panic) -> String {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    let words: Vec<_> = text.unwrap_or("it panicked").split_whitespace().collect();
    one_line(&words.join(" "), MAX_MESSAGE_CHARS)
}
