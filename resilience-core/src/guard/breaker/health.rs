//! Tells a dependency that is down from one that is flaky, by how long its runs of failures are.

use crate::base::time::{Nanos, Time};
use crate::report::environment::Environment;

/// A run is too long at this many failures, plus so many for each that there usually is between
/// two successes. By chance, that comes less than once in a million.
const DOWN_AT: (f64, f64) = (20.0, 14.0);
/// The same, for the timeouts that raise a doubt.
const DOUBT_AT: (f64, f64) = (3.0, 8.0);
/// About how many runs the usual one is the mean of.
const RUNS_REMEMBERED: f64 = 8.0;
/// A run must also last this long, or as long as the timeout. The budget covers what is shorter.
const DOWN_AFTER: Nanos = Nanos::from_millis(1_000);

#[derive(Debug, Default)]
pub(super) struct Health {
    run: u32,
    /// How many of those were timeouts.
    timeouts: u32,
    /// When the attempt of the run's first failure began.
    pub(super) began: Time,
    /// From then to the start of its latest timeout, or to the end of any other failure. A burst
    /// that times out together shows only one instant.
    span: Nanos,
    pub(super) last_timed_out: bool,
    last_success: Option<Time>,
    usual_run: f64,
}

impl Health {
    /// One that counts nothing which began before now.
    pub(super) fn since(now: Time) -> Self {
        Self { last_success: Some(now), began: now, ..Self::default() }
    }

    fn threshold(&self, (least, per_usual): (f64, f64)) -> f64 {
        least + per_usual * self.usual_run
    }

    /// Timeouts end long after the successes that began beside them, so after a burst they come
    /// in a clump. They make a run only if nothing succeeded meanwhile.
    pub(super) fn fail(&mut self, began: Time, timed_out: bool, now: Time) {
        if self.last_success > Some(began) {
            return;
        }
        if self.run == 0 {
            self.began = began;
        }
        (self.span, self.last_timed_out) =
            (if timed_out { began } else { now } - self.began, timed_out);
        self.run = self.run.saturating_add(1);
        self.timeouts = self.timeouts.saturating_add(timed_out.into());
    }

    /// Overload teaches nothing about chance. A long run counts as just too long, since only the
    /// successes that follow can tell a very flaky dependency from an outage.
    pub(super) fn succeed(&mut self, by_chance: bool, now: Time) {
        let length = if by_chance { f64::from(self.run).min(self.threshold(DOWN_AT)) } else { 0.0 };
        self.usual_run += (length - self.usual_run) / RUNS_REMEMBERED;
        (self.run, self.timeouts, self.last_success) = (0, 0, Some(now));
    }

    /// With a test's `no_delays()` the run is enough, so that a loop can open a breaker.
    pub(super) fn is_down(&self, time_limit: Nanos) -> bool {
        f64::from(self.run) >= self.threshold(DOWN_AT)
            && (self.has_lasted(time_limit) || Environment::current().skips_delays())
    }

    pub(super) fn has_lasted(&self, time_limit: Nanos) -> bool {
        self.span >= DOWN_AFTER.min(time_limit)
    }

    /// Whether one more would be nothing unusual, for a dependency as flaky as this.
    pub(super) fn expects_a_timeout(&self) -> bool {
        f64::from(self.timeouts) < self.threshold((0.0, DOUBT_AT.1 / 2.0)).round()
    }

    /// A process with few calls needs long to see an outage. Meanwhile the retries of many such
    /// processes could keep a server's queue full for good.
    pub(super) fn is_in_doubt(&self) -> bool {
        f64::from(self.timeouts) >= self.threshold(DOUBT_AT)
    }
}
