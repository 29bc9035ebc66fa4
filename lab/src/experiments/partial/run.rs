//! One client against one scenario, and the figures that come of it.

use std::ops::Range;
use std::rc::Rc;

use resilience_core::{GiveUpReason, resilient, snapshot};
use tokio::time::sleep;

use super::dependency::{CAPACITY, Dependency, Model};
use crate::clients::{Client, Kind};
use crate::load::{Call, Load, success};
use crate::servers::Fault;
use crate::sim::{ms, secs, simulate};

#[derive(Clone)]
pub struct Setup {
    pub model: Model,
    pub load: Load,
    /// More load, from the tenth second.
    pub burst: Option<Load>,
    pub processes: u32,
    /// Layers above the client, which retry too.
    pub layers: u32,
    pub has_timeout: bool,
}

impl Setup {
    pub fn new(model: Model, per_second: u64, seconds: u64) -> Self {
        let load = Load::per_second(per_second, seconds);
        Self { model, load, burst: None, processes: 1, layers: 0, has_timeout: true }
    }

    pub fn processes(self, processes: u32) -> Self {
        Self { processes, ..self }
    }

    pub fn run(&self, kind: Kind, seed: u32) -> Run {
        simulate(seed, async {
            let client = Client::new(kind, seed).processes(self.processes);
            let client = Rc::new(if self.has_timeout { client.timeout(ms(500)) } else { client });
            let dependency = Rc::new(Dependency::new(self.model.clone(), seed));
            let offer = |load: Load| {
                let (client, dependency, layers) =
                    (Rc::clone(&client), Rc::clone(&dependency), self.layers);
                load.offer(seed, async move || through(layers, kind, &client, &dependency).await)
            };
            let burst = async {
                let Some(load) = self.burst else { return Vec::new() };
                sleep(secs(10)).await;
                let later = |call: Call| Call { started: call.started + secs(10), ..call };
                offer(load).await.into_iter().map(later).collect()
            };
            let (mut calls, more) = tokio::join!(offer(self.load), burst);
            calls.extend(more);
            calls.sort_by_key(|call| call.started);
            let functions = snapshot().functions;
            let refusals =
                functions.iter().filter_map(|one| one.give_ups.get(&GiveUpReason::BreakerOpen));
            Run { calls, arrivals: dependency.arrivals.take(), refusals: refusals.sum() }
        })
    }
}

async fn through(
    layers: u32,
    kind: Kind,
    client: &Client,
    dependency: &Dependency,
) -> Result<(), Fault> {
    #[resilient(retries = 3, idempotent = true)]
    async fn layer<F: Future<Output = Result<(), Fault>>>(
        below: &impl Fn() -> F,
    ) -> Result<(), Fault> {
        below().await
    }
    let below = || Box::pin(through(layers - 1, kind, client, dependency));
    match kind {
        _ if layers == 0 => client.call(dependency).await,
        Kind::NoRetries => below().await,
        Kind::Backon => client.with_backon(below).await,
        Kind::Budget | Kind::Breaker | Kind::Adaptive => layer(&below).await,
    }
}

pub struct Run {
    calls: Vec<Call>,
    arrivals: Vec<f64>,
    pub refusals: u64,
}

impl Run {
    fn started_in(&self, seconds: &Range<f64>) -> &[Call] {
        let at = |second| self.calls.partition_point(|call| call.started.as_secs_f64() < second);
        &self.calls[at(seconds.start)..at(seconds.end)]
    }

    pub fn success(&self) -> f64 {
        success(&self.calls)
    }

    /// Requests for each call, between two times.
    pub fn load(&self, seconds: Range<f64>) -> f64 {
        let requests = self.arrivals.iter().filter(|second| seconds.contains(second)).count();
        requests as f64 / self.started_in(&seconds).len() as f64
    }

    /// Successes while the load lasted, as a share of what the dependency could have served.
    pub fn served(&self) -> f64 {
        let seconds = self.calls.last().map_or(0.0, |call| call.started.as_secs_f64());
        let in_time =
            |call: &&Call| call.succeeded && (call.started + call.took).as_secs_f64() <= seconds;
        self.calls.iter().filter(in_time).count() as f64 / (CAPACITY as f64 * seconds)
    }

    /// The time after `second`, in halves of a second, from which success stays at 99% or more.
    /// Infinite if the run ends first.
    pub fn recovery(&self, second: f64) -> f64 {
        let after = self.started_in(&(second..f64::INFINITY));
        let half = |call: &Call| ((call.started.as_secs_f64() - second) * 2.0) as u32;
        let halves: Vec<_> = after.chunk_by(|a, b| half(a) == half(b)).collect();
        match halves.iter().rposition(|calls| success(calls) < 0.99) {
            None => 0.0,
            Some(last) if last + 1 == halves.len() => f64::INFINITY,
            Some(last) => f64::from(half(&halves[last][0]) + 1) / 2.0,
        }
    }
}
