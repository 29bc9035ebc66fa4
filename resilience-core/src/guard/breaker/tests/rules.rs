//! How an adaptive breaker tells overload from flakiness and from an outage.

use crate::base::time::{Nanos, Time};
use crate::guard::breaker::adaptive::Adaptive;
use crate::guard::ending::Timing;
use crate::report::event::BreakerState;
use crate::report::event::BreakerState::{Closed, Limited, Open};

/// Whether an attempt failed, and its milliseconds. The time limit is a second.
type Attempt = (bool, u64);

const QUICK: Attempt = (false, 10);
const SLOW: Attempt = (false, 900);
const ERROR: Attempt = (true, 10);
const TIMEOUT: Attempt = (true, 1_000);

struct Subject {
    rules: Adaptive,
    state: BreakerState,
    now: Time,
}

impl Subject {
    /// It knows that a success takes 10ms.
    fn new() -> Self {
        let mut subject = Self { rules: Adaptive::default(), state: Closed, now: Time(0) };
        subject.sees(&[QUICK; 26]);
        subject
    }

    /// One after another.
    fn sees(&mut self, attempts: &[Attempt]) -> &mut Self {
        self.sees_every(None, attempts)
    }

    fn sees_every(&mut self, gap: Option<u64>, attempts: &[Attempt]) -> &mut Self {
        for &(failed, took) in attempts {
            self.now = self.now + Nanos::from_millis(gap.unwrap_or(took));
            let timing =
                Timing { took: Nanos::from_millis(took), limit: Nanos::from_millis(1_000) };
            if let Some(step) = self.rules.settle(self.state, failed, Some(timing), self.now) {
                self.rules.enter(step, self.now);
                self.state = step.0;
            }
        }
        self
    }

    fn overloaded() -> Self {
        let mut subject = Self::new();
        assert_eq!(subject.sees(&[SLOW; 6]).sees(&[TIMEOUT; 10]).state, Limited);
        subject
    }
}

#[test]
fn timeouts_are_overload_only_after_slow_successes() {
    let after = |before: &[Attempt]| Subject::new().sees(before).sees(&[TIMEOUT; 12]).state;
    assert_eq!([after(&[]), after(&[SLOW; 6]), after(&[SLOW, QUICK])], [Closed, Limited, Closed]);
}

#[test]
fn slow_work_that_others_overtook_is_no_queue() {
    assert_eq!(Subject::new().sees_every(Some(5), &[SLOW]).sees(&[TIMEOUT; 12]).state, Closed);
}

#[test]
fn successes_offset_timeouts_and_quick_errors_do_not() {
    let between = |other| Subject::new().sees(&[SLOW; 6]).sees(&[TIMEOUT, other].repeat(9)).state;
    assert_eq!([between(SLOW), between(ERROR)], [Closed, Limited]);
}

#[test]
fn down_takes_time_as_well_as_a_run() {
    let after = |count, gap| Subject::new().sees_every(Some(gap), &vec![(true, 1); count]).state;
    assert_eq!([after(900, 1), after(1_100, 1), after(10, 500)], [Closed, Open, Closed]);
}

#[test]
fn a_success_after_an_outage_closes_it_unless_it_was_overloaded() {
    for (mut subject, expected) in [(Subject::new(), Closed), (Subject::overloaded(), Limited)] {
        assert_eq!(subject.sees(&[TIMEOUT; 30]).state, Open);
        assert_eq!(subject.sees(&[QUICK]).state, expected);
    }
}

#[test]
fn a_success_that_began_before_the_outage_does_not_end_it() {
    let after =
        |took| Subject::new().sees(&[ERROR; 110]).sees_every(Some(0), &[(false, took)]).state;
    assert_eq!([after(1_000), after(2_000)], [Closed, Open]);
}

#[test]
fn a_lone_process_with_few_calls_learns_that_the_work_has_slowed() {
    let mut subject = Subject::overloaded();
    assert_eq!(subject.sees(&[SLOW; 20]).state, Closed);
}
