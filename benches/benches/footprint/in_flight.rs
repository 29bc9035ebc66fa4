//! The heap that a spawned call takes while its body waits.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use resilience_core::{BulkheadConfig, Config, resilient};
use tokio::time::sleep;

use crate::{ALLOCATOR, two_workers};

static PARKED: AtomicU32 = AtomicU32::new(0);

async fn bare() -> io::Result<()> {
    PARKED.fetch_add(1, Relaxed);
    sleep(Duration::from_secs(3_600)).await;
    Ok(())
}

#[resilient]
async fn retried() -> io::Result<()> {
    bare().await
}

#[resilient(timeout = "10min", breaker = "parked", bulkhead = "parked")]
async fn guarded() -> io::Result<()> {
    bare().await
}

fn live_heap() -> f64 {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated as f64 - stats.bytes_deallocated as f64
}

fn bytes_each<F: Future<Output: Send> + Send + 'static>(calls: u32, call: fn() -> F) -> f64 {
    // A runtime for each measurement, so that none inherits the tasks of another.
    two_workers().block_on(async {
        PARKED.store(0, Relaxed);
        let before = live_heap();
        for _ in 0..calls {
            tokio::spawn(call());
        }
        while PARKED.load(Relaxed) < calls {
            sleep(Duration::from_millis(10)).await;
        }
        (live_heap() - before) / f64::from(calls)
    })
}

pub fn report() {
    let slots = BulkheadConfig::new().max_concurrent(100_000);
    Config::new().bulkhead("parked", slots).install().unwrap();
    println!("Heap bytes for each call in flight, its task included");
    println!("  in flight  no attribute  retries only  with timeout, breaker and bulkhead");
    for calls in [10_000, 100_000] {
        let (bare, retried, guarded) =
            (bytes_each(calls, bare), bytes_each(calls, retried), bytes_each(calls, guarded));
        println!("  {calls:>9}  {bare:>12.0}  {retried:>12.0}  {guarded:>34.0}");
    }
}
