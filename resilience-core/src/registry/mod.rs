//! Finds things by name, and turns options as written into the plans that calls run with.

mod claims;
pub(crate) mod function;
pub(crate) mod handle;
pub(crate) mod installed;
pub(crate) mod lookup;
pub(crate) mod named;
pub(crate) mod plans;
pub(crate) mod resolved;
mod state;
mod table;
pub(crate) mod uses;

pub(crate) use self::state::Registry;
