//! What the clients call.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;
use std::time::Duration;

use rand::RngExt;
use resilience_core::Transient;
use tokio::time::sleep;

use crate::lab::{Rng, Stream, ms, rng};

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
    Resilience(#[from] resilience_core::Error),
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
