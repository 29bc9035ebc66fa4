//! An incident as an operator sees it: a dependency slows down, and a reload ends the outage.
//!
//! ```text
//! cargo run --example operations
//! ```
//!
//! In a terminal, or with `-- --stay`, the incident then comes and goes until you stop it, so that you can
//! watch the status page.
//!
//! `service.rs` and `resilience.toml` are the parts to copy. This file plays the dependency,
//! the users and the operator, over HTTP on loopback.

mod service;

use std::error::Error;
use std::io::IsTerminal;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, io};

use axum::Router;
use axum::routing::get;
use reqwest::{Client, StatusCode};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::time::sleep;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const CONFIG: &str = include_str!("resilience.toml");
const TIMEOUT: &str = "/functions/0/settings/timeout_seconds";
const BREAKER_STATE: &str = "/breakers/0/state";

/// How long the warehouse takes to answer.
static WAREHOUSE_MILLIS: AtomicU64 = AtomicU64::new(2);

#[tokio::main]
async fn main() -> Result {
    tracing_subscriber::fmt().without_time().init();
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("resilience.toml");
    fs::write(&file, CONFIG)?;
    let client = Client::builder().no_proxy().build()?;
    let warehouse = serve(Router::new().route("/", get(warehouse))).await?;
    let url = serve(service::router(file.clone(), client.clone(), warehouse)?).await?;
    let service = Remote { client, url };

    println!("The status page is at {}/status\n", service.url);

    println!("1. The warehouse is healthy.\n");
    service.expect_served(100, 100).await?;

    println!("\n2. It slows to 250ms, past the timeout of 150ms.\n");
    WAREHOUSE_MILLIS.store(250, Relaxed);
    service.expect_served(0, 20).await?;
    service
        .show_metrics(&[
            r#"resilience_breaker_state{breaker="warehouse",state="open"} 1"#,
            r#"resilience_give_ups_total{function="stock",reason="breaker_open"} 19"#,
        ])
        .await?;
    let table = service.get("/snapshot.txt").await?;
    println!("\nGET /snapshot.txt\n{table}");
    ensure(table.contains("the timeout is too short"), "advice to raise the timeout")?;

    println!("\n3. The operator raises the timeout, but forgets the unit.\n");
    fs::write(&file, CONFIG.replace(r#""150ms""#, "800"))?;
    service.reload(StatusCode::UNPROCESSABLE_ENTITY).await?;
    service.show_json(TIMEOUT, 0.15).await?;

    println!("\n4. The corrected file loads, and the breaker closes once its probes succeed.\n");
    fs::write(&file, CONFIG.replace("150ms", "800ms"))?;
    service.reload(StatusCode::OK).await?;
    service.show_json(TIMEOUT, 0.8).await?;
    service.show_json(BREAKER_STATE, "open").await?;
    sleep(Duration::from_secs(1)).await;
    service.expect_served(4, 4).await?;
    service.show_json(BREAKER_STATE, "closed").await?;

    if io::stdout().is_terminal() || std::env::args().any(|argument| argument == "--stay") {
        println!(
            "\n5. It now slows down for 20s in every 40. Watch {}/status, and stop with Ctrl-C.",
            service.url
        );
        for millis in [2, 1_000].into_iter().cycle() {
            WAREHOUSE_MILLIS.store(millis, Relaxed);
            for _ in 0..200 {
                tokio::spawn(service.client.get(format!("{}/stock", service.url)).send());
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    Ok(())
}

async fn warehouse() -> &'static str {
    sleep(Duration::from_millis(WAREHOUSE_MILLIS.load(Relaxed))).await;
    "12 in stock"
}

async fn serve(router: Router) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}

fn ensure(happened: bool, expected: &str) -> Result {
    if happened { Ok(()) } else { Err(format!("expected {expected}").into()) }
}

/// The service from outside. The methods that print also check what they print.
struct Remote {
    client: Client,
    url: String,
}

impl Remote {
    async fn get(&self, path: &str) -> reqwest::Result<String> {
        self.client
            .get(format!("{}{path}", self.url))
            .send()
            .await?
            .error_for_status()?
            .text()
            .await
    }

    async fn expect_served(&self, expected: u32, requests: u32) -> Result {
        let mut served = 0;
        for _ in 0..requests {
            served += u32::from(self.get("/stock").await.is_ok());
        }
        println!("GET /stock: {served} of {requests} requests served");
        ensure(served == expected, &format!("{expected} to be served"))
    }

    async fn show_metrics(&self, samples: &[&str]) -> Result {
        let page = self.get("/metrics").await?;
        println!("\nGET /metrics (excerpt)");
        for &sample in samples {
            ensure(page.lines().any(|line| line == sample), sample)?;
            println!("{sample}");
        }
        Ok(())
    }

    async fn show_json(&self, pointer: &str, expected: impl Into<Value>) -> Result {
        let snapshot: Value = serde_json::from_str(&self.get("/snapshot").await?)?;
        let (found, expected) =
            (snapshot.pointer(pointer).unwrap_or(&Value::Null), expected.into());
        println!("GET /snapshot: {pointer} is {found}");
        ensure(*found == expected, &expected.to_string())
    }

    async fn reload(&self, expected: StatusCode) -> Result {
        let reply = self.client.post(format!("{}/reload", self.url)).send().await?;
        let status = reply.status();
        println!("POST /reload: {status}: {}", reply.text().await?);
        ensure(status == expected, expected.as_str())
    }
}
