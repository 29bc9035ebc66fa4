//! What the benchmarks share: the work that is wrapped, and how a result is set against its target.

use std::future::poll_fn;
use std::hint::black_box;
use std::task::Poll;

use resilience_core::{Transient, resilient};

#[derive(Clone, Debug, PartialEq, thiserror::Error, Transient)]
pub enum Fault {
    #[error("down")]
    #[transient]
    Down,
    #[error(transparent)]
    Limit(#[from] resilience_core::Error),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Ready,
    /// Returns `Pending` once, as real I/O does.
    Suspends,
    Fails,
}

pub const ANSWER: u64 = 42;

pub async fn body(work: &Work) -> Result<u64, Fault> {
    let mut suspend = match black_box(*work) {
        Work::Ready => false,
        Work::Suspends => true,
        Work::Fails => return Err(Fault::Down),
    };
    poll_fn(move |cx| {
        if std::mem::take(&mut suspend) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Ok(black_box(ANSWER)))
    })
    .await
}

/// Retry, timeout, breaker and budget.
#[resilient(retries = 3, timeout = "500ms", breaker = "full")]
pub async fn full(work: &Work) -> Result<u64, Fault> {
    body(work).await
}

/// Whether this is `cargo bench`, and not `cargo test` building every target.
pub fn is_benchmarking() -> bool {
    std::env::args().any(|argument| argument == "--bench")
}

pub fn verdict(measured: f64, at_most: f64) -> &'static str {
    if measured <= at_most { "met" } else { "MISSED" }
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
