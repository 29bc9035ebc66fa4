//! The one engine behind the attribute, `Policy::run` and the tower layer.
//!
//! A driver makes a [`Call`](call::Call) and loops: poll an attempt, then report a
//! success, or have the failure judged. Waits happen at the start of the next attempt.

mod admission;
pub mod attempt;
pub(crate) mod call;
pub(crate) mod context;
mod decision;
pub(crate) mod judgement;
mod polling;
pub(crate) mod timer;
