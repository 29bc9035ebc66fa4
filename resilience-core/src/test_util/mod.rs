//! For your tests: [`isolate`] keeps them from sharing breakers and budgets, and [`sweep`] finds what is not
//! safe to retry. See [Testing](crate::guide::testing).
//!
//! ```
//! use resilience_core::{Event, resilient, test_util};
//!
//! #[resilient(retries = 3)]
//! async fn fetch() -> std::io::Result<()> {
//!     Err(std::io::ErrorKind::TimedOut.into())
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let env = test_util::isolate();
//! env.no_delays();
//! fetch().await.unwrap_err();
//! let retries = env.events().iter().filter(|e| matches!(e, Event::Retry { .. })).count();
//! assert_eq!(retries, 3);
//! # }
//! ```

mod isolated;
mod outcome;
mod sweep;

pub use self::isolated::{Isolated, isolate};
pub use self::outcome::Sweep;
pub use self::sweep::sweep;
pub use crate::report::faults::Fault;
