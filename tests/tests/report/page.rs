//! The text that Prometheus reads.

use std::collections::BTreeSet;

use axum::Router;
use axum::routing::get;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle, PrometheusRecorder};
use resilience_core::publish_metrics;
use tokio::net::TcpListener;

pub fn recorder() -> PrometheusRecorder {
    PrometheusBuilder::new().build_recorder()
}

pub struct Page(pub String);

impl Page {
    pub fn render(handle: &PrometheusHandle) -> Self {
        publish_metrics();
        Self(handle.render())
    }

    /// Over HTTP. The server runs on the test's thread, so it sees the same private registry.
    pub async fn scrape(handle: PrometheusHandle) -> Self {
        let app = Router::new().route("/metrics", get(async move || Self::render(&handle).0));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/metrics", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, app).into_future());
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        Self(client.get(url).send().await.unwrap().text().await.unwrap())
    }

    pub fn samples(&self) -> impl Iterator<Item = &str> {
        self.0.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    }

    /// Each line of `expected` is a sample, less its `resilience_` prefix.
    #[track_caller]
    pub fn assert_has(&self, expected: &str) {
        for line in expected.lines().map(|line| format!("resilience_{}", line.trim())) {
            let name = line.split('{').next().unwrap();
            let found: Vec<_> = self.samples().filter(|one| one.starts_with(name)).collect();
            assert!(found.contains(&&*line), "no {line} among\n{}", found.join("\n"));
        }
    }

    /// `name{labels} type` for each metric, all of which must have a description.
    pub fn schema(&self) -> BTreeSet<String> {
        let shape = |sample: &str| {
            let (name, labels) = sample.split_once('{').unwrap();
            let labels: Vec<_> = labels.split(',').map(|l| l.split_once('=').unwrap().0).collect();
            assert!(self.0.contains(&format!("# HELP {name} ")), "{name} is not described");
            let heading = format!("# TYPE {name} ");
            let kind = self.0.lines().find_map(|line| line.strip_prefix(&heading)).unwrap();
            format!("{name}{{{}}} {kind}", labels.join(","))
        };
        self.samples().map(shape).collect()
    }
}
