//! The retry decision, for a queue that stores its own jobs.

use std::time::Duration;

use super::value::Policy;
use crate::base::time::Nanos;
use crate::call::decide::{Facts, decide};
use crate::classify::transient::Transient;
use crate::classify::verdict::Verdict;
use crate::options::backoff::Progress;
use crate::options::settings::Settings;
use crate::registry::resolved::Resolved;
use crate::report::environment::Environment;

/// A hint beyond this is more likely a mistake, such as a date in milliseconds, and would lose the job.
const LONGEST_HINT: Duration = Duration::from_secs(24 * 60 * 60);

impl Policy {
    /// How long a job should wait after this error, or `None` if it should not be tried again. `attempts` is how
    /// many it has had, the one that failed included.
    ///
    /// ```
    /// use resilience_core::{Backoff, Policy};
    /// use std::io::{Error, ErrorKind};
    /// use std::time::Duration;
    ///
    /// let policy = Policy::new().retries(2).backoff(Backoff::Exponential).base_delay(Duration::from_secs(10));
    /// let down = Error::from(ErrorKind::ConnectionRefused);
    /// assert_eq!(policy.next_wait(2, &down), Some(Duration::from_secs(20)));
    /// assert_eq!(policy.next_wait(3, &down), None);
    /// assert_eq!(policy.next_wait(1, &Error::from(ErrorKind::PermissionDenied)), None);
    /// ```
    ///
    /// It goes by the error, `retries` and the backoff, and waits at least as long as a server or a refusal asked, up
    /// to a day. No hint ends a job, unless the policy sets `max_retry_after`.
    ///
    /// It gives `None` for an error that shows a write with no key which may have been made, as from a POST through
    /// `send_checked()`, unless its function says `idempotent = true`.
    /// Other errors do not show what the job wrote, so give each job a key that stays the same.
    pub fn next_wait(&self, attempts: u32, error: &(impl Transient + ?Sized)) -> Option<Duration> {
        let (mut options, environment) = (Resolved::default(), Environment::current());
        self.apply_to(&mut options);
        let settings = Settings {
            max_retry_after: options.settings.max_retry_after.or(Some(Nanos::MAX)),
            ..options.settings
        };
        // After so many doublings, every backoff has reached its cap.
        let retries = attempts.saturating_sub(1);
        let step =
            |progress: Progress, _| progress.after(settings.wait(progress, environment.random()));
        let progress =
            Progress { retries, ..(0..retries.min(u64::BITS)).fold(Progress::default(), step) };
        let verdict = error.verdict();
        let longest = options.settings.max_retry_after.map_or(LONGEST_HINT, |_| Duration::MAX);
        let retry_after = verdict.retry_after.map(|hint| hint.min(longest));
        // Retries below it are over in moments, and a queue's come much later.
        let verdict = Verdict { already_retried: false, retry_after, ..verdict };
        let facts = Facts {
            repeatable: !verdict.ends_a_write,
            ..Facts::of_a_job(verdict, progress, environment.skips_delays())
        };
        decide(&settings, &facts, || environment.random(), |_| Ok(()))
            .ok()
            .map(|wait| wait.length.duration())
    }
}
