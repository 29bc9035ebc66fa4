//! How errors are classified.

mod derive;
mod erased;
mod library;
