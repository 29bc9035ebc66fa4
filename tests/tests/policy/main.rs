//! The options and helpers that fit the library to a call site that already exists.

mod annotating;
mod blocking;
mod keys;
mod runs;
mod schedules;
#[cfg(unix)]
mod shutdown;
mod stopping;
mod tasks;
