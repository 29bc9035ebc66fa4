//! The numbers that govern one call, and their defaults.

use super::backoff::{Backoff, Progress};
use super::hedge::Hedge;
use crate::base::check::{Check, positive, require};
use crate::base::time::{Nanos, Time};
use crate::context::Priority;
use crate::report::error::Expiry;

/// The value of `retries` that means "never run out".
pub(crate) const UNLIMITED: u32 = u32::MAX;

/// The value of a timeout that lifts an earlier one. No clock counts that far.
pub(crate) const NO_LIMIT: Nanos = Nanos::MAX;

/// Each field is the option of its name, and is `None` until that is set. Where there is a default,
/// the method of the same name gives the value in force.
///
/// Only code sets `idempotent` and `retry_nested`: a config file must not switch off a safety rule.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the options are documented on the attribute")]
pub struct Settings {
    pub retries: Option<u32>,
    pub backoff: Option<Backoff>,
    pub base_delay: Option<Nanos>,
    pub max_delay: Option<Nanos>,
    pub timeout: Option<Nanos>,
    pub total_timeout: Option<Nanos>,
    pub idle_timeout: Option<Nanos>,
    pub priority: Option<Priority>,
    pub max_retry_after: Option<Nanos>,
    pub retry_for: Option<Nanos>,
    pub hedge_after: Option<Hedge>,
    pub idempotent: Option<bool>,
    pub retry_nested: Option<bool>,
}

impl Settings {
    /// No option is set.
    pub const UNSET: Self = Self {
        retries: None,
        backoff: None,
        base_delay: None,
        max_delay: None,
        timeout: None,
        total_timeout: None,
        idle_timeout: None,
        priority: None,
        max_retry_after: None,
        retry_for: None,
        hedge_after: None,
        idempotent: None,
        retry_nested: None,
    };

    /// What this sets, and the rest from `base`.
    pub(crate) fn over(&self, base: &Self) -> Self {
        Self {
            retries: self.retries.or(base.retries),
            backoff: self.backoff.or(base.backoff),
            base_delay: self.base_delay.or(base.base_delay),
            max_delay: self.max_delay.or(base.max_delay),
            timeout: self.timeout.or(base.timeout),
            total_timeout: self.total_timeout.or(base.total_timeout),
            idle_timeout: self.idle_timeout.or(base.idle_timeout),
            priority: self.priority.or(base.priority),
            max_retry_after: self.max_retry_after.or(base.max_retry_after),
            retry_for: self.retry_for.or(base.retry_for),
            hedge_after: self.hedge_after.or(base.hedge_after),
            idempotent: self.idempotent.or(base.idempotent),
            retry_nested: self.retry_nested.or(base.retry_nested),
        }
    }

    /// Overrides a function's settings with its policy's.
    pub(crate) fn apply(&mut self, policy: &Self) {
        let no_hedge = self.hedge_after.filter(|hedge| *hedge == Hedge::Off);
        *self = policy.over(self);
        // A policy never turns hedging on.
        self.hedge_after = no_hedge.or(self.hedge_after);
        for limit in [
            &mut self.timeout,
            &mut self.total_timeout,
            &mut self.idle_timeout,
            &mut self.retry_for,
        ] {
            limit.take_if(|limit| *limit == NO_LIMIT);
        }
    }

    #[inline]
    pub(crate) fn retries(&self) -> u32 {
        self.retries.unwrap_or(2)
    }

    #[inline]
    pub(crate) fn unlimited(&self) -> bool {
        self.retries == Some(UNLIMITED)
    }

    pub(crate) fn backoff(&self) -> Backoff {
        self.backoff.unwrap_or_default()
    }

    pub(crate) fn base_delay(&self) -> Nanos {
        self.base_delay.unwrap_or(Nanos::from_millis(100))
    }

    pub(crate) fn max_delay(&self) -> Nanos {
        self.max_delay.unwrap_or(self.base_delay().times(20))
    }

    pub(crate) fn max_retry_after(&self) -> Nanos {
        self.max_retry_after.unwrap_or(Nanos::from_millis(60_000))
    }

    /// `None` if it is off.
    pub(crate) fn hedge(&self) -> Option<Hedge> {
        self.hedge_after.filter(|hedge| *hedge != Hedge::Off)
    }

    /// Beside `delay`, only a policy can have, and a policy overrides the other options.
    pub(crate) fn sets_backoff(&self) -> bool {
        self.backoff.is_some() || self.base_delay.is_some() || self.max_delay.is_some()
    }

    /// The backoff's next wait, where `random` is uniform between 0 and 1.
    pub(crate) fn wait(&self, progress: Progress, random: f64) -> Nanos {
        self.backoff().wait(self.base_delay(), self.max_delay(), progress, random)
    }

    /// With that of whatever the call runs for.
    #[inline]
    pub(crate) fn priority(&self) -> Priority {
        crate::context::priority().max(self.priority.unwrap_or_default())
    }

    /// When `total_timeout` ends.
    #[inline]
    pub(crate) fn end_of_call(&self, began: Time) -> Time {
        self.total_timeout.map_or(Time::NEVER, |limit| began + limit)
    }

    /// `Nanos::MAX` if it has none.
    #[inline]
    pub(crate) fn shortest_limit(&self) -> Nanos {
        self.timeout.unwrap_or(NO_LIMIT).min(self.total_timeout.unwrap_or(NO_LIMIT))
    }

    pub(crate) fn length_of(&self, limit: Expiry) -> Nanos {
        let length = match limit {
            Expiry::Attempt => self.timeout,
            Expiry::Call => self.total_timeout,
            Expiry::Idle => self.idle_timeout,
        };
        length.unwrap_or(NO_LIMIT)
    }

    /// What the attribute would refuse as literals.
    pub(crate) fn check(&self) -> Check {
        let hedge =
            if let Some(Hedge::After(delay)) = self.hedge_after { Some(delay) } else { None };
        for (option, length) in [
            ("timeout", self.timeout),
            ("total_timeout", self.total_timeout),
            ("idle_timeout", self.idle_timeout),
            ("retry_for", self.retry_for),
            ("hedge_after", hedge),
        ] {
            length.map_or(Ok(()), |length| positive(option, length))?;
        }
        let (Some(base), Some(max)) = (self.base_delay, self.max_delay) else {
            return Ok(());
        };
        require(base <= max, "max_delay", || {
            format!(
                "{max:?} is below the `base_delay` of {base:?}; raise it, or lower `base_delay`"
            )
        })
    }
}
