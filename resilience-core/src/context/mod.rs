//! The attempts that enclose the code now running.
//!
//! For the length of one poll, an attempt lends its [`Frame`] and its call's [`Notes`] to a
//! thread-local stack. So the context follows the future across threads and cannot outlive a poll.

pub mod attempt;
mod carrying;
mod doubt;
pub(crate) mod effects;
mod entering;
mod frame;
pub(crate) mod key;
mod notes;
pub(crate) mod pending;
mod priority;
mod stack;
mod tasks;
pub(crate) mod types;
pub(crate) mod waits;
#[cfg(feature = "http")]
pub(crate) mod writes;

pub(crate) use self::frame::{Frame, Role};
pub(crate) use self::notes::{Notebook, Notes};
pub use self::priority::Priority;
#[cfg(feature = "http")]
pub(crate) use self::stack::Scope;
pub(crate) use self::stack::{
    deadline, depth, enclosing, endpoint, find, for_each, hide, innermost, is_lent, is_open,
    note_ended_call, priority,
};
