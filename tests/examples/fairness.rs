//! One tenant does its worst, and another's requests are timed. With no arguments it uses the memory
//! store; otherwise give it the URLs of a throwaway Redis or PostgreSQL.
//!
//! In one run on two cores, none of the other tenant's 300 requests failed. Their median took 0.9 to 1.0
//! times its usual in memory, 0.7 to 1.3 on Redis, and 1.0 to 1.1 on PostgreSQL.

use std::time::{Duration, Instant};

use axum::body::Body;
use axum::{Router, http::Request, http::StatusCode, http::request::Parts};
use resilience_core::idempotency::{IdempotencyLayer, MemoryStore, PostgresStore, RedisStore};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tower::ServiceExt;

const SAMPLES: usize = 300;

async fn layer(url: &str) -> anyhow::Result<IdempotencyLayer> {
    let scope = |request: &Parts| Some(request.uri.path().to_owned());
    let service = format!("fairness-{:?}", std::time::SystemTime::now());
    Ok(if url.starts_with("redis") {
        IdempotencyLayer::new(RedisStore::connect_volatile(url, &service).await?, scope)
    } else if url.starts_with("postgres") {
        let store = PostgresStore::new(sqlx::PgPool::connect(url).await?, &service)?;
        store.create_schema().await?;
        IdempotencyLayer::new(store, scope)
    } else {
        IdempotencyLayer::new(MemoryStore::new(), scope)
    })
}

async fn handle(order: String) -> (StatusCode, Vec<u8>) {
    match order.as_str() {
        "hang" => std::future::pending().await,
        "large" => (StatusCode::UNPROCESSABLE_ENTITY, vec![b'x'; 1 << 20]),
        _ => (StatusCode::OK, Vec::new()),
    }
}

async fn send(app: Router, tenant: &str, key: String, order: &'static str) -> StatusCode {
    let request = Request::post(tenant).header("idempotency-key", key).body(Body::from(order));
    app.oneshot(request.expect("it is valid")).await.map(|it| it.status()).unwrap_or_default()
}

/// The median, and how many failed.
async fn time_the_other(app: &Router, round: &str) -> (Duration, usize) {
    let (mut times, mut failed) = (Vec::new(), 0);
    for key in 0..SAMPLES {
        sleep(Duration::from_millis(10)).await;
        let start = Instant::now();
        failed +=
            usize::from(send(app.clone(), "/other", format!("{round}{key}"), "").await != 200);
        times.push(start.elapsed());
    }
    times.sort();
    (times[SAMPLES / 2], failed)
}

fn main() -> anyhow::Result<()> {
    let urls: Vec<_> = std::env::args().skip(1).collect();
    for url in if urls.is_empty() { vec!["memory".to_owned()] } else { urls } {
        for (worst, requests, keys, order) in [
            ("258 responses of 1 MB", 258, 258, "large"),
            ("10,000 hung handlers", 10_000, 10_000, "hang"),
            ("10,000 repeats of a key", 10_000, 1, "hang"),
        ] {
            // Its end stops the hung handlers.
            tokio::runtime::Runtime::new()?.block_on(async {
                let app = Router::new().fallback(handle).layer(layer(&url).await?).with_state(());
                let (usual, _) = time_the_other(&app, "before").await;
                let mut greedy = JoinSet::new();
                for number in 0..requests {
                    greedy.spawn(send(app.clone(), "/greedy", (number % keys).to_string(), order));
                }
                let (beside, failed) = time_the_other(&app, "beside").await;
                let (store, ratio) = (url.split(':').next().unwrap_or_default(), beside.div_duration_f64(usual));
                println!("{store:9}{worst:25}{usual:>9.0?} -> {beside:>7.0?} ({ratio:.1}x), {failed} failed");
                anyhow::Ok(())
            })?;
        }
    }
    Ok(())
}
