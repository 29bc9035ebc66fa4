//! What the clients call.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;
use std::time::Duration;

use rand::RngExt;
use resilience_core::Transient;
use tokio::time::sleep;

use crate::sim::{Rng, Stream, ms, rng};

#[derive(Debug, thiserror::Error, Transient)]
pub enum Fault {
    #[error("the server failed")]
    #[transient]
    Failed,
    /// The baseline's timeout. Ours arrives as `Resilience`.
    #[error("the attempt timed out")]
    #[transient]
    TimedOut,
    #[error(transparent)]
    #[transient(delegate)]
    Status(resilience_core::http::StatusError),
    #[error(transparent)]
    Resilience(#[from] resilience_core::Error),
}

impl Fault {
    /// What the library makes of an HTTP response.
    pub fn status(status: u16, headers: &[(&'static str, String)]) -> Self {
        let header = |(name, value): &(&'static str, String)| {
            (http::HeaderName::from_static(name), value.parse().expect("a header's value"))
        };
        let (sent, got) = (http::HeaderMap::new(), headers.iter().map(header).collect());
        let status = status.try_into().expect("a status");
        Self::Status(
            resilience_core::http::classify(&http::Method::GET, &sent, status, &got)
                .expect_err("an error status"),
        )
    }
}

pub trait Server {
    /// One attempt.
    async fn serve(&self) -> Result<(), Fault>;
}

/// A server of unlimited capacity, whose attempts fail independently of each other.
#[derive(Debug)]
pub struct Flaky {
    failure_rate: f64,
    latency: RangeInclusive<Duration>,
    rng: RefCell<Rng>,
    attempts: Cell<u64>,
}

impl Flaky {
    /// Answers in 10ms.
    pub fn new(seed: u32, failure_rate: f64) -> Self {
        let rng = RefCell::new(rng(seed, Stream::Server));
        Self { failure_rate, latency: ms(10)..=ms(10), rng, attempts: Cell::new(0) }
    }

    pub fn latency(self, latency: RangeInclusive<Duration>) -> Self {
        Self { latency, ..self }
    }

    pub fn attempts(&self) -> u64 {
        self.attempts.get()
    }
}

impl Server for Flaky {
    async fn serve(&self) -> Result<(), Fault> {
        self.attempts.update(|attempts| attempts + 1);
        let fails = self.rng.borrow_mut().random_bool(self.failure_rate);
        let latency = self.rng.borrow_mut().random_range(self.latency.clone());
        sleep(latency).await;
        if fails { Err(Fault::Failed) } else { Ok(()) }
    }
}
