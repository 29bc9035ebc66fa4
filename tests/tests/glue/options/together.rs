//! Every option at once, on a receiver that is `Send` but not `Sync`.

use std::cell::Cell;
use std::time::Duration;

use async_trait::async_trait;
use resilience_core::{Backoff, Breaker, BreakerConfig, Policy, attempt, resilient, test_util};
use resilience_tests::{Fault, ms};
use tokio::time::Instant;

struct Client {
    retries: Cell<u32>,
    delay: Duration,
    breaker: Breaker,
    policy: Policy,
    log: Vec<String>,
}

#[async_trait]
trait Upload {
    async fn boxed(&mut self, host: String, body: String) -> Result<String, Fault>;
}

macro_rules! with_every_option {
    ($(#[$outer:meta])* [$($header:tt)+] $method:ident) => {
        $(#[$outer])*
        impl $($header)+ {
            #[resilient(
                retries = self.retries.get(),
                backoff = Backoff::Exponential,
                base_delay = self.delay,
                max_delay = self.delay * 2,
                timeout = self.delay * 10,
                total_timeout = Some(self.delay * 100),
                max_retry_after = self.delay,
                breaker = self.breaker,
                per = host,
                budget = "uploads",
                bulkhead = "uploads",
                idempotent = !body.is_empty(),
                retry_nested = self.log.is_empty(),
                retry_if = |error| *error == Fault::Rejected && self.retries.get() > 0,
                retry_ok_if = |value| *value == body,
                on_retry = |_, retry| self.log.push(format!("retry {}", retry.attempt())),
                fallback = async |_, why| {
                    tokio::task::yield_now().await;
                    self.log.push(format!("fallback {}", why.attempts()));
                    Ok(host + &body)
                },
                into_error = |error| { self.log.push("limit".into()); Fault::Limit(error) },
                policy = self.policy,
                name = "upload",
                crate = ::resilience_core,
            )]
            async fn $method(&mut self, host: String, body: String) -> Result<String, Fault> {
                self.log.push(body);
                match attempt::number() {
                    1 => std::future::pending().await,
                    2 => Ok("data".into()),
                    _ => Err(Fault::Rejected),
                }
            }
        }
    };
}

with_every_option!([Client] inherent);
with_every_option!(#[async_trait] [Upload for Client] boxed);

fn client() -> Client {
    let breaker = Breaker::new("uploads", BreakerConfig::new());
    Client { retries: Cell::new(3), delay: ms(10), breaker, policy: Policy::new(), log: Vec::new() }
}

async fn check<F>(upload: impl FnOnce(Client) -> F)
where
    F: Future<Output = (Result<String, Fault>, Client)> + Send + 'static,
{
    let _env = test_util::isolate();
    let start = Instant::now();
    let (result, client) = tokio::spawn(upload(client())).await.unwrap();
    assert_eq!(result.unwrap(), "host/data");
    assert_eq!(
        client.log,
        ["data", "limit", "retry 1", "data", "data", "retry 3", "data", "fallback 4"]
    );
    assert_eq!(start.elapsed(), ms(100 + 10 + 20 + 20));
}

#[tokio::test(start_paused = true)]
async fn every_option_works_in_a_spawned_method() {
    check(|mut client| async { (client.inherent("host/".into(), "data".into()).await, client) })
        .await;
}

#[tokio::test(start_paused = true)]
async fn every_option_works_under_async_trait() {
    check(|mut client| async {
        let object: &mut (dyn Upload + Send) = &mut client;
        (object.boxed("host/".into(), "data".into()).await, client)
    })
    .await;
}
