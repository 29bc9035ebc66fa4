//! One repeatable run: a paused clock, a private registry and seeded randomness.

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use resilience_core::test_util;
use tokio::runtime::Builder;
use tokio::task::LocalSet;

pub type Rng = Xoshiro256PlusPlus;

/// Who draws the numbers. Separate streams give every client the same arrivals for a seed.
#[derive(Clone, Copy, Debug)]
pub enum Stream {
    // Zero is the library's own jitter.
    Arrivals = 1,
    Server,
    Backon,
    Dealer,
}

pub fn rng(seed: u32, stream: Stream) -> Rng {
    Rng::seed_from_u64(((stream as u64) << 32) | u64::from(seed))
}

/// Runs `scenario` in virtual time, with fresh breakers and budgets.
pub fn simulate<T>(seed: u32, scenario: impl Future<Output = T>) -> T {
    simulate_in_a_fleet(seed, 1, scenario)
}

/// As [`simulate`], for a process that takes its fleet to be of this size.
pub fn simulate_in_a_fleet<T>(seed: u32, size: u32, scenario: impl Future<Output = T>) -> T {
    let runtime =
        Builder::new_current_thread().enable_time().start_paused(true).build().expect("a runtime");
    LocalSet::new().block_on(&runtime, async {
        let env = test_util::isolate();
        env.seed(seed.into()).fleet_size(size);
        scenario.await
    })
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn mean<T>(runs: &[T], figure: impl Fn(&T) -> f64) -> f64 {
    runs.iter().map(figure).sum::<f64>() / runs.len() as f64
}

/// The lowest and the highest value of a figure.
pub fn extremes<T>(runs: &[T], figure: impl Fn(&T) -> f64) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), value| (low.min(value), high.max(value));
    runs.iter().map(figure).fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

/// How far `measured` is above `expected`, as a share of it.
pub fn deviation(measured: f64, expected: f64) -> f64 {
    measured / expected - 1.0
}
