//! Interactive calls beside a batch job, which share a quota or an overloaded service.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::Path;
use axum::{Router, http::StatusCode, routing::get};
use futures::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use resilience_core::test_util::isolate;
use resilience_core::{Config, Policy, Priority, RateLimitConfig};
use resilience_tests::secs;
use tokio::time::{Instant, sleep_until};

use crate::code::batch::{backend, export_all, middle, view};
use crate::servers::{Bucket, client, serve};

/// Requests a second: the quota, and also what the backend can do.
const CAPACITY: u32 = 50;
const WORKERS: u32 = 4;
/// The batch has the server to itself for this long.
const HEAD_START: Duration = secs(2);
/// Then the interactive calls come for this long, at a tenth of the capacity.
const SPAN: Duration = secs(8);
const VIEWS: u32 = CAPACITY / 10 * SPAN.as_secs() as u32;

/// When the server finished each item.
type Ledger = Arc<Mutex<Vec<(Instant, String)>>>;

#[derive(Debug)]
struct Figures {
    /// The share of the interactive calls that succeeded.
    views: f64,
    /// What the batch got, as a share of the capacity that those calls do not need.
    batch: f64,
    /// The batch's items that failed.
    lost: u32,
}

/// Without the option, which a config can take away.
fn with_no_priority() -> Config {
    Config::new().function("export", Policy::new().priority(Priority::Normal))
}

async fn share(url: &str, ledger: &Ledger) -> Figures {
    let (client, lost, saved) = (client(), Cell::new(0), Cell::new(0));
    let span = Instant::now() + HEAD_START..Instant::now() + HEAD_START + SPAN;
    let mut random = StdRng::seed_from_u64(1);
    let views = (0..VIEWS).map(|number| {
        let (at, client) = (span.start + SPAN.mul_f64(random.random()), &client);
        async move {
            sleep_until(at).await;
            let item = format!("view{number}");
            view(client, &format!("{url}/{item}")).await.is_ok_and(|reply| reply == item)
        }
    });
    let save = |result: Result<_, _>| match result {
        Ok(_) => saved.set(saved.get() + u32::from(span.contains(&Instant::now()))),
        Err(_) => lost.set(lost.get() + 1),
    };
    let urls = (0u32..).map(|number| format!("{url}/export{number}"));
    let views = tokio::select! {
        () = export_all(&client, urls, save) => unreachable!("the batch has no end"),
        (views, ()) = async { tokio::join!(join_all(views), sleep_until(span.end)) } => views,
    };

    let ledger = ledger.lock().unwrap();
    let served = ledger.iter().filter(|(at, item)| span.contains(at) && item.starts_with("export"));
    let figures = Figures {
        views: views.iter().filter(|is_ok| **is_ok).count() as f64 / f64::from(VIEWS),
        batch: f64::from(saved.get().min(served.count() as u32)) / f64::from(9 * VIEWS),
        lost: lost.get(),
    };
    println!("{figures:.3?}");
    figures
}

async fn on_one_quota(config: Config) -> Figures {
    let limit = RateLimitConfig::new().rate(CAPACITY, secs(1)).burst(CAPACITY / 5);
    config.rate_limit("catalog", limit).install().unwrap();
    let (ledger, refused) = (Ledger::default(), Ledger::default());
    let state = Arc::new((Bucket::new(CAPACITY), ledger.clone(), refused.clone()));
    let handler = async move |Path(item): Path<String>| {
        let (bucket, served, refused) = &*state;
        let is_allowed = bucket.take(1);
        let ledger = if is_allowed { served } else { refused };
        ledger.lock().unwrap().push((Instant::now(), item.clone()));
        is_allowed.then_some(item).ok_or(StatusCode::TOO_MANY_REQUESTS)
    };
    let url = serve(Router::new().route("/{item}", get(handler))).await;
    let figures = share(&url, &ledger).await;
    assert_eq!(refused.lock().unwrap().len(), 0);
    figures
}

async fn two_hops_away(config: Config) -> Figures {
    config.install().unwrap();
    let ledger = Ledger::default();
    let state = Arc::new((Mutex::new([Instant::now(); WORKERS as usize]), ledger.clone()));
    let handler = async move |Path(item): Path<String>| {
        let (free_at, ledger) = &*state;
        // Work is booked ahead, so that a late timer does not lower the capacity.
        let done = {
            let mut free_at = free_at.lock().unwrap();
            let first = free_at.iter_mut().min().unwrap();
            *first = Instant::now().max(*first) + secs(1) * WORKERS / CAPACITY;
            *first
        };
        sleep_until(done).await;
        ledger.lock().unwrap().push((Instant::now(), item.clone()));
        item
    };
    let url = serve(backend(Router::new().route("/{item}", get(handler)))).await;
    share(&serve(middle(client(), url)).await, &ledger).await
}

#[tokio::test]
#[ignore = "slow; .ci/databases runs it"]
async fn on_one_quota_the_batch_gets_what_is_left() {
    let _env = isolate();
    let Figures { views, batch, lost } = on_one_quota(Config::new()).await;
    assert!(views >= 0.99 && batch >= 0.9 && lost == 0);
}

#[tokio::test]
#[ignore = "slow; .ci/databases runs it"]
async fn on_one_quota_a_batch_with_no_priority_crowds_people_out() {
    let _env = isolate();
    assert!(on_one_quota(with_no_priority()).await.views < 0.7);
}

#[tokio::test]
#[ignore = "slow; .ci/databases runs it"]
async fn two_hops_away_the_batch_gets_what_is_left() {
    let _env = isolate();
    let Figures { views, batch, lost } = two_hops_away(Config::new()).await;
    assert!(views >= 0.99 && batch >= 0.9 && lost == 0);
}

#[tokio::test]
#[ignore = "slow; .ci/databases runs it"]
async fn two_hops_away_a_batch_with_no_priority_crowds_people_out() {
    let _env = isolate();
    assert!(two_hops_away(with_no_priority()).await.views < 0.7);
}

#[tokio::test]
async fn a_missing_item_two_hops_away_fails_once_and_the_batch_ends() {
    let (_env, results) = (isolate(), Mutex::new(Vec::new()));
    let url = serve(middle(client(), serve(backend(Router::new())).await)).await;
    let save = |result: Result<_, resilience_core::http::Error>| {
        results.lock().unwrap().push(result.err().and_then(|error| error.status()));
    };
    let urls = [format!("{url}/gone")].into_iter();
    tokio::time::timeout(secs(5), export_all(&client(), urls, save)).await.unwrap();
    assert_eq!(*results.lock().unwrap(), [Some(StatusCode::NOT_FOUND)]);
}
