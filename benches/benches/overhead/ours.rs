//! This library, with its default features and its counters.

use resilience_benches::{Fault, Work, body};
use resilience_core::{BreakerConfig, Config, ErrorKind, resilient};

use crate::harness::{Contender, OPEN_FOR, Role, contender, leak, refuser};

pub fn full(work: Work) -> Contender {
    contender!("resilience", Role::Ours, {}, resilience_benches::full(&work).await.ok())
}

pub fn retry_only() -> Contender {
    #[resilient(retries = 3)]
    async fn call(work: &Work) -> Result<u64, Fault> {
        body(work).await
    }
    contender!("resilience", Role::Ours, {}, call(&Work::Ready).await.ok())
}

pub fn refusal() -> Contender {
    #[resilient(retries = 0, breaker = "broken")]
    async fn call(work: &Work) -> Result<u64, Fault> {
        body(work).await
    }
    Config::new()
        .breaker("broken", BreakerConfig::new().adaptive(false).open_for(OPEN_FOR))
        .install()
        .unwrap();
    refuser!("resilience", Role::Ours, {}, |work| call(&work).await, Err(Fault::Limit(error)) if error.kind() == ErrorKind::BreakerOpen)
}

/// The same 100 keys are looked up in a small table and a full one, then all of the full one.
pub fn keyed() -> Vec<Contender> {
    #[resilient(breaker = "few", per = host)]
    async fn few(host: &str) -> Result<u64, Fault> {
        body(&Work::Ready).await
    }
    #[resilient(breaker = "many", per = host)]
    async fn many(host: &str) -> Result<u64, Fault> {
        body(&Work::Ready).await
    }
    let hosts =
        leak((0..10_000).map(|number| format!("host-{number:05}.example")).collect::<Vec<_>>());
    tokio::spawn(async move {
        for host in hosts {
            many(host).await.unwrap();
        }
    });
    let cycle = move |keys: usize| hosts[..keys].iter().cycle().skip(rand::random_range(0..keys));
    vec![
        contender!(
            "100 keys",
            Role::Ours,
            {
                let mut next = cycle(100);
            },
            few(next.next().unwrap()).await.ok()
        ),
        contender!(
            "10,000 keys, 100 in use",
            Role::Ours,
            {
                let mut next = cycle(100);
            },
            many(next.next().unwrap()).await.ok()
        ),
        contender!(
            "10,000 keys, all in use",
            Role::Ours,
            {
                let mut next = cycle(10_000);
            },
            many(next.next().unwrap()).await.ok()
        ),
    ]
}
