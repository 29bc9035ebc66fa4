//! Allocations and the size of the future. Apart from the timings, because counting
//! allocations would slow the peers that make them.

mod in_flight;

use std::alloc::System;

use resilience_benches::{ANSWER, Work, body, full, is_benchmarking, verdict};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const CALLS: u32 = 6_400_000;

async fn calls(work: Work, count: u32) {
    for _ in 0..count {
        assert_eq!(full(&work).await, Ok(ANSWER));
    }
}

/// Allocations for each call, after the first has set things up.
fn allocations(runtime: &Runtime, load: impl Future) -> f64 {
    runtime.block_on(async {
        calls(Work::Ready, 1).await;
        let region = Region::new(ALLOCATOR);
        load.await;
        let change = region.change();
        (change.allocations + change.reallocations) as f64 / f64::from(CALLS)
    })
}

fn two_workers() -> Runtime {
    Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap()
}

fn main() {
    if !is_benchmarking() {
        return;
    }
    let one_thread = Builder::new_current_thread().enable_time().build().unwrap();
    let ready = allocations(&one_thread, calls(Work::Ready, CALLS));
    println!(
        "\nAllocations a call, ready at once: {ready}; the target is none: {}",
        verdict(ready, 0.0)
    );

    let loaded = allocations(&two_workers(), async {
        (0..64).map(|_| calls(Work::Suspends, CALLS / 64)).collect::<JoinSet<_>>().join_all().await
    });
    println!(
        "Allocations a call, suspends, two workers: {loaded:.5}; the target is 0.01: {}",
        verdict(loaded, 0.01)
    );

    async fn plain(work: &Work) -> Result<u64, resilience_benches::Fault> {
        body(work).await
    }
    let extra = size_of_val(&full(&Work::Ready)) - size_of_val(&plain(&Work::Ready));
    println!(
        "Future size: the body plus {extra} bytes; the target is 512: {}",
        verdict(extra as f64, 512.0)
    );
    in_flight::report();
}
