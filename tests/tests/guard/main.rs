//! Breakers, budgets, bulkheads, rate limits and endpoints.

mod adaptive;
mod endpoints;
mod keys;
mod observing;
mod rate_limits;
mod shared_state;
