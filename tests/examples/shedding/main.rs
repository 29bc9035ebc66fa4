//! Overloads real servers on loopback, with `ShedLayer` and with its peers.
//!
//! `cargo run -p resilience-tests --example shedding -- [axum|tonic] [layer|peers|clients]`

mod client;
mod server;

use resilience_core::{BreakerConfig, Config, Policy};

use crate::client::{Client, MEASURED, Sample, WARM_UP};
use crate::server::{Guard, Work};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let chosen = |all: &[&'static str]| {
        let named = |word: &&str| words.iter().any(|given| given == word);
        let some: Vec<_> = all.iter().copied().filter(named).collect();
        if some.is_empty() { all.to_vec() } else { some }
    };
    for protocol in chosen(&["axum", "tonic"]) {
        for part in chosen(&["layer", "peers", "clients"]) {
            let cases: &[_] = match part {
                "layer" => &[(Guard::Shed, 3.0), (Guard::Shed, 0.7)],
                "peers" => &[(Guard::None, 3.0), (Guard::Fixed, 3.0), (Guard::Aimd, 3.0)],
                _ => {
                    share(protocol).await;
                    continue;
                }
            };
            for work in [Work::Pool, Work::Cpu, Work::Mix] {
                let capacity = capacity(protocol, work).await;
                for &(guard, load) in cases {
                    overload(protocol, work, guard, load, capacity).await;
                }
            }
        }
    }
}

async fn capacity(protocol: &str, work: Work) -> f64 {
    let (runtime, url) = server::start(protocol == "tonic", work, Guard::None).await;
    let capacity = Client::new(protocol == "tonic", &url).capacity().await;
    runtime.shutdown_background();
    capacity
}

/// Those that were answered during the measured time, so that a backlog adds nothing.
fn served(samples: &[Sample]) -> f64 {
    let in_time = |one: &&Sample| (WARM_UP..WARM_UP + MEASURED).contains(&(one.at + one.took));
    samples.iter().filter(in_time).filter(|one| one.served == Some(true)).count() as f64
}

async fn overload(protocol: &str, work: Work, guard: Guard, load: f64, capacity: f64) {
    let (runtime, url) = server::start(protocol == "tonic", work, guard).await;
    let all = Client::new(protocol == "tonic", &url).offer(load * capacity, None, 1).await;
    runtime.shutdown_background();

    let (early, late): (Vec<_>, Vec<_>) =
        all.iter().filter(|one| one.served != Some(false)).partition(|one| one.at < WARM_UP);
    let mut times: Vec<_> = late.iter().map(|one| one.took).collect();
    times.sort();
    let count = |served| all.iter().filter(|one| one.served == served).count();
    println!(
        "{protocol} {work:?} {guard:?} at {load}x: served {:.0}% of {capacity}/s, p99 {:.0?}, \
         slowest in warm-up {:.0?}, refused {}, abandoned {}",
        100.0 * served(&all) / (capacity * MEASURED.as_secs_f64()),
        times.get(times.len() * 99 / 100).copied().unwrap_or_default(),
        early.iter().map(|one| one.took).max().unwrap_or_default(),
        count(Some(false)),
        count(None),
    );
}

/// Three clients each offer the whole capacity to one server.
async fn share(protocol: &str) {
    let (runtime, url) = server::start(protocol == "tonic", Work::Pool, Guard::Shed).await;
    let classic = BreakerConfig::new().adaptive(false);
    Config::new().breaker(format!("{protocol} classic"), classic).install().unwrap();
    let policy = |kind| Some(Policy::new().retries(3).breaker(format!("{protocol} {kind}")));
    let offer = |policy, seed| Client::new(protocol == "tonic", &url).offer(200.0, policy, seed);
    let (plain, classic, adaptive) =
        tokio::join!(offer(None, 1), offer(policy("classic"), 2), offer(policy("adaptive"), 3));
    runtime.shutdown_background();
    let [plain, classic, adaptive] = [plain, classic, adaptive].map(|samples| served(&samples));
    println!("{protocol} calls served: plain {plain}, classic {classic}, adaptive {adaptive}");
}
