//! The options that fit a call site: expressions, hooks, keys, bulkheads and policies.

mod breakers;
mod bulkhead;
mod expressions;
mod hooks;
mod max_latency;
mod policy;
mod slots;
mod together;
