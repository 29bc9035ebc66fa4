//! What a plain `cargo bench` runs: the benchmarks, in a build of their own.
//!
//! Cargo unifies features among the packages of one build. Beside the examples or the tests,
//! the benchmarks would measure tokio's `test-util` clock and this library's optional features.

use std::process::{Command, ExitCode};

fn main() -> std::io::Result<ExitCode> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let status =
        Command::new(env!("CARGO")).args(["bench", "-p", "resilience-benches"]).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
