//! Three layers with three retries each, above a server that is down.

use std::rc::Rc;

use resilience_core::{BreakerConfig, Config, resilient};

use super::Report;
use crate::clients::{Client, Kind, Totals};
use crate::load::{Load, STEADY};
use crate::servers::{Fault, Flaky, Server};
use crate::sim::simulate;
use crate::table::{Table, cells, times};

const SEED: u32 = 0;

#[resilient(retries = 3, idempotent = true)]
async fn edge(server: &Flaky) -> Result<(), Fault> {
    service(server).await
}

#[resilient(retries = 3, idempotent = true)]
async fn service(server: &Flaky) -> Result<(), Fault> {
    store(server).await
}

#[resilient(retries = 3, idempotent = true)]
async fn store(server: &Flaky) -> Result<(), Fault> {
    server.serve().await
}

#[resilient(retries = 3, idempotent = true, breaker = "edge")]
async fn guarded_edge(server: &Flaky) -> Result<(), Fault> {
    guarded_service(server).await
}

#[resilient(retries = 3, idempotent = true, breaker = "service")]
async fn guarded_service(server: &Flaky) -> Result<(), Fault> {
    guarded_store(server).await
}

#[resilient(retries = 3, idempotent = true, breaker = "store")]
async fn guarded_store(server: &Flaky) -> Result<(), Fault> {
    server.serve().await
}

async fn backon_layers(client: &Client, server: &Flaky) -> Result<(), Fault> {
    let store = || client.with_backon(|| server.serve());
    let service = || client.with_backon(store);
    client.with_backon(service).await
}

fn measure(kind: Kind, load: Load) -> Totals {
    let server = Rc::new(Flaky::new(SEED, 1.0));
    let (client, called) = (Client::new(kind, SEED), Rc::clone(&server));
    let call = async move || match kind {
        Kind::Backon | Kind::NoRetries => backon_layers(&client, &called).await,
        Kind::Budget => edge(&called).await,
        Kind::Breaker | Kind::Adaptive => guarded_edge(&called).await,
    };
    simulate(SEED, async {
        let breaker = BreakerConfig::new().adaptive(kind == Kind::Adaptive);
        Config::new().default_breaker(breaker).install().expect("a valid config");
        Totals::new(&load.offer(SEED, call).await, &server)
    })
}

fn table(kinds: &[Kind], load: Load) -> Table {
    let mut table = Table::new(
        "Outage below three layers: 500 calls/s for 60s",
        &["Client at each layer", "Attempts at the server", "Load"],
    );
    for &kind in kinds {
        let run = measure(kind, load);
        table.row(cells![kind.label(), run.attempts, times(run.load)]);
        match kind {
            Kind::Backon | Kind::NoRetries => table.target("64×", run.attempts == 64 * load.calls),
            Kind::Budget => table.target("≤ 1.05×", run.load <= 1.05),
            Kind::Breaker => table.target("≤ 0.01×", run.load <= 0.01),
            // With no timeout, an outage takes a whole second to count as one.
            Kind::Adaptive => {}
        }
    }
    table
}

pub fn run() -> Report {
    Report { table: table(&Kind::ALL, STEADY), figure: None }
}

#[test]
fn layers_of_backon_multiply_an_outage() {
    table(&[Kind::Backon], Load::per_second(100, 1)).assert_met(1);
}

#[test]
fn our_layers_do_not_multiply_an_outage() {
    table(&[Kind::Budget, Kind::Breaker], Load::per_second(500, 15)).assert_met(2);
}
