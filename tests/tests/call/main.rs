//! One call: its retries, timeouts and hedges, and what drops and panics do to it.

mod edges;
mod faults;
mod hedging;
mod pairs;
mod retry;
mod streams;
