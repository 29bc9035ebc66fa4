//! The four servers, and what each of them saw.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use reqwest::Client;
use resilience_core::attempt;
use resilience_core::tower::ServerLayer;
use tokio::net::TcpListener;
use tokio::time::sleep;

use crate::hop::Style;

pub const NAMES: [&str; 4] = ["API", "A", "B", "C"];
pub const SLOW_WORK: Duration = Duration::from_secs(2);

/// What is wrong with C.
#[derive(Clone, Copy)]
pub enum Condition {
    Down,
    Slow,
}

#[derive(Clone, Default)]
pub struct Seen {
    pub requests: u32,
    running: u32,
    /// The time that the last request came with.
    pub allowed: Option<Duration>,
    pub worked: Duration,
    /// A request was worked on until it succeeded.
    pub finished: bool,
}

/// Times a handler until it returns or is dropped.
struct Work(Arc<Mutex<Seen>>, Instant);

impl Work {
    fn start(seen: Arc<Mutex<Seen>>) -> Self {
        let mut record = seen.lock().unwrap();
        record.requests += 1;
        record.running += 1;
        record.allowed = attempt::remaining();
        drop(record);
        Self(seen, Instant::now())
    }

    fn finish(self, succeeded: bool) -> StatusCode {
        self.0.lock().unwrap().finished |= succeeded;
        if succeeded { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        let mut seen = self.0.lock().unwrap();
        seen.running -= 1;
        seen.worked += self.1.elapsed();
    }
}

pub struct Chain {
    client: Client,
    url: String,
    seen: [Arc<Mutex<Seen>>; 4],
}

impl Chain {
    pub async fn start(style: Style, condition: Condition) -> Result<Self, Box<dyn Error>> {
        // A proxy set in the environment could not reach a loopback port.
        let client = Client::builder().no_proxy().build()?;
        let seen: [Arc<Mutex<Seen>>; 4] = Default::default();
        let mut below: Option<String> = None;
        for seen in seen.iter().rev().cloned() {
            let (client, next) = (client.clone(), below.take());
            let mut app = Router::new().route(
                "/",
                get(move || async move {
                    let work = Work::start(seen);
                    work.finish(match (next, condition) {
                        (Some(url), _) => style.call(&client, &url).await,
                        (None, Condition::Down) => false,
                        (None, Condition::Slow) => {
                            sleep(SLOW_WORK).await;
                            true
                        }
                    })
                }),
            );
            if style == Style::Resilient {
                app = app.layer(ServerLayer::new());
            }
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            below = Some(format!("http://{}/", listener.local_addr()?));
            tokio::spawn(axum::serve(listener, app).into_future());
        }
        Ok(Self { client, url: below.unwrap_or_default(), seen })
    }

    /// Makes the user's one request, and waits until every server is idle again.
    pub async fn request(&self, patience: Option<Duration>) -> reqwest::Result<[Seen; 4]> {
        let mut request = self.client.get(&self.url);
        if let Some(patience) = patience {
            request = request.header("x-request-timeout-ms", patience.as_millis().to_string());
        }
        request.send().await?;
        loop {
            let seen = self.seen.each_ref().map(|seen| seen.lock().unwrap().clone());
            if seen.iter().all(|server| server.running == 0) {
                return Ok(seen);
            }
            sleep(Duration::from_millis(5)).await;
        }
    }
}
