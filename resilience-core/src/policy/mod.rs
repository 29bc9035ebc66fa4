//! The attribute's settings as a value, and what runs under one.

mod next_wait;
mod parts;
mod run;
mod running;
mod value;
mod waits;

pub use self::run::Run;
pub use self::value::Policy;
pub use self::waits::Waits;
