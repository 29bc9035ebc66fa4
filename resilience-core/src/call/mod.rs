//! The one engine behind the attribute, `Policy::run` and the tower layer.
//!
//! A driver makes a [`Call`] and loops: poll an attempt, then report a success, or have the failure
//! judged. Waits happen at the start of the next attempt.

mod admit;
mod attempt;
pub(crate) mod blocking;
pub(crate) mod decide;
#[cfg(feature = "test-util")]
mod faults;
pub(crate) mod halt;
pub(crate) mod hedge;
mod judge;
mod limits;
mod plan;
mod poll;
mod quota;
mod state;
pub(crate) mod timer;
mod watch;

pub use self::state::Call;
