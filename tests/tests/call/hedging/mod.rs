//! The option `hedge_after`.

mod arguments;
mod limits;
mod races;

use std::sync::Mutex;

use resilience_core::{Policy, attempt, resilient};
use resilience_tests::{Fault, ms};
use tokio::time::{Instant, sleep};

/// How long each attempt takes and how it ends, by its number. Any later one succeeds at once.
struct Server {
    replies: Vec<(u64, Result<(), Fault>)>,
    start: Instant,
    /// When each attempt began, in milliseconds.
    starts: Mutex<Vec<u64>>,
}

impl Server {
    fn new(replies: impl Into<Vec<(u64, Result<(), Fault>)>>) -> Self {
        Self { replies: replies.into(), start: Instant::now(), starts: Mutex::default() }
    }

    fn slow_at_first() -> Self {
        Self::new([(1_000, Ok(())), (10, Ok(()))])
    }

    fn now(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    fn starts(&self) -> Vec<u64> {
        self.starts.lock().unwrap().clone()
    }

    async fn answer(&self) -> Result<u32, Fault> {
        self.starts.lock().unwrap().push(self.now());
        let (takes, result) =
            self.replies.get(attempt::number() as usize - 1).cloned().unwrap_or((0, Ok(())));
        sleep(ms(takes)).await;
        result.map(|()| attempt::number())
    }
}

#[resilient(name = "read", hedge_after = "50ms", idempotent = true, backoff = "constant", policy = policy)]
async fn read(server: &Server, policy: &Policy) -> Result<u32, Fault> {
    server.answer().await
}
