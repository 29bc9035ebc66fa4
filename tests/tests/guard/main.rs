//! Breakers, budgets, bulkheads, rate limits and endpoints.

mod adaptive;
mod costs;
mod endpoints;
mod keys;
mod observing;
mod priorities;
mod rate_limits;
mod shared_state;
