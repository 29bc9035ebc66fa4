//! How errors are classified.

mod derive;
mod erased;
mod generic;
mod library;
mod outages;
mod sources;
mod verdict;
