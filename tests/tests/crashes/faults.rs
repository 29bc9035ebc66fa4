//! The faults. Each waits until two handlers are held, one before its charge and one after, so it
//! is sure to bite however busy the machine is. It also hits whatever the crowd has in flight.

use std::fs;
use std::sync::Arc;

use resilience_tests::ms;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::SERVERS;
use crate::client::{Answer, Client};
use crate::ledger::Ledger;
use crate::server::Server;
use crate::store::Store;

/// The first orders of each round are its fault's: the two that are held, and a latecomer.
pub const VICTIMS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill,
    /// A server stops until its leases have lapsed, and then carries on.
    Pause,
    /// The store crashes, and comes back with its data.
    Outage,
    /// A server answers during an outage, and dies before it can record that.
    KillInOutage,
    HangUp,
    /// A replica becomes the primary, on request or after a crash.
    Failover {
        is_planned: bool,
    },
}

pub struct Stage {
    pub servers: [Server; SERVERS],
    pub store: Store,
    pub ledger: Ledger,
    pub client: Arc<Client>,
}

impl Stage {
    pub async fn all_serve(&mut self) {
        for (index, server) in self.servers.iter_mut().enumerate() {
            while !self.client.is_served_by(index).await {
                server.assert_alive();
                sleep(ms(10)).await;
            }
        }
    }

    pub async fn strike(&mut self, fault: Fault, target: usize, first: usize) {
        let (held, latecomer, other) = ([first, first + 1], first + 2, target + 1);
        let mut waiting = self.hold(held, target).await;
        for order in held {
            // A second server does not run it meanwhile. On a busy machine the lease may have lapsed.
            let answer = self.client.plain(order, other, |request| request).await;
            self.ledger.charges();
            assert!(!matches!(answer, Answer::Charged { .. }), "order {order} ran again");
        }
        match fault {
            Fault::Kill => {
                self.servers[target].kill();
                self.servers[target].restart();
                assert_eq!(waiting.join_all().await, [Answer::Lost; 2]);
                self.are_unknown(held, target, [false, true]).await;
            }
            Fault::Pause => {
                self.servers[target].signal("STOP");
                self.are_unknown(held, other, [false, true]).await;
                self.release(held);
                self.servers[target].signal("CONT");
                assert_charged(waiting).await;
                self.are_replayed(held, other).await;
            }
            Fault::Outage | Fault::KillInOutage => {
                self.store.stop();
                self.release(held);
                tokio::join!(self.finds_no_store(latecomer, other), assert_charged(waiting));
                if matches!(fault, Fault::Outage) {
                    self.store.restart();
                    self.are_replayed(held, other).await;
                } else {
                    self.servers[target].kill();
                    self.store.restart();
                    self.servers[target].restart();
                    self.are_unknown(held, target, [true, true]).await;
                }
                // The latecomer does not ask again, and so must never be charged.
                return;
            }
            Fault::Failover { is_planned } => {
                let Store::Sentinel(servers) = &mut self.store else {
                    panic!("nothing to fail over to")
                };
                servers.fail_over(is_planned).await;
                self.release(held);
                assert_charged(waiting).await;
                self.are_replayed(held, other).await;
            }
            Fault::HangUp => {
                waiting.shutdown().await;
                // A round trip, in which the server can notice that its clients have left.
                self.client.verdict(latecomer, target).await;
                self.release(held);
                self.are_replayed(held, other).await;
            }
        }
        self.client.verdict(latecomer, target).await;
    }

    /// Gives the two requests, which are still waiting for their answers.
    async fn hold(&self, orders: [usize; 2], server: usize) -> JoinSet<Answer> {
        let mut waiting = JoinSet::new();
        for (order, point) in orders.into_iter().zip(["before", "after"]) {
            let client = Arc::clone(&self.client);
            let hold = self.ledger.hold(order);
            waiting.spawn(async move {
                loop {
                    let answer =
                        client.plain(order, server, |request| request.header("hold", point)).await;
                    // Until it is held, a busy server may turn it away.
                    if hold.exists() || matches!(answer, Answer::Charged { .. }) {
                        return answer;
                    }
                    sleep(ms(10)).await;
                }
            });
        }
        while !orders.iter().all(|order| self.ledger.hold(*order).exists()) {
            sleep(ms(2)).await;
        }
        waiting
    }

    fn release(&self, orders: [usize; 2]) {
        for order in orders {
            fs::remove_file(self.ledger.hold(order)).unwrap();
        }
    }

    async fn finds_no_store(&self, order: usize, server: usize) {
        loop {
            match self.client.plain(order, server, |request| request).await {
                Answer::NoStore => return,
                Answer::Refused | Answer::Lost => sleep(ms(10)).await,
                answer => panic!("order {order} got {answer:?} while the store was down"),
            }
        }
    }

    async fn are_unknown(&self, orders: [usize; 2], server: usize, charged: [bool; 2]) {
        for (order, is_charged) in orders.into_iter().zip(charged) {
            let answer = self.client.verdict(order, server).await;
            let found = (answer, self.ledger.charges().contains_key(&order));
            assert_eq!(found, (Answer::Unknown, is_charged), "order {order}");
        }
    }

    /// An order is unknown from when its lease lapses until its holder records the answer.
    async fn are_replayed(&self, orders: [usize; 2], server: usize) {
        for order in orders {
            let answer = loop {
                match self.client.verdict(order, server).await {
                    Answer::Unknown => sleep(ms(10)).await,
                    answer => break answer,
                }
            };
            let receipt = self.ledger.charges()[&order];
            assert_eq!(answer, Answer::Charged { receipt, replayed: true }, "order {order}");
        }
    }
}

async fn assert_charged(waiting: JoinSet<Answer>) {
    for answer in waiting.join_all().await {
        assert!(matches!(answer, Answer::Charged { replayed: false, .. }), "{answer:?}");
    }
}
