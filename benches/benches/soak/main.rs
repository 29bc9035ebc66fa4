//! Ten million calls, 100,000 at a time on two workers, with faults, cancellations and reloads.
//!
//! `cargo bench -p resilience-benches --bench soak` fails unless every call ends, the library's
//! counters match the benchmark's, every slot comes back and the heap stays flat. The faults are
//! seeded but the clock is real, so the mix varies a little from run to run.

mod footprint;
mod load;
mod verdict;

use std::alloc::System;
use std::time::Duration;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const TIME_LIMIT: Duration = Duration::from_secs(180);

fn live_heap() -> f64 {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated as f64 - stats.bytes_deallocated as f64
}

/// A runtime for each measurement, so that none inherits the tasks of another.
fn on_two_workers<T>(work: impl Future<Output = T>) -> T {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build();
    runtime.unwrap().block_on(work)
}

fn main() {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    // A thread, since a hang may take the runtime's timers with it.
    std::thread::spawn(|| {
        std::thread::sleep(TIME_LIMIT);
        eprintln!("not done after {TIME_LIMIT:?}: {:#?}", load::TALLIES);
        std::process::exit(1);
    });
    footprint::report();
    verdict::check(&on_two_workers(load::run()));
}
