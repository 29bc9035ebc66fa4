//! A server takes 50 requests in each second and answers the rest with 429. Callers offer it 200.

use std::cell::Cell;
use std::rc::Rc;

use resilience_core::{Config, RateLimitConfig, resilient, snapshot};
use tokio::time::{Instant, sleep};

use super::Report;
use crate::load::Load;
use crate::servers::Fault;
use crate::sim::{ms, secs, simulate};
use crate::table::{Table, cells, percent};

const QUOTA: u32 = 50;
const SECONDS: u64 = 60;

struct Metered {
    origin: Instant,
    /// The latest second that had a request, and how many it had.
    window: Cell<(u64, u32)>,
    /// Within the run's minute.
    served: Cell<u32>,
    refused: Cell<u32>,
    /// Refused in a second whose first refusal had already said to wait for the next.
    unheeded: Cell<u32>,
}

impl Metered {
    async fn serve(&self) -> Result<(), Fault> {
        let now = self.origin.elapsed();
        let (second, count) = self.window.get();
        let count = if second == now.as_secs() { count + 1 } else { 1 };
        self.window.set((now.as_secs(), count));
        if count > QUOTA {
            self.refused.update(|refused| refused + 1);
            self.unheeded.update(|unheeded| unheeded + u32::from(count > QUOTA + 1));
            let wait = (secs(now.as_secs() + 1) - now).as_millis().to_string();
            return Err(Fault::status(
                429,
                &[("retry-after-ms", wait), ("x-ratelimit-remaining", "0".into())],
            ));
        }
        self.served.update(|served| served + u32::from(now < secs(SECONDS)));
        sleep(ms(10)).await;
        Ok(())
    }

    #[resilient]
    async fn with_retries(&self) -> Result<(), Fault> {
        self.serve().await
    }

    #[resilient(idempotent = true, breaker = "api")]
    async fn with_breaker(&self) -> Result<(), Fault> {
        self.serve().await
    }

    #[resilient(idempotent = true, breaker = "api", rate_limit = "api")]
    async fn with_rate_limit(&self) -> Result<(), Fault> {
        self.serve().await
    }
}

#[derive(Clone, Copy, Debug)]
enum Client {
    Retries,
    Breaker,
    /// A breaker, and a rate limit of this many attempts a second.
    Limited(u32),
}

/// The server afterwards, and how often the breaker opened.
fn measure(client: Client) -> (Rc<Metered>, u64) {
    simulate(0, async {
        if let Client::Limited(rate) = client {
            let limit = RateLimitConfig::new().rate(rate, secs(1)).max_wait(secs(2));
            Config::new().rate_limit("api", limit).install().expect("a valid config");
        }
        let server = Rc::new(Metered {
            origin: Instant::now(),
            window: Cell::default(),
            served: Cell::default(),
            refused: Cell::default(),
            unheeded: Cell::default(),
        });
        let api = Rc::clone(&server);
        let call = async move || match client {
            Client::Retries => api.with_retries().await,
            Client::Breaker => api.with_breaker().await,
            Client::Limited(_) => api.with_rate_limit().await,
        };
        Load::per_second(4 * u64::from(QUOTA), SECONDS).offer(0, call).await;
        (server, snapshot().breaker("api").map_or(0, |breaker| breaker.times_opened))
    })
}

pub fn run() -> Report {
    let mut table = Table::new(
        "Quota: 200 calls/s for 60s, a server that takes 50 in each second",
        &["Client", "Quota used", "429s", "Sent against a hint", "Breaker openings"],
    );
    for (label, client) in [
        ("rate limit of 50/s", Client::Limited(QUOTA)),
        ("rate limit of 100/s", Client::Limited(2 * QUOTA)),
        ("retries alone", Client::Retries),
        ("breaker", Client::Breaker),
    ] {
        let (server, openings) = measure(client);
        let used = f64::from(server.served.get()) / (f64::from(QUOTA) * SECONDS as f64);
        let (refused, unheeded) = (server.refused.get(), server.unheeded.get());
        table.row(cells![label, percent(used, 1), refused, unheeded, openings]);
        match client {
            Client::Limited(QUOTA) => table.target("≥ 98%, no 429", used >= 0.98 && refused == 0),
            Client::Limited(_) => {
                let met = refused > 0 && unheeded == 0 && openings == 0;
                table.target("heeds every hint, never opens", met);
            }
            Client::Retries | Client::Breaker => {}
        }
    }
    Report { table, figure: None }
}

#[test]
fn a_rate_limit_uses_the_quota_and_heeds_the_server() {
    run().table.assert_met(2);
}
