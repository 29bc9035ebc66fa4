//! The real circuit, compiled a second time on loom's primitives.

#![allow(clippy::duplicate_mod, dead_code)]

#[path = "../circuit.rs"]
mod circuit;

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::classify::transient::Outcome;
use crate::classify::transient::Outcome::{Failure, Ignore, Success};
use crate::guard::breaker::BreakerConfig;
use crate::guard::breaker::circuit::Circuit;
use crate::guard::breaker::machine::Machine;
use crate::guard::breaker::rules::Mode;
use crate::guard::breaker::ticket::Ticket;
use crate::guard::breaker::window::Tally;
use crate::guard::line::Turn;
use crate::report::event::BreakerState;
use crate::report::event::BreakerState::{Closed, HalfOpen, Open};
use crate::test_support::{check, loom_sync as sync, race};

const START: Time = Time(0);
/// When a run of failures that began at the start has lasted long enough.
const SOON: Time = Time(1_000_000_000);
/// When a breaker that opened at the start is due for probes.
const LATER: Time = Time(5_000_000_000);

fn circuit(config: BreakerConfig) -> Arc<Circuit> {
    Arc::new(Circuit::new(Name::new("test"), Machine::new(config.rules(), Mode::Automatic, START)))
}

fn entered(transitions: circuit::Transitions) -> Vec<BreakerState> {
    transitions.into_iter().flatten().map(|transition| transition.to).collect()
}

fn admit(circuit: &Circuit, now: Time) -> (Option<Ticket>, Vec<BreakerState>) {
    let (ticket, transitions) = circuit
        .admit_if_closed()
        .map_or_else(|| circuit.admit(now), |ticket| (Ok(ticket), [None; 2]));
    (ticket.ok(), entered(transitions))
}

fn settle(circuit: &Circuit, ticket: Ticket, outcome: Outcome, now: Time) -> Vec<BreakerState> {
    entered(circuit.settle(ticket, outcome, None, || now))
}

fn window(circuit: &Circuit) -> Tally {
    circuit.update(START, |machine| (machine.window.total(), None)).0
}

fn opened(probes: u32) -> Arc<Circuit> {
    let circuit = circuit(BreakerConfig::new().consecutive_failures(1).probes(probes));
    assert_eq!(settle(&circuit, circuit.admit_if_closed().unwrap(), Failure, START), [Open]);
    circuit
}

#[test]
fn never_more_probes_than_allowed() {
    check(|| {
        let results = race(&opened(2), 3, |circuit, _| admit(circuit, LATER));
        assert_eq!(results.iter().filter(|(ticket, _)| ticket.is_some()).count(), 2);
        assert_eq!(
            results.into_iter().flat_map(|(_, states)| states).collect::<Vec<_>>(),
            [HalfOpen]
        );
    });
}

#[test]
fn a_freed_slot_goes_to_exactly_one_probe() {
    check(|| {
        let circuit = opened(1);
        let dropped = admit(&circuit, LATER).0.unwrap();
        let admitted = race(&circuit, 2, move |circuit, thread| {
            if thread == 0 {
                settle(circuit, dropped, Ignore, LATER);
            }
            admit(circuit, LATER).0
        });
        assert_eq!(admitted.into_iter().flatten().count(), 1);
    });
}

#[test]
fn racing_outcomes_make_one_transition() {
    check(|| {
        let circuit = circuit(BreakerConfig::new().consecutive_failures(1));
        let ticket = circuit.admit_if_closed().unwrap();
        assert_eq!(
            race(&circuit, 2, move |circuit, _| settle(circuit, ticket, Failure, START)).concat(),
            [Open]
        );
    });
    for (outcomes, state) in
        [([Success, Success], Closed), ([Success, Failure], Open), ([Failure, Failure], Open)]
    {
        check(move || {
            let circuit = opened(2);
            let probes = [(); 2].map(|()| admit(&circuit, LATER).0.unwrap());
            let states =
                race(&circuit, 2, move |circuit, n| settle(circuit, probes[n], outcomes[n], LATER));
            assert_eq!(states.concat(), [state]);
        });
    }
}

