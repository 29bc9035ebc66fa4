//! Options as an attribute, a `Policy` or a file writes them. All of it is plain data.

pub(crate) mod attribute;
pub(crate) mod backoff;
pub(crate) mod hedge;
#[cfg(feature = "discovery")]
pub(crate) mod linked;
pub(crate) mod settings;
pub(crate) mod shape;
pub(crate) mod written;
