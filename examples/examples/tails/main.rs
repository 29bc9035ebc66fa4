//! Hedging over real HTTP, against a server that takes a second over 2% of its requests.
//!
//! ```text
//! cargo run --example tails
//! ```
//!
//! Each client in `hedgers.rs` makes 200 calls a second for ten seconds, to a server of its own.
//!
//! One run, in a debug build on two busy AMD EPYC cores, gave these p99s and extra attempts: no hedge,
//! 1,003ms; `"50ms"`, 66ms and 2.5%; `"p95"`, 36ms and 3.2%, which misses the target of 3%; tower, 34ms and
//! 2.8%; seatbelt, 64ms and 2.5%.

mod hedgers;

use std::error::Error;
use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use hedgers::{Hedger, Sender};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::net::TcpListener;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Instant, interval, sleep};

const CALLS: u32 = 2_000;
const GAP: Duration = Duration::from_millis(5);

/// Starts a server, and gives its URL and its count of requests.
async fn serve() -> io::Result<(String, Arc<AtomicU32>)> {
    let requests = Arc::new(AtomicU32::new(0));
    let (count, rng) =
        (requests.clone(), Arc::new(Mutex::new(Xoshiro256PlusPlus::seed_from_u64(0))));
    let handler = move || {
        count.fetch_add(1, Relaxed);
        let mut rng = rng.lock().expect("no handler panics");
        let millis = if rng.random_bool(0.02) { 1_000 } else { rng.random_range(5..=15) };
        sleep(Duration::from_millis(millis))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
    Ok((url, requests))
}

async fn measure(hedger: Hedger) -> Result<(), Box<dyn Error>> {
    let (url, requests) = serve().await?;
    let client = reqwest::Client::builder().no_proxy().build()?;
    let send: Sender = Arc::new(move || {
        let answer = client.get(&url).send();
        Box::pin(async {
            answer.await.and_then(|got| got.error_for_status()).map(drop).map_err(io::Error::other)
        })
    });
    let call = hedger.caller(send, tick::Clock::new_tokio);

    let (mut calls, mut pace) = (JoinSet::new(), interval(GAP));
    for _ in 0..CALLS {
        pace.tick().await;
        let (started, answer) = (Instant::now(), call());
        calls.spawn_local(async move { answer.await.then(|| started.elapsed()) });
    }
    let times: Option<Vec<_>> = calls.join_all().await.into_iter().collect();
    let mut times = times.ok_or_else(|| format!("a call failed with {}", hedger.label()))?;
    times.sort_unstable();

    let [p50, p99] = [50, 99].map(|rank| times[(times.len() * rank).div_ceil(100) - 1].as_millis());
    let extra = (f64::from(requests.load(Relaxed)) / f64::from(CALLS) - 1.0) * 100.0;
    println!("{:<18}{p50:>5}ms{p99:>6}ms{extra:>15.1}%", hedger.label());
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    println!("{:<18}{:>7}{:>8}{:>16}", "Client", "p50", "p99", "More attempts");
    for hedger in Hedger::ALL {
        LocalSet::new().run_until(measure(hedger)).await?;
    }
    Ok(())
}
