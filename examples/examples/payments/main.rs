//! Charges orders over HTTP while the gateway goes healthy, flaky, down and healthy again.
//!
//! ```text
//! cargo run --example payments
//! cargo run --example payments -- --ignore-keys
//! ```
//!
//! The run fails if the gateway's ledger shows an order charged twice. `--ignore-keys`
//! brings that about, with a gateway that has no `IdempotencyLayer`.
//!
//! `client.rs` is the part to copy.

mod client;
mod gateway;
mod timeline;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Display;
use std::process::ExitCode;
use std::time::Duration;

use resilience_core::subscribe;

use crate::client::{Order, Receipt};
use crate::gateway::{Fault, Gateway, Ledger};

const BETWEEN_ORDERS: Duration = Duration::from_millis(350);

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut ignore_keys = false;
    for argument in std::env::args().skip(1) {
        if argument != "--ignore-keys" {
            eprintln!("unknown argument {argument:?}: the only option is --ignore-keys");
            return Ok(ExitCode::from(2));
        }
        ignore_keys = true;
    }

    subscribe(timeline::report);

    let gateway = Gateway::new(ignore_keys);
    let url = gateway.start().await?;
    // A proxy set in the environment could not reach a loopback port.
    let http = reqwest::Client::builder().no_proxy().build()?;
    println!("Charging orders through a payment gateway at {url}");
    let mut shop = Shop { http, url, placed: 0, paid: 0 };

    println!("\nThe gateway is healthy");
    shop.place_orders(3).await;

    println!("\nA customer clicks twice");
    let order = shop.next_order();
    let (first, second) = tokio::join!(shop.pay(&order), shop.pay(&order));
    shop.paid += u32::from(first || second);

    println!("\nThe gateway is flaky: a 503, a 429, a late reply and a declined card");
    for fault in [Fault::Unavailable, Fault::RateLimit, Fault::LateReply, Fault::Decline] {
        gateway.fail_next_request(fault);
        shop.place_orders(1).await;
    }

    println!("\nA function with a plain client and no key gets a late reply");
    gateway.fail_next_request(Fault::LateReply);
    let order = shop.next_order();
    shop.paid +=
        u32::from(tell(&order, client::charge_plainly(&shop.http, &shop.url, &order)).await);
    let charges = gateway.ledger().charges.iter().filter(|charged| charged.id == order.id).count();
    timeline::line("gateway", format!("charges for order {}: {charges}", order.id));

    println!("\nThe gateway is down: every request gets a 503");
    gateway.set_down(true);
    shop.place_orders(9).await;

    println!("\nThe gateway is healthy again, which the breaker learns at its next probe");
    gateway.set_down(false);
    shop.place_orders(3).await;

    println!("\nThe shop placed {} orders and got {} receipts.", shop.placed, shop.paid);
    Ok(audit(&gateway.ledger()))
}

struct Shop {
    http: reqwest::Client,
    url: String,
    placed: u32,
    paid: u32,
}

impl Shop {
    /// One at a time, so that the lines of an order stay together.
    async fn place_orders(&mut self, count: u32) {
        for _ in 0..count {
            let order = self.next_order();
            self.paid += u32::from(self.pay(&order).await);
            tokio::time::sleep(BETWEEN_ORDERS).await;
        }
    }

    fn next_order(&mut self) -> Order {
        self.placed += 1;
        Order { shop: "teas", id: self.placed, cents: 1250 }
    }

    async fn pay(&self, order: &Order) -> bool {
        tell(order, client::charge(&self.http, &self.url, order)).await
    }
}

/// Prints how a charge ends, and says whether it got a receipt.
async fn tell(order: &Order, charge: impl Future<Output = Result<Receipt, impl Display>>) -> bool {
    let paying = async {
        let result = charge.await;
        timeline::order_line(match &result {
            Ok(receipt) => format!("paid, charge #{}", receipt.charge_id),
            Err(error) => format!("failed: {error}"),
        });
        result.is_ok()
    };
    timeline::ORDER.scope(order.id, paying).await
}

/// Trusts only the ledger: a client cannot see a charge whose reply it never got.
fn audit(ledger: &Ledger) -> ExitCode {
    let mut charges_of = BTreeMap::<u32, u32>::new();
    for order in &ledger.charges {
        *charges_of.entry(order.id).or_default() += 1;
    }
    let overcharged: Vec<_> = charges_of.iter().filter(|&(_, &charges)| charges > 1).collect();
    let cents: u64 = ledger.charges.iter().map(|order| order.cents).sum();

    println!("\nThe gateway's ledger");
    println!("  requests received     {:>2}", ledger.requests);
    println!("  receipts resent       {:>2}", ledger.replays);
    println!(
        "  charges made          {:>2}  (${}.{:02})",
        ledger.charges.len(),
        cents / 100,
        cents % 100
    );
    println!("  orders charged twice  {:>2}", overcharged.len());

    for (order, charges) in &overcharged {
        eprintln!("error: order {order} was charged {charges} times");
    }
    if overcharged.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
