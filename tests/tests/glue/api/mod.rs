//! What users' code may rely on, and a private field could take away: auto traits and sizes.

mod sizes;
mod traits;
