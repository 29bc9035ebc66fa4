//! What users' code may rely on in the released API. Most of it passes by compiling.
//!
//! A release adds lines here. To change or remove one is a breaking change.

mod functions;
mod sizes;
mod traits;