#[test]
fn successes_without_the_lock_are_counted_once() {
    for config in [
        BreakerConfig::new().adaptive(false),
        BreakerConfig::new().time_window(Duration::from_secs(60)),
    ] {
        check(move || {
            let circuit = circuit(config.clone());
            let ticket = circuit.admit_if_closed().unwrap();
            settle(&circuit, ticket, Success, START);
            race(&circuit, 3, move |circuit, n| {
                settle(circuit, ticket, [Failure, Success, Success][n], START)
            });
            assert_eq!(window(&circuit), Tally { calls: 4, failed: 1, slow: 0 });
        });
    }
}

#[test]
fn a_success_never_lands_in_the_next_generation() {
    check(|| {
        let circuit = circuit(BreakerConfig::new().adaptive(false));
        let ticket = circuit.admit_if_closed().unwrap();
        race(&circuit, 2, move |circuit, thread| match thread {
            0 => entered(
                circuit.update(START, |machine| ((), machine.set_mode(Mode::Automatic, START))).1,
            ),
            _ => settle(circuit, ticket, Success, START),
        });
        assert_eq!(window(&circuit).calls, 0);
    });
}

fn settle_adaptive(
    circuit: &Circuit,
    ticket: Ticket,
    outcome: Outcome,
    now: Time,
) -> Vec<BreakerState> {
    entered(circuit.settle_adaptive(ticket, outcome, || None, || now))
}

/// One more failure makes the run too long.
fn nearly_down() -> (Arc<Circuit>, Ticket) {
    let circuit = circuit(BreakerConfig::new().adaptive(true));
    let ticket = circuit.admit_if_closed().unwrap();
    circuit.update(START, |machine| {
        let failed = Some(crate::guard::breaker::window::Sample::Failed);
        ((), (0..19).find_map(|_| machine.settle(ticket, failed, None, START)))
    });
    (circuit, ticket)
}

/// When the first probe is due, with none saved up.
const DUE: Time = Time(SOON.0 + 100_000_000);

#[test]
fn an_adaptive_breaker_opens_once_and_admits_one_probe() {
    check(|| {
        let (circuit, ticket) = nearly_down();
        let states =
            race(&circuit, 2, move |circuit, _| settle_adaptive(circuit, ticket, Failure, SOON));
        assert_eq!(states.concat(), [Open]);
        let probes = race(&circuit, 2, |circuit, _| admit(circuit, DUE).0);
        assert_eq!(probes.into_iter().flatten().count(), 1);
    });
}

#[test]
fn one_that_joins_the_line_as_a_probe_ends_shares_its_fate() {
    for outcome in [Success, Failure, Ignore] {
        check(move || {
            let (circuit, ticket) = nearly_down();
            settle_adaptive(&circuit, ticket, Failure, SOON);
            let probe = admit(&circuit, DUE).0.unwrap();
            let places = race(&circuit, 2, move |circuit, thread| {
                if thread == 0 {
                    settle_adaptive(circuit, probe, outcome, DUE);
                    return None;
                }
                circuit
                    .update(DUE, |machine| {
                        (
                            machine.hold(
                                crate::context::Priority::Normal,
                                Nanos::from_millis(500),
                                Time::NEVER,
                                DUE,
                            ),
                            None,
                        )
                    })
                    .0
            });
            let poll = |place| {
                circuit
                    .update(DUE, |machine| {
                        (machine.line.poll(place, Waker::noop().clone(), DUE), None)
                    })
                    .0
            };
            let turn = places[1].map_or(Turn::Refused, poll);
            // After a probe that said nothing, it is the next probe, or has found none to wait for.
            assert!(!matches!(turn, Turn::Wait(_)), "{outcome:?}");
            assert!(
                outcome == Ignore || matches!(turn, Turn::Served(_)) == (outcome == Success),
                "{outcome:?}"
            );
        });
    }
}

#[test]
fn racing_attempts_share_one_sample() {
    check(|| {
        let circuit = circuit(BreakerConfig::new().adaptive(true));
        let ticket = circuit.admit_if_closed().unwrap();
        let sampled = race(&circuit, 2, move |circuit, _| circuit.sample(ticket, START) != ticket);
        assert_eq!(sampled.into_iter().filter(|sampled| *sampled).count(), 1);
    });
}
