//! The mechanisms against a plain model, and under every interleaving of a few threads.

mod budget;
mod interleavings;
mod model;
mod quiet;
