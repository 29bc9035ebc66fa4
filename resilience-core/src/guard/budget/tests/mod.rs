//! The budget against exact arithmetic, and under every interleaving of a few threads.

mod interleavings;
mod model;
