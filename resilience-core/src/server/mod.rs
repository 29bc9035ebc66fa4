//! What the server's layers have in common.

pub(crate) mod conduct;
pub(crate) mod wire;
