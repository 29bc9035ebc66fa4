//! A healthy breaker takes no lock. Whatever takes the lock reads the time first, so the
//! readings tell which path a success took.

use std::cell::Cell;
use std::time::Duration;

use crate::base::name::Name;
use crate::base::time::Time;
use crate::classify::transient::Outcome;
use crate::classify::transient::Outcome::{Failure, Ignore, Success};
use crate::guard::breaker::BreakerConfig;
use crate::guard::breaker::circuit::Circuit;
use crate::guard::breaker::machine::Machine;
use crate::guard::breaker::rules::Mode;

fn circuit(config: BreakerConfig, mode: Mode) -> Circuit {
    Circuit::new(Name::new("test"), Machine::new(config.rules(), mode, Time(0)))
}

/// How often each of these attempts read the time.
fn readings<const N: usize>(circuit: &Circuit, outcomes: [Outcome; N]) -> [u32; N] {
    outcomes.map(|outcome| {
        let readings = Cell::new(0);
        circuit.settle(circuit.admit_if_closed().unwrap(), outcome, None, || {
            readings.set(readings.get() + 1);
            Time(0)
        });
        readings.get()
    })
}

fn is_written_by_a_success(circuit: &Circuit) -> bool {
    let before = format!("{circuit:?}");
    assert_eq!(readings(circuit, [Success]), [0]);
    format!("{circuit:?}") != before
}

#[test]
fn successes_fill_a_window_without_the_lock_and_then_write_nothing() {
    let circuit = circuit(BreakerConfig::new().window(3), Mode::Automatic);
    assert_eq!(readings(&circuit, [Success, Ignore]), [0, 0]);
    circuit.update(Time(0), |_| ((), None));
    assert_eq!([(); 4].map(|()| is_written_by_a_success(&circuit)), [true, true, false, false]);
}

#[test]
fn the_lock_is_taken_only_while_a_failure_is_in_the_window() {
    let circuit = circuit(BreakerConfig::new().window(3), Mode::Automatic);
    assert_eq!(
        readings(&circuit, [Success, Success, Failure, Success, Success, Success]),
        [0, 0, 1, 1, 1, 1]
    );
    assert!(!is_written_by_a_success(&circuit));
}

#[test]
fn a_time_window_takes_the_lock_once_for_each_slice() {
    let circuit =
        circuit(BreakerConfig::new().time_window(Duration::from_secs(1)), Mode::Automatic);
    assert_eq!(readings(&circuit, [Success; 4]), [2, 1, 1, 1]);
}

#[test]
fn a_breaker_that_is_held_closed_writes_nothing() {
    assert!(!is_written_by_a_success(&circuit(BreakerConfig::new(), Mode::ForcedClosed)));
}

#[test]
fn an_open_breaker_says_until_when() {
    let circuit = circuit(BreakerConfig::new().consecutive_failures(1), Mode::Automatic);
    assert_eq!(circuit.open_until(Time(0)), None);
    readings(&circuit, [Failure]);
    let due = Time(5_000_000_000);
    assert_eq!([Time(due.0 - 1), due].map(|now| circuit.open_until(now)), [Some(due), None]);
}

#[test]
fn attempts_are_timed_only_for_slow_calls() {
    let slow = BreakerConfig::new().slow_calls(Duration::from_secs(1), 0.5);
    let timed = [BreakerConfig::new().adaptive(false), slow]
        .map(|config| circuit(config, Mode::Automatic).counts_slow_calls());
    assert_eq!(timed, [false, true]);
}
