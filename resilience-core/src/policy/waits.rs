//! A policy's waits, for code that owns its loop.

use std::iter::FusedIterator;
use std::time::Duration;

use super::Policy;
use crate::base::time::{Nanos, Time};
use crate::options::backoff::Progress;
use crate::options::settings::Settings;
use crate::registry::resolved::Resolved;
use crate::report::environment::Environment;

impl Policy {
    /// The wait before each retry, for code that owns its loop.
    ///
    /// They end after `retries`, or where the next would pass `retry_for` or `total_timeout`,
    /// counted from now. No breaker, budget or hint has a say.
    ///
    /// ```
    /// use resilience_core::{Backoff, Policy};
    ///
    /// let waits = Policy::new().retries(3).backoff(Backoff::Exponential).waits();
    /// assert!(waits.map(|wait| wait.as_millis()).eq([100, 200, 400]));
    /// ```
    pub fn waits(&self) -> Waits {
        let mut options = Resolved::default();
        self.apply_to(&mut options);
        let (settings, began) = (options.settings, Time::now());
        Waits { settings, progress: Some(Progress::default()), began, reached: began }
    }
}

/// The iterator of [`Policy::waits`]. To start again after a success, ask for a new one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Waits {
    settings: Settings,
    /// `None` once it has ended.
    progress: Option<Progress>,
    began: Time,
    /// The end of the last wait, which a caller that collects them has not sat out.
    reached: Time,
}

impl Iterator for Waits {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        let (settings, environment) = (&self.settings, Environment::current());
        let is_allowed =
            |progress: &Progress| settings.unlimited() || progress.retries < settings.retries();
        let progress = self.progress.take().filter(is_allowed)?;
        let wait = settings.wait(progress, environment.random());
        self.reached = self.reached.max(Time::now()) + wait;
        let used = self.reached - self.began;
        let passes = |limit: Option<Nanos>| limit.is_some_and(|limit| used > limit);
        if passes(settings.retry_for) || passes(settings.total_timeout) {
            return None;
        }
        self.progress = Some(progress.after(wait));
        Some(if environment.skips_delays() { Duration::ZERO } else { wait.duration() })
    }
}

impl FusedIterator for Waits {}
