//! How attempts and calls end: the library's own error, events, and what hooks are told.

pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod hooks;
pub(crate) mod log;
