//! Runs a failing operation as a read and as a write, and checks what the library made of it.

use std::cell::Cell;

use anyhow::{Error, Result};
use resilience_core::{Outcome, Transient, resilient, test_util};

/// What each function here may make.
pub const ATTEMPTS: usize = 3;

/// The rows of the page's table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expect {
    NotTaken,
    Lost,
    Retried,
    Rejected,
    Ignored,
}

impl Expect {
    /// Gives the sum of the attempts.
    fn verify(self, [read, write]: [(usize, Error); 2]) -> usize {
        let (attempts, outcome) = match self {
            Self::NotTaken => ((ATTEMPTS, ATTEMPTS), Outcome::Failure),
            Self::Lost => ((ATTEMPTS, 1), Outcome::Failure),
            Self::Retried => ((1, 1), Outcome::Failure),
            Self::Rejected => ((1, 1), Outcome::Success),
            Self::Ignored => ((1, 1), Outcome::Ignore),
        };
        assert_eq!((read.0, write.0), attempts, "attempts to read and write: {:?}", read.1);
        for error in [read.1, write.1] {
            assert_eq!(error.breaker_outcome(), outcome, "{error:?}");
            assert_eq!(error.is_transient(), outcome == Outcome::Failure, "{error:?}");
            assert_eq!(error.had_no_effect(), self == Self::NotTaken, "{error:?}");
            assert_eq!(error.already_retried(), self == Self::Retried, "{error:?}");
        }
        read.0 + write.0
    }

    /// Gives the number of times that the operation ran.
    pub async fn of(self, operation: impl AsyncFn() -> Result<()>) -> usize {
        let env = test_util::isolate();
        env.no_delays();
        let runs = Cell::new(0);
        let counted = async || {
            runs.set(runs.get() + 1);
            operation().await
        };
        let reading = read(&counted).await.unwrap_err();
        let reads = runs.take();
        let writing = write(&counted).await.unwrap_err();
        self.verify([(reads, reading), (runs.get(), writing)])
    }

    pub fn of_blocking(self, operation: impl Fn() -> Result<()>) -> usize {
        let env = test_util::isolate();
        env.no_delays();
        let runs = Cell::new(0);
        let counted = || {
            runs.set(runs.get() + 1);
            operation()
        };
        let reading = read_blocking(&counted).unwrap_err();
        let reads = runs.take();
        let writing = write_blocking(&counted).unwrap_err();
        self.verify([(reads, reading), (runs.get(), writing)])
    }
}

#[resilient(retries = 2, budget = false, idempotent = true)]
pub async fn read(operation: &impl AsyncFn() -> Result<()>) -> Result<()> {
    operation().await
}

#[resilient(retries = 2, budget = false, idempotent = false)]
async fn write(operation: &impl AsyncFn() -> Result<()>) -> Result<()> {
    operation().await
}

#[resilient(blocking, retries = 2, budget = false, idempotent = true)]
fn read_blocking(operation: &impl Fn() -> Result<()>) -> Result<()> {
    operation()
}

#[resilient(blocking, retries = 2, budget = false, idempotent = false)]
fn write_blocking(operation: &impl Fn() -> Result<()>) -> Result<()> {
    operation()
}

/// A read whose client has its own retries turned off.
#[resilient(
    retries = 2,
    base_delay = "1ms",
    budget = false,
    idempotent = true,
    retry_nested = true
)]
pub async fn read_nested(operation: &impl AsyncFn() -> Result<()>) -> Result<()> {
    operation().await
}

/// A test for each row, which passes the row's values to the module's `check`.
macro_rules! cases {
    ($($name:ident: $($value:expr),+;)+) => {$(
        #[tokio::test]
        async fn $name() {
            check($($value),+).await;
        }
    )+};
}
