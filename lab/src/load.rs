//! Calls that keep arriving however the earlier ones fare, as they do from many users.

use std::rc::Rc;
use std::time::Duration;

use rand::RngExt;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep_until};

use crate::servers::Fault;
use crate::sim::{Stream, rng, secs};

#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub calls: u64,
    pub over: Duration,
}

/// The load of most experiments.
pub const STEADY: Load = Load::per_second(500, 60);

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub started: Duration,
    pub took: Duration,
    pub succeeded: bool,
}

impl Load {
    pub const fn per_second(rate: u64, seconds: u64) -> Self {
        Self { calls: rate * seconds, over: secs(seconds) }
    }

    /// Starts each call at a random time, on a task of its own, and waits for them all.
    pub async fn offer(
        self,
        seed: u32,
        call: impl AsyncFn() -> Result<(), Fault> + 'static,
    ) -> Vec<Call> {
        let mut rng = rng(seed, Stream::Arrivals);
        let mut arrivals: Vec<_> =
            (0..self.calls).map(|_| self.over.mul_f64(rng.random())).collect();
        arrivals.sort_unstable();

        let (origin, call) = (Instant::now(), Rc::new(call));
        let mut tasks = Vec::with_capacity(arrivals.len());
        for started in arrivals {
            sleep_until(origin + started).await;
            let call = Rc::clone(&call);
            tasks.push(spawn_local(async move {
                let succeeded = call().await.is_ok();
                Call { started, took: origin.elapsed() - started, succeeded }
            }));
        }
        let mut calls = Vec::with_capacity(tasks.len());
        for task in tasks {
            calls.push(task.await.expect("no call panics"));
        }
        calls
    }
}

/// The share of `calls` that succeeded.
pub fn success(calls: &[Call]) -> f64 {
    calls.iter().filter(|call| call.succeeded).count() as f64 / calls.len() as f64
}
