//! What `IdempotencyLayer` adds to a request, with the memory store at two sizes.
//!
//! The manual has the times at 100,000 records. At a million, on the same machine, they are 8.6µs for a
//! new request and 7.3µs for a replay. A record with a 100-byte body grows the heap by 352 bytes at the
//! first size, and 434 at the second.

use std::alloc::System;
use std::convert::Infallible;
use std::ops::Range;
use std::time::Instant;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use resilience_core::idempotency::{IdempotencyLayer, MemoryStore};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tower::{Layer, Service, service_fn};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const BODY: Bytes = Bytes::from_static(&[b'x'; 100]);
const BATCH: usize = 10_000;
const TARGET_MICROS: f64 = 10.0;

fn heap() -> f64 {
    let stats = HEAP.stats();
    stats.bytes_allocated as f64 - stats.bytes_deallocated as f64
}

/// Microseconds a request, one after another.
async fn time<B>(
    service: &mut impl Service<Request<Full<Bytes>>, Response = Response<B>>,
    keys: Range<usize>,
    stride: usize,
) -> f64 {
    let (start, count) = (Instant::now(), keys.len().div_ceil(stride));
    for key in keys.step_by(stride) {
        let request = Request::post("/charges").header("idempotency-key", key).body(BODY.into());
        assert!(
            service.call(request.unwrap()).await.is_ok_and(|response| response.status() == 200)
        );
    }
    start.elapsed().as_secs_f64() * 1e6 / count as f64
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut handler = service_fn(|_| async { Ok::<_, Infallible>(Response::new(Full::new(BODY))) });
    let layer =
        IdempotencyLayer::new(MemoryStore::with_capacity(usize::MAX), |_| Some("shop".to_owned()));
    let (mut service, empty, mut records) = (layer.layer(handler), heap(), 0);
    let bare = time(&mut handler, 0..10 * BATCH, 1).await;
    println!("Microseconds that the layer adds to a request; the median of 5 batches of {BATCH}");
    for size in [100_000, 1_000_000] {
        time(&mut service, records..size, 1).await;
        records = size;
        let bytes = (heap() - empty) / records as f64;
        let (mut new, mut replayed) = (Vec::new(), Vec::new());
        for batch in 0..5 {
            replayed.push(time(&mut service, batch..size, size / BATCH).await - bare);
            new.push(time(&mut service, records..records + BATCH, 1).await - bare);
            records += BATCH;
        }
        let (new, replayed) = (median(new), median(replayed));
        let verdict = if new.max(replayed) <= TARGET_MICROS { "met" } else { "missed" };
        println!(
            "  {size:>7} records: new {new:.1}, replay {replayed:.1} (at most {TARGET_MICROS}: {verdict}); {bytes:.0} bytes a record"
        );
    }
}
