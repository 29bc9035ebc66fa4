//! No order is charged twice, while the servers behind `IdempotencyLayer` and their store crash.
//!
//! Three server processes share a store, and a ledger that takes whatever it is given. The orders go
//! in rounds. In each, a crowd of customers keeps the servers busy while one fault strikes. The seed
//! fixes what each customer does, and how far into a round its fault begins. The scheduler does the rest.
#![cfg(unix)]

mod audit;
mod client;
mod crowd;
mod faults;
mod ledger;
mod server;
mod store;

use std::sync::Arc;
use std::time::Instant;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use resilience_tests::postgres_server::PostgresServer;
use resilience_tests::program::Program;
use resilience_tests::redis_server::RedisServer;
use resilience_tests::secs;
use resilience_tests::sentinel::Sentinel;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::client::Client;
use crate::crowd::Crowd;
use crate::faults::{Fault, Stage};
use crate::ledger::Ledger;
use crate::server::Server;
use crate::store::Store;

const SEED: u64 = 1;
const ORDERS: usize = 10_000;
const SERVERS: usize = 3;
const ROUNDS: [Fault; 10] = [
    Fault::Kill,
    Fault::Pause,
    Fault::Outage,
    Fault::Kill,
    Fault::HangUp,
    Fault::Pause,
    Fault::KillInOutage,
    Fault::Kill,
    Fault::Pause,
    Fault::Outage,
];

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs .ci/databases"]
async fn no_order_is_charged_twice_on_redis() {
    // Every server, whatever its store, is this test run again.
    server::serve_if_asked().await;
    run(ROUNDS, async || Store::Redis(RedisServer::start("--appendonly yes --appendfsync always")))
        .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs .ci/databases"]
async fn no_order_is_charged_twice_on_postgres() {
    run(ROUNDS, async || Store::Postgres(PostgresServer::start())).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs .ci/databases"]
async fn no_order_is_charged_twice_behind_a_pooler() {
    run(ROUNDS, async || {
        let server = PostgresServer::start();
        let pooler = Program::pgbouncer(&server.socket_dir());
        Store::Pooled(server, pooler)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs .ci/databases"]
async fn no_order_is_charged_twice_through_failovers() {
    let rounds = ROUNDS.map(|fault| match fault {
        Fault::Outage => Fault::Failover { is_planned: true },
        Fault::KillInOutage => Fault::Failover { is_planned: false },
        other => other,
    });
    run(rounds, async || Store::Sentinel(Sentinel::start(2).await)).await;
}

/// Shows that those above can fail.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs .ci/databases"]
#[should_panic(expected = "charged twice")]
async fn a_memory_store_in_each_process_charges_twice() {
    run(ROUNDS, async || Store::Memory).await;
}

async fn run(rounds: [Fault; 10], store: impl AsyncFn() -> Store) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());
    let _turn = ONE_AT_A_TIME.lock().await;

    let dir = tempfile::tempdir().unwrap();
    let (store, ledger) = (store().await, Ledger::open(dir.path()));
    store.prepare().await;
    let servers = [(); SERVERS].map(|()| Server::start(&store.url(), dir.path()));
    let client = Arc::new(Client::new(servers.each_ref().map(Server::address)));
    let mut stage = Stage { servers, store, ledger, client: Arc::clone(&client) };

    // Only so that a hang is reported. Nothing is expected to happen by a certain time.
    let patience = secs(180);
    let (mut random, each) = (StdRng::seed_from_u64(SEED), ORDERS / ROUNDS.len());
    for (round, fault) in rounds.into_iter().enumerate() {
        let (first, target) = (round * each, (round + round / SERVERS) % SERVERS);
        let play = async {
            stage.all_serve().await;
            let mut crowd = Crowd::start(&client, first + faults::VICTIMS..first + each);
            crowd.has_served(random.random_range(each / 10..each / 2)).await;
            stage.strike(fault, target, first).await;
            crowd.finish().await;
        };
        let started = Instant::now();
        let played = timeout(patience, play).await;
        let charges = stage.ledger.charges().len();
        println!(
            "{fault:?} at server {target}: {:.1?}, {charges} charges so far",
            started.elapsed()
        );
        played.unwrap_or_else(|_| panic!("round {round}, {fault:?}, is stuck"));
    }
    let last_questions = async {
        stage.all_serve().await;
        audit::ask_again(&client).await;
    };
    timeout(patience, last_questions).await.expect("an order never got a verdict");

    let Stage { servers, ledger, .. } = stage;
    drop(servers);
    audit::check(&client.requests(), &ledger.charges());
}
