//! Calls far apart, as on a quiet service. Each is timed by itself.

use std::time::{Duration, Instant};

use resilience_benches::{ANSWER, Fault, Work, body, full, median, verdict};
use tokio::runtime::Runtime;

use crate::harness::TIMEOUT;

pub const NAME: &str = "Full, suspends, calls 1.1ms apart";
const GAP: Duration = Duration::from_micros(1_100);
const CALLS: usize = 1_001;
const TARGET: f64 = 1.1;

async fn time(call: impl Future<Output = Result<u64, Fault>>) -> f64 {
    // Spinning keeps the processor awake, which would otherwise be most of the figure.
    let gap = Instant::now();
    while gap.elapsed() < GAP {
        std::hint::spin_loop();
    }
    let start = Instant::now();
    assert_eq!(call.await, Ok(ANSWER));
    start.elapsed().as_nanos() as f64
}

/// The medians of our calls and of tokio's timeout alone.
pub fn measure(runtime: &Runtime, calls: usize) -> (f64, f64) {
    let task = runtime.spawn(async move {
        let (mut ours, mut tokios) = (Vec::new(), Vec::new());
        for _ in 0..calls {
            ours.push(time(full(&Work::Suspends)).await);
            let limited =
                async { tokio::time::timeout(TIMEOUT, body(&Work::Suspends)).await.unwrap() };
            tokios.push(time(limited).await);
        }
        (median(ours), median(tokios))
    });
    runtime.block_on(task).unwrap()
}

pub fn run(runtime: &Runtime) {
    let (ours, tokios) = measure(runtime, CALLS);
    println!("\n{NAME}: nanoseconds a call, median");
    println!("  {:42}{ours:8.1}\n  {:42}{tokios:8.1}", "resilience", "tokio timeout alone");
    let ratio = ours / tokios;
    println!("  {ratio:.2} times tokio's; the target is {TARGET}: {}", verdict(ratio, TARGET));
}
