//! The numbers that govern one call, and their defaults.

use super::backoff::Backoff;
use super::time::Span;

/// The value of `retries` that means "never run out".
pub(crate) const UNLIMITED: u32 = u32::MAX;

/// Each field is `None` until an attribute or a policy sets it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) retries: Option<u32>,
    pub(crate) backoff: Option<Backoff>,
    pub(crate) base_delay: Option<Span>,
    pub(crate) max_delay: Option<Span>,
    pub(crate) timeout: Option<Span>,
    pub(crate) total_timeout: Option<Span>,
    pub(crate) max_retry_after: Option<Span>,
}

impl Settings {
    pub(crate) const UNSET: Self = Self {
        retries: None,
        backoff: None,
        base_delay: None,
        max_delay: None,
        timeout: None,
        total_timeout: None,
        max_retry_after: None,
    };

    /// Takes every field that `over` sets.
    pub(crate) fn apply(&mut self, over: &Self) {
        self.retries = over.retries.or(self.retries);
        self.backoff = over.backoff.or(self.backoff);
        self.base_delay = over.base_delay.or(self.base_delay);
        self.max_delay = over.max_delay.or(self.max_delay);
        self.timeout = over.timeout.or(self.timeout);
        self.total_timeout = over.total_timeout.or(self.total_timeout);
        self.max_retry_after = over.max_retry_after.or(self.max_retry_after);
    }

    pub(crate) fn retries(&self) -> u32 {
        self.retries.unwrap_or(2)
    }

    pub(crate) fn unlimited(&self) -> bool {
        self.retries == Some(UNLIMITED)
    }

    pub(crate) fn backoff(&self) -> Backoff {
        self.backoff.unwrap_or_default()
    }

    pub(crate) fn base_delay(&self) -> Span {
        self.base_delay.unwrap_or(Span::from_millis(100))
    }

    pub(crate) fn max_delay(&self) -> Span {
        self.max_delay.unwrap_or(self.base_delay().times(20))
    }

    pub(crate) fn max_retry_after(&self) -> Span {
        self.max_retry_after.unwrap_or(Span::from_millis(60_000))
    }
}

/// What may be repeated. Only code sets these: a config file must not switch off a safety rule.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Safety {
    pub(crate) idempotent: Option<bool>,
    pub(crate) retry_nested: bool,
}
