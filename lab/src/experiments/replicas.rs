//! Replicas that die, are deployed in turn, or blip, behind `endpoints` and plain round robin.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use resilience_core::{Breaker, BreakerConfig, Policy, attempt, resilient};
use tokio::time::{Instant, sleep, timeout};

use super::Report;
use crate::load::{Load, STEADY, success};
use crate::servers::Fault;
use crate::sim::{extremes, ms, secs, simulate};
use crate::table::{Table, cells, percent};

const NAMES: [&str; 3] = ["a", "b", "c"];
const TIMEOUT: Duration = ms(500);
const TARGET: f64 = 0.999;
const EVER: u64 = u64::MAX;

#[derive(Clone, Copy)]
struct Scenario {
    label: &'static str,
    /// For each replica, the seconds at which it goes down and comes back.
    outages: &'static [(u64, u64)],
    hangs: bool,
    /// Calls that start before this second are not counted.
    counted_from: u64,
}

const fn refusing(label: &'static str, outages: &'static [(u64, u64)]) -> Scenario {
    Scenario { label, outages, hangs: false, counted_from: 0 }
}

const SCENARIOS: [Scenario; 4] = [
    refusing("One of three dead", &[(0, 0), (5, EVER), (0, 0)]),
    refusing("Rolling deploy of two, 2s apart", &[(5, 11), (13, 19)]),
    refusing("Rolling deploy of two, no pause", &[(5, 11), (11, 17)]),
    Scenario {
        counted_from: 9,
        ..refusing("Three blip, two return", &[(5, 7), (5, 7), (5, EVER)])
    },
];

#[derive(Clone, Copy)]
enum Client {
    RoundRobin,
    NoBreaker,
    Breaker { adaptive: bool },
}

struct Cluster {
    scenario: Scenario,
    origin: Instant,
    turn: Cell<usize>,
}

impl Cluster {
    async fn serve(&self, replica: usize) -> Result<(), Fault> {
        let (from, until) = self.scenario.outages[replica];
        if !(secs(from)..secs(until)).contains(&self.origin.elapsed()) {
            sleep(ms(10)).await;
            return Ok(());
        }
        sleep(if self.scenario.hangs { secs(3_600) } else { ms(1) }).await;
        Err(Fault::Failed)
    }

    async fn round_robin(&self) -> Result<(), Fault> {
        let replica = self.turn.replace(self.turn.get() + 1) % self.scenario.outages.len();
        timeout(TIMEOUT, self.serve(replica)).await.unwrap_or(Err(Fault::TimedOut))
    }

    #[resilient(endpoints = NAMES[..self.scenario.outages.len()], retries = 3, timeout = TIMEOUT, idempotent = true, policy = policy)]
    async fn routed(&self, policy: &Policy) -> Result<(), Fault> {
        self.serve(attempt::endpoint_index()).await
    }
}

fn measure(scenario: Scenario, client: Client, load: Load, seed: u32) -> f64 {
    simulate(seed, async {
        let cluster = Rc::new(Cluster { scenario, origin: Instant::now(), turn: Cell::new(0) });
        let policy = match client {
            Client::RoundRobin => None,
            Client::NoBreaker => Some(Policy::new()),
            Client::Breaker { adaptive } => {
                let config = BreakerConfig::new().adaptive(adaptive);
                Some(Policy::new().breaker(Breaker::new("replicas", config)))
            }
        };
        let call = async move || match &policy {
            Some(policy) => cluster.routed(policy).await,
            None => cluster.round_robin().await,
        };
        let mut calls = load.offer(seed, call).await;
        calls.retain(|call| call.started >= secs(scenario.counted_from));
        success(&calls)
    })
}

fn table(load: Load, seeds: u32) -> Table {
    let mut table = Table::new(
        "Replicas: calls that succeed, on the worst seed",
        &["Scenario", "A dead replica", "Round robin", "No breaker", "Classic", "Default"],
    );
    for (scenario, hangs) in SCENARIOS.into_iter().flat_map(|one| [(one, false), (one, true)]) {
        let worst = |client| {
            let run = |seed| measure(Scenario { hangs, ..scenario }, client, load, seed);
            extremes(&(0..seeds).map(run).collect::<Vec<_>>(), |share| *share).0
        };
        let [plain, bare] = [Client::RoundRobin, Client::NoBreaker].map(worst);
        let [classic, adaptive] = [false, true].map(|adaptive| worst(Client::Breaker { adaptive }));
        let mut row = cells![scenario.label, if hangs { "hangs" } else { "refuses" }];
        row.extend([plain, bare, classic, adaptive].map(|share| percent(share, 2)));
        table.row(row);
        table.target("≥ 99.9% with a breaker", classic.min(adaptive) >= TARGET);
    }
    table
}

pub fn run() -> Report {
    Report { table: table(STEADY, 3), figure: None }
}

#[test]
fn calls_find_the_replicas_that_are_up() {
    table(Load::per_second(100, 20), 1).assert_met(8);
}
