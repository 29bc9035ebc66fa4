//! A shop's functions, and five things that go wrong with them.

use std::future::pending;

use http::{HeaderMap, Method, StatusCode};
use resilience_core::{attempt, resilient};
use resilience_tests::ms;
use tokio::time::sleep;

type Done = anyhow::Result<()>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Incident {
    ExpiredKey,
    DeadCustomer,
    ShortTimeout,
    InnerTimeout,
    UndeclaredRead,
}

use Incident::*;

pub const ALL: [Incident; 5] =
    [ExpiredKey, DeadCustomer, ShortTimeout, InnerTimeout, UndeclaredRead];

fn answer(status: u16) -> Done {
    let (none, status) = (HeaderMap::new(), StatusCode::from_u16(status)?);
    let answered = resilience_core::http::classify(&Method::GET, &none, status, &none);
    answered
        .map_err(|error| anyhow::Error::new(error).context("https://example.com/?token=hunter2"))
}

#[resilient(name = "geocode", timeout = "1s", idempotent = true)]
async fn geocode(has_expired: bool) -> Done {
    answer(if has_expired { 401 } else { 200 })
}

#[resilient(name = "notify", timeout = "1s", breaker = "webhooks", per = customer)]
async fn notify(customer: &str, is_dead: bool) -> Done {
    attempt::idempotency_key();
    answer(if is_dead { 502 } else { 200 })
}

#[resilient(name = "search", timeout = "100ms", idempotent = true)]
async fn search(takes: u64) -> Done {
    sleep(ms(takes / u64::from(attempt::number()).min(2))).await;
    Ok(())
}

#[resilient(name = "basket", retries = 0, timeout = "500ms", idempotent = true)]
async fn basket(hangs: bool) -> Done {
    prices(hangs).await
}

#[resilient(name = "prices", timeout = "2s", idempotent = true)]
async fn prices(hangs: bool) -> Done {
    if hangs { pending().await } else { Ok(()) }
}

#[resilient(name = "profile", timeout = "200ms")]
async fn profile(hangs: bool) -> Done {
    if hangs { futures::future::poll_fn(|_| std::task::Poll::Pending).await } else { Ok(()) }
}

/// Ten calls of each function a second.
pub async fn run(seconds: u64, incidents: &[Incident]) {
    let is = |incident| incidents.contains(&incident);
    for turn in 0..seconds * 10 {
        let customer = format!("shop{}.example", turn % 8);
        let is_dead = is(DeadCustomer) && turn % 8 == 3;
        tokio::spawn(geocode(is(ExpiredKey)));
        tokio::spawn(async move { notify(&customer, is_dead).await });
        tokio::spawn(search(if is(ShortTimeout) { 70 + turn * 37 % 160 } else { 60 }));
        tokio::spawn(basket(is(InnerTimeout) && turn % 4 == 0));
        tokio::spawn(profile(is(UndeclaredRead) && turn % 15 == 0));
        sleep(ms(100)).await;
    }
}
