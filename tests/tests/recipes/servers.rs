//! What the recipes' servers and clients have in common.

use std::sync::Mutex;
use std::time::Instant;

use axum::{Router, serve::ListenerExt};
use tokio::net::TcpListener;

/// Serves the app on this runtime, and gives its URL.
pub async fn serve(app: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let listener = listener.tap_io(|socket| socket.set_nodelay(true).unwrap());
    tokio::spawn(async { axum::serve(listener, app).await.unwrap() });
    url
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// A server's token bucket, which starts full and holds one second's worth.
pub struct Bucket {
    rate: f64,
    level: Mutex<(f64, Instant)>,
}

impl Bucket {
    pub fn new(per_second: u32) -> Self {
        let rate = per_second.into();
        Self { rate, level: Mutex::new((rate, Instant::now())) }
    }

    pub fn take(&self, tokens: u32) -> bool {
        let (level, filled) = &mut *self.level.lock().unwrap();
        let now = Instant::now();
        *level = self.rate.min(*level + (now - *filled).as_secs_f64() * self.rate);
        *filled = now;
        let has_enough = *level >= tokens.into();
        if has_enough {
            *level -= f64::from(tokens);
        }
        has_enough
    }
}
