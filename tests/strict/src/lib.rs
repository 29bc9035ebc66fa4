//! A user's crate at its strictest. It passes by compiling, under clippy too: generated code
//! must raise no lint, and each `#[expect]` fails unless its lint still fires in a body.

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, unused_qualifications, unused_results, clippy::pedantic)]
#![deny(rust_2024_compatibility)]
#![allow(clippy::missing_errors_doc)]

pub mod shapes;

use std::time::Duration;

use sturdy::{resilient, Transient};

/// One variant of each kind.
#[derive(Debug, Transient)]
#[transient(crate = sturdy)]
pub enum Failure {
    /// Transient for some values.
    #[transient(when = *_0 >= 500, retry_after = _1)]
    Status(u16, Option<Duration>),
    /// Delegated by request.
    #[transient(delegate)]
    Io(std::io::Error),
    /// Delegated by type.
    Limit(sturdy::Error),
    /// Delegated by the field's name.
    Parse {
        /// Not a known error.
        source: std::num::ParseIntError,
    },
    /// Permanent.
    Other(String),
}

impl From<sturdy::Error> for Failure {
    fn from(error: sturdy::Error) -> Self {
        Self::Limit(error)
    }
}

/// A receiver.
#[derive(Clone, Debug)]
pub struct Client {
    sent: Vec<String>,
    timeout: Duration,
}

impl Client {
    /// Every hook, with each way to hold an argument.
    #[resilient(
        crate = sturdy,
        timeout = self.timeout,
        breaker = "strict",
        per = host,
        retry_if = |error| matches!(error, Failure::Io(_)),
        retry_ok_if = |count| *count == 0,
        on_retry = |_, _| self.sent.clear(),
        fallback = async |_, _| Ok(text.len()),
        into_error = Failure::Limit,
    )]
    pub async fn send(
        &mut self,
        host: &str,
        text: String,
        mut more: Vec<String>,
        seen: &mut u32,
    ) -> Result<usize, Failure> {
        const STEP: u32 = 1;
        *seen += STEP;
        more.push(text);
        self.sent.extend(more);
        Ok(self.sent.len())
    }

    /// A consumed receiver, and a body on one line.
    #[rustfmt::skip]
    #[resilient(crate = "sturdy", timeout = "1s")]
    pub async fn finish(self) -> Result<Vec<String>, Failure> { Ok(self.sent) }
}

/// One attempt.
#[resilient(crate = sturdy, retries = 0)]
pub async fn once(text: String) -> Result<String, Failure> {
    Ok(text)
}

/// A body that never finishes.
#[resilient(crate = sturdy)]
pub async fn unfinished() -> Result<(), Failure> {
    unimplemented!()
}

/// Lints of the compiler.
#[expect(unused_variables, unused_mut)]
#[resilient(crate = sturdy)]
pub async fn careless(unused: String) -> Result<u32, Failure> {
    let mut number = 1;
    Ok(number)
}

/// A lint of clippy.
#[expect(clippy::cast_possible_truncation)]
#[resilient(crate = sturdy)]
pub async fn truncating(number: u64) -> Result<u8, Failure> {
    Ok(number as u8)
}
