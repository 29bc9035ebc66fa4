//! Eight-byte instants and durations whose arithmetic saturates.
//!
//! They keep a call's future small, and no value from a user can overflow them.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::{Add, Sub};
use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::Instant;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A duration of at most 292 years. It holds nanoseconds plus one, so that an
/// `Option` of it takes no more room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Nanos(NonZeroU64);

impl Nanos {
    pub(crate) const ZERO: Self = Self::new(0);
    pub(crate) const MAX: Self = Self::new(u64::MAX);

    /// This many nanoseconds, or else the most there can be.
    #[inline]
    pub const fn new(nanos: u64) -> Self {
        let limit = i64::MAX as u64;
        Self(NonZeroU64::MIN.saturating_add(if nanos < limit { nanos } else { limit }))
    }

    pub(crate) const fn from_millis(millis: u64) -> Self {
        Self::new(millis.saturating_mul(1_000_000))
    }

    #[inline]
    pub(crate) const fn of(duration: Duration) -> Self {
        let whole = duration.as_secs().saturating_mul(1_000_000_000);
        Self::new(whole.saturating_add(duration.subsec_nanos() as u64))
    }

    #[inline]
    pub(crate) const fn nanos(self) -> u64 {
        self.0.get() - 1
    }

    pub(crate) const fn duration(self) -> Duration {
        Duration::from_nanos(self.nanos())
    }

    pub(crate) const fn times(self, factor: u64) -> Self {
        Self::new(self.nanos().saturating_mul(factor))
    }

    pub(crate) const fn less(self, other: Self) -> Self {
        Self::new(self.nanos().saturating_sub(other.nanos()))
    }

    pub(crate) const fn divided_by(self, parts: u64) -> Self {
        Self::new(self.nanos() / parts)
    }

    pub(crate) fn scaled(self, factor: f64) -> Self {
        Self::new((self.nanos() as f64 * factor) as u64)
    }

    /// How many of `other` this is.
    pub(crate) fn over(self, other: Self) -> f64 {
        self.nanos() as f64 / other.nanos().max(1) as f64
    }

    /// The point `share` (0 to 1) of the way from here up to `high`.
    pub(crate) fn towards(self, high: Self, share: f64) -> Self {
        let width = high.nanos().saturating_sub(self.nanos());
        Self::new(self.nanos() + width.min((width as f64 * share) as u64))
    }
}

impl Default for Nanos {
    fn default() -> Self {
        Self::ZERO
    }
}

impl Add for Nanos {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.nanos() + other.nanos())
    }
}

impl fmt::Debug for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.duration().fmt(f)
    }
}

/// An instant on tokio's clock, in nanoseconds from the first reading in this
/// process. Signed, because one test's paused clock can be behind another's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(pub(crate) i64);

impl Time {
    pub(crate) const NEVER: Self = Self(i64::MAX);
    pub(crate) const LONG_AGO: Self = Self(i64::MIN);

    #[inline]
    pub(crate) fn now() -> Self {
        let epoch = *EPOCH;
        let now = Instant::now();
        match now.checked_duration_since(epoch) {
            Some(after) => Self(0) + Nanos::of(after),
            None => Self(-(Nanos::of(epoch - now).nanos() as i64)),
        }
    }

    pub(crate) fn before(self, length: Nanos) -> Self {
        Self(self.0.saturating_sub_unsigned(length.nanos()))
    }

    /// The same instant for tokio, or `None` where the platform cannot count that far.
    pub(crate) fn instant(self) -> Option<Instant> {
        let distance = Duration::from_nanos(self.0.unsigned_abs());
        if self.0 >= 0 { EPOCH.checked_add(distance) } else { EPOCH.checked_sub(distance) }
    }
}

impl Add<Nanos> for Time {
    type Output = Self;

    #[inline]
    fn add(self, length: Nanos) -> Self {
        if length == Nanos::MAX {
            return Self::NEVER;
        }
        Self(self.0.saturating_add_unsigned(length.nanos()))
    }
}

impl Sub for Time {
    type Output = Nanos;

    /// Zero when `earlier` is in fact later.
    #[inline]
    fn sub(self, earlier: Self) -> Nanos {
        Nanos::new(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

/// The time, read at most once and only if asked for.
#[derive(Default)]
pub(crate) struct Clock(Option<Time>);

impl Clock {
    pub(crate) fn at(now: Time) -> Self {
        Self(Some(now))
    }

    #[inline]
    pub(crate) fn now(&mut self) -> Time {
        let now = self.0.unwrap_or_else(Time::now);
        self.0 = Some(now);
        now
    }
}
