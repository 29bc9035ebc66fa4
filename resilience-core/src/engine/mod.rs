//! The one engine behind the attribute, `Policy::run` and the tower layer.
//!
//! A driver makes a [`Call`](call::Call) and loops: poll an attempt, then report a
//! success, or have the failure judged. Waits happen at the start of the next attempt.

mod admission;
mod attempt;
mod blocking;
pub(crate) mod call;
mod decision;
mod ending;
pub(crate) mod gates;
pub(crate) mod hedging;
mod hold;
pub(crate) mod holding;
pub(crate) mod judgement;
mod polling;
mod quota;
mod routing;
mod safety;
pub(crate) mod timer;
mod tokens;
