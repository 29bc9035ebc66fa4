//! The breaker against a plain model, and under every interleaving of a few threads.

mod adaptive;
mod interleavings;
mod model;
mod quiet;
mod rules;
