//! Plain values: the bottom layer, which imports nothing else from this crate.

pub(crate) mod backoff;
pub(crate) mod chain;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod limits;
pub(crate) mod name;
pub(crate) mod settings;
pub(crate) mod time;
pub(crate) mod transient;
