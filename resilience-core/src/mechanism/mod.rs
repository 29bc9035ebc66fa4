//! The shared mechanisms. They take the time as an argument and return what happened,
//! so they run without a runtime; the layers above report it.

pub(crate) mod breaker;
pub(crate) mod bucket;
pub(crate) mod budget;
pub(crate) mod bulkhead;
pub(crate) mod circuit;
pub(crate) mod counters;
mod keyed;
pub(crate) mod latency;
pub(crate) mod machine;
pub(crate) mod sync;
pub(crate) mod window;

#[cfg(test)]
mod tests;
