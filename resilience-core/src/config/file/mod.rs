//! Reads a config as people write it. Anything unknown or ambiguous is an error that gives the fix.
//!
//! Any format becomes a `tree`. The derived `Deserialize` of each entry reads that through `keys`,
//! which knows their spellings.

mod keys;
#[cfg(feature = "toml")]
mod nesting;
mod policy;
mod tables;
#[cfg(feature = "toml")]
mod toml;
mod tree;
