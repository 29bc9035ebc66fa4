//! Compiles the real circuit and bucket a second time, on loom's primitives, and runs each
//! scenario under every schedule with up to two preemptions. `LOOM_MAX_PREEMPTIONS` raises
//! that; with no bound at all, the three-thread scenarios take minutes.

#![allow(clippy::duplicate_mod, dead_code)]

#[path = "../bucket.rs"]
mod bucket;
#[path = "../circuit.rs"]
mod circuit;

mod sync {
    pub(super) use loom::sync::Mutex;
    pub(super) use loom::sync::atomic::{AtomicI64, AtomicU64};

    pub(super) fn lock<T>(mutex: &Mutex<T>) -> loom::sync::MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }
}

use std::sync::Arc;
use std::time::Duration;

use self::bucket::Bucket;
use self::circuit::Circuit;
use crate::mechanism::machine::{Machine, Mode, Ticket};
use crate::mechanism::window::Tally;
use crate::value::event::BreakerState::{self, Closed, HalfOpen, Open};
use crate::value::limits::{BreakerConfig, BudgetConfig};
use crate::value::time::Time;
use crate::value::transient::Outcome::{self, Failure, Ignore, Success};

const START: Time = Time(0);
/// When a breaker that opened at the start is due for probes.
const LATER: Time = Time(5_000_000_000);

fn check(scenario: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(2);
    model.check(scenario);
}

/// Runs `job` on `threads` threads at once, each with its number.
fn race<S: Send + Sync + 'static, R: 'static>(
    shared: &Arc<S>,
    threads: usize,
    job: impl Fn(&S, usize) -> R + Copy + Send + 'static,
) -> Vec<R> {
    let spawn = |number| {
        let shared = Arc::clone(shared);
        loom::thread::spawn(move || job(&shared, number))
    };
    let others: Vec<_> = (1..threads).map(spawn).collect();
    let first = job(shared, 0);
    std::iter::once(first).chain(others.into_iter().map(|thread| thread.join().unwrap())).collect()
}

fn circuit(config: BreakerConfig) -> Arc<Circuit> {
    Arc::new(Circuit::new(Machine::new(config, Mode::Automatic, START)))
}

fn entered(transitions: circuit::Transitions) -> Vec<BreakerState> {
    transitions.into_iter().flatten().map(|transition| transition.to).collect()
}

fn admit(circuit: &Circuit, now: Time) -> (Option<Ticket>, Vec<BreakerState>) {
    let (ticket, transitions) = circuit
        .admit_if_closed()
        .map_or_else(|| circuit.admit(now), |ticket| (Some(ticket), [None; 2]));
    (ticket, entered(transitions))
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
    for config in [BreakerConfig::new(), BreakerConfig::new().time_window(Duration::from_secs(60))]
    {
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
        let circuit = circuit(BreakerConfig::new());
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

fn emptied(config: &BudgetConfig) -> Arc<Bucket> {
    let bucket = Arc::new(Bucket::new(config));
    while bucket.take(START) {}
    bucket
}

#[test]
fn no_token_is_made_or_lost() {
    check(|| {
        let bucket = emptied(&BudgetConfig::new().ratio(0.75).per_second(0.0).burst(2));
        let taken = race(&bucket, 2, |bucket, _| {
            bucket.earn();
            bucket.take(START)
        });
        assert_eq!(taken.into_iter().filter(|taken| *taken).count(), 1);
        assert_eq!(bucket.balance(START).0, 0.5);
    });
}

#[test]
fn time_is_paid_once_whatever_the_order_of_readings() {
    check(|| {
        let bucket = emptied(&BudgetConfig::new().ratio(0.5).per_second(0.5).burst(3));
        let taken = race(&bucket, 3, |bucket, thread| match thread {
            0 => {
                bucket.earn();
                false
            }
            1 => bucket.take(Time(2_000_000_000)),
            _ => bucket.take(Time(4_000_000_000)),
        });
        assert_eq!(taken, [false, true, true]);
        assert_eq!(bucket.balance(Time(4_000_000_000)).0, 0.5);
    });
}

#[test]
fn a_lowered_burst_holds_against_a_racing_success() {
    check(|| {
        let config = || BudgetConfig::new().ratio(3.0).per_second(0.0);
        let bucket = emptied(&config().burst(3));
        race(&bucket, 2, move |bucket, thread| match thread {
            0 => bucket.configure(&config().burst(1), START),
            _ => bucket.earn(),
        });
        assert_eq!([bucket.take(START), bucket.take(START)], [true, false]);
    });
}
