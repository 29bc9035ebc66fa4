//! The rate limit, which spaces attempts out to fit a quota.

mod config;
mod evicted;
mod experience;
#[cfg(feature = "serde")]
mod file;
mod line;
mod pace;
mod permits;
mod report;
mod shared;
mod slowdown;
mod supply;
#[cfg(test)]
mod tests;

pub use self::config::RateLimitConfig;
pub(crate) use self::line::{Patience, QuotaTurn};
pub use self::report::RateLimitSnapshot;
pub(crate) use self::shared::{Promise, QuotaWaiter, RateLimit, Stopwatch};
pub(crate) use self::supply::Receipt;
#[cfg(feature = "fleet")]
pub(crate) use self::{permits::EARLY, slowdown::SLOWDOWN};
