//! One client in one world.

use std::rc::Rc;
use std::time::Duration;

use rand::RngExt;
use resilience_core::{Event, subscribe};
use tokio::task::spawn_local;

use super::server::{Site, Visit};
use super::world::{Arrivals, TIMEOUT, World};
use crate::clients::{Client, Kind};
use crate::sim::{Stream, rng, simulate};

pub struct Run {
    /// When each call started, and whether it succeeded.
    pub calls: Vec<(f64, bool)>,
    pub requests: Vec<f64>,
    /// The share of calls that succeeded. Workers make more calls if those fail quickly, so for them
    /// it is the share of what they would get done if nothing went wrong.
    pub success: f64,
    pub transitions: Vec<(f64, String)>,
}

impl Run {
    pub fn load(&self) -> f64 {
        self.requests.len() as f64 / self.calls.len() as f64
    }
}

/// Makes a world's calls. `call` is given the site, the process and the key.
pub async fn offer(
    world: World,
    site: &Rc<Site>,
    call: impl AsyncFn(&Site, u32, f64) -> bool + 'static,
) -> Vec<(f64, bool)> {
    let (call, mut dealer, mut tasks) =
        (Rc::new(call), rng(world.seed, Stream::Dealer), Vec::new());
    if let Arrivals::Workers { count, think } = world.arrivals {
        for worker in 0..count {
            let (call, site, mut dice) =
                (Rc::clone(&call), Rc::clone(site), rng(dealer.random(), Stream::Dealer));
            tasks.push(spawn_local(async move {
                let mut calls = Vec::new();
                loop {
                    let start = site.now() + think * dice.random_range(0.5..1.5);
                    if start >= world.seconds {
                        return calls;
                    }
                    site.until(start).await;
                    calls.push((start, call(&site, worker % world.processes, dice.random()).await));
                }
            }));
        }
    }
    for start in world.starts() {
        site.until(start).await;
        let (call, site) = (Rc::clone(&call), Rc::clone(site));
        let (process, key) = (dealer.random_range(0..world.processes), dealer.random());
        tasks.push(spawn_local(async move { vec![(start, call(&site, process, key).await)] }));
    }
    let mut calls = Vec::new();
    for task in tasks {
        calls.extend(task.await.expect("no call panics"));
    }
    calls
}

pub fn run(world: World, kind: Kind) -> Run {
    simulate(world.seed, async {
        let client = Client::new(kind, world.seed).processes(world.processes);
        let (client, site) = (client.timeout(Duration::from_secs_f64(TIMEOUT)), Site::new(world));
        let ((sender, transitions), origin) =
            (std::sync::mpsc::channel(), tokio::time::Instant::now());
        subscribe(move |event| {
            if let Event::BreakerTransition { to, .. } = event {
                let _ = sender.send((origin.elapsed().as_secs_f64(), to.to_string()));
            }
        });
        let call = async move |site: &Site, process, key| {
            client.call_from(process, &Visit { site, key }).await.is_ok()
        };
        let calls = offer(world, &site, call).await;
        let possible = match world.arrivals {
            Arrivals::Workers { .. } => world.mean_rate() * world.seconds,
            _ => calls.len() as f64,
        };
        let success = calls.iter().filter(|(_, succeeded)| *succeeded).count() as f64 / possible;
        Run {
            calls,
            requests: site.requests.take(),
            success,
            transitions: transitions.try_iter().collect(),
        }
    })
}
