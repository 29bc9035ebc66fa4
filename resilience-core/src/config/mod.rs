//! Settings for named guards and policies, applied all or nothing.

mod conflicts;
mod data;
#[cfg(feature = "serde")]
mod file;
mod functions;
mod install;
mod section;
mod typo;
mod variables;

pub use self::data::Config;
