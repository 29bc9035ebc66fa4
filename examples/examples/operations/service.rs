//! The part to copy: a service with a config file, metrics, a status page and a reload.

use std::error::Error;
use std::path::{Path, PathBuf};

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use reqwest::Client;
use resilience_core::http::{self, RequestBuilderExt};
use resilience_core::tower::StatusPage;
use resilience_core::{Config, ConfigError, publish_metrics, resilient, snapshot};
use tokio::task::spawn_blocking;

/// Without buckets, durations become a summary, which cannot be added up across processes.
const SECONDS: [f64; 6] = [0.005, 0.025, 0.1, 0.5, 2.5, 10.0];

#[derive(Clone)]
struct App {
    client: Client,
    warehouse: String,
    config: PathBuf,
    metrics: PrometheusHandle,
}

pub fn router(
    config: PathBuf,
    client: Client,
    warehouse: String,
) -> Result<Router, Box<dyn Error>> {
    // The recorder comes first: it misses whatever is counted before it is installed.
    let metrics = PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?;
    tokio::spawn(keep_up(metrics.clone()));
    load(&config)?;
    Ok(Router::new()
        .route("/stock", get(stock))
        // These are for operators: in production, serve them on a private port.
        .route_service("/status", StatusPage::new())
        .route("/metrics", get(scrape))
        .route("/snapshot", get(async || Json(snapshot())))
        .route("/snapshot.txt", get(async || snapshot().to_string()))
        .route("/reload", post(reload))
        .with_state(App { client, warehouse, config, metrics }))
}

// The numbers are in the file, under these names.
#[resilient(
    name = "stock",
    breaker = "warehouse",
    bulkhead = "warehouse",
    rate_limit = "warehouse"
)]
async fn fetch_stock(client: &Client, url: &str) -> Result<String, http::Error> {
    Ok(client.get(url).send_checked().await?.text().await?)
}

async fn stock(State(app): State<App>) -> Result<String, StatusCode> {
    fetch_stock(&app.client, &app.warehouse).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
}

/// Durations would pile up in memory for as long as nobody scrapes.
async fn keep_up(metrics: PrometheusHandle) {
    loop {
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        metrics.run_upkeep();
    }
}

async fn scrape(State(app): State<App>) -> String {
    publish_metrics();
    app.metrics.render()
}

/// All or nothing: the process ends up as a restart would leave it, or after an error as it was.
fn load(path: &Path) -> Result<(), ConfigError> {
    Config::from_file(path)?.install_exact()
}

async fn reload(State(app): State<App>) -> (StatusCode, String) {
    match spawn_blocking(move || load(&app.config)).await {
        Ok(Ok(())) => (StatusCode::OK, "reloaded".to_owned()),
        Ok(Err(refusal)) => (StatusCode::UNPROCESSABLE_ENTITY, refusal.to_string()),
        Err(panic) => (StatusCode::INTERNAL_SERVER_ERROR, panic.to_string()),
    }
}
