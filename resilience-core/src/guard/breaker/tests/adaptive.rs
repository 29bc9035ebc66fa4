//! What holds for an adaptive breaker whatever happens to it.

use proptest::prelude::*;

use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::classify::transient::Outcome;
use crate::classify::transient::Outcome::{Failure, Ignore, Success};
use crate::guard::breaker::BreakerConfig;
use crate::guard::breaker::circuit::Circuit;
use crate::guard::breaker::machine::Machine;
use crate::guard::breaker::rules::Mode;
use crate::guard::breaker::ticket::{Ticket, TicketKind};
use crate::guard::ending::Timing;
use crate::report::event::BreakerState;
use crate::report::event::BreakerState::{Closed, HalfOpen, Limited, Open};
use crate::test_support::seeded;

#[derive(Clone, Debug)]
enum Step {
    Start(usize),
    /// Ends this many of the oldest attempts.
    End(usize, Outcome),
    Wait(u64),
    Control(Mode),
}

fn step() -> impl Strategy<Value = Step> {
    let outcome = prop_oneof![3 => Just(Success), 4 => Just(Failure), 1 => Just(Ignore)];
    let mode = prop_oneof![4 => Just(Mode::Automatic), 1 => Just(Mode::ForcedOpen), 1 => Just(Mode::ForcedClosed)];
    prop_oneof![
        30 => (1..40usize).prop_map(Step::Start),
        30 => (1..40usize, outcome).prop_map(|(count, outcome)| Step::End(count, outcome)),
        30 => prop_oneof![0..20u64, 0..600u64].prop_map(Step::Wait),
        1 => mode.prop_map(Step::Control),
    ]
}

struct Subject {
    circuit: Circuit,
    limit: Nanos,
    now: Time,
    running: Vec<(Ticket, Time)>,
    last_admitted: Option<Time>,
    /// The most probes that the last gap can have saved.
    saved: u64,
    mode: Mode,
}

impl Subject {
    fn new(limit: Nanos) -> Self {
        let (config, mode, now) = (BreakerConfig::new().adaptive(true), Mode::Automatic, Time(0));
        let circuit = Circuit::new(Name::new("test"), Machine::new(config.rules(), mode, now));
        Self { circuit, limit, now, running: Vec::new(), last_admitted: None, saved: 0, mode }
    }

    fn state(&self) -> (BreakerState, Option<f64>) {
        self.circuit.update(self.now, |machine| ((machine.state, machine.limit()), None)).0
    }

    /// Checks the decision against the rules of the state that it was made in.
    fn start(&mut self) -> bool {
        let (state, limit) = self.state();
        let closed = self.circuit.admit_if_closed().map(|one| self.circuit.sample(one, self.now));
        let ticket = closed.or_else(|| self.circuit.admit(self.now).0.ok());
        let gap = self.last_admitted.map_or(Nanos::MAX, |last| self.now - last);
        let permits =
            self.running.iter().filter(|(one, _)| one.kind == TicketKind::Permit).count() as f64;
        let is_due =
            gap >= Nanos::from_millis(100) || self.running.iter().all(|(one, _)| one.probe == 0);
        let (must, may) = match (state, limit) {
            _ if self.mode == Mode::ForcedOpen => (false, false),
            (Closed, _) => (true, true),
            (Open, _) => (false, is_due || self.saved > 0),
            (Limited, Some(limit)) => (permits + 1.0 <= limit, permits < limit),
            (Limited | HalfOpen, _) => panic!("{state} with a limit of {limit:?}"),
        };
        assert!(if ticket.is_some() { may } else { !must }, "{state} {limit:?} {permits} {gap:?}");
        if ticket.is_some() && state == Open {
            let earned = (gap.duration().as_millis() / 100).min(4) as u64;
            self.saved = if is_due { earned } else { self.saved - 1 };
        }
        self.running.extend(ticket.map(|ticket| (ticket, self.now)));
        self.last_admitted = ticket.map(|_| self.now).or(self.last_admitted);
        ticket.is_some()
    }

    fn end(&mut self, count: usize, outcome: Outcome) {
        for (ticket, began) in self.running.drain(..count.min(self.running.len())) {
            let timing = Timing { took: self.now - began, limit: self.limit };
            self.circuit.settle_adaptive(ticket, outcome, || Some(timing), || self.now);
        }
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Start(count) => (0..count).for_each(|_| _ = self.start()),
            Step::End(count, outcome) => self.end(count, outcome),
            Step::Wait(millis) => self.now = self.now + Nanos::from_millis(millis),
            Step::Control(mode) => {
                self.circuit.update(self.now, |machine| ((), machine.set_mode(mode, self.now)));
                self.mode = mode;
            }
        }
    }

    /// A hundred calls a second, each answered in 10ms. Gives how many were refused.
    fn serve(&mut self, calls: usize) -> usize {
        let mut refused = 0;
        for _ in 0..calls {
            refused += usize::from(!self.start());
            self.step(Step::Wait(10));
            self.end(1, Success);
        }
        refused
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn it_keeps_to_its_limit_and_always_recovers(has_limit: bool, steps in prop::collection::vec(step(), 0..200)) {
        let mut subject = Subject::new(if has_limit { Nanos::from_millis(500) } else { Nanos::MAX });
        subject.serve(5);
        steps.into_iter().for_each(|step| subject.step(step));
        subject.end(usize::MAX, Ignore);
        if subject.mode != Mode::Automatic {
            subject.step(Step::Control(Mode::Automatic));
        }
        subject.serve(1_500);
        prop_assert_eq!((subject.serve(100), subject.state()), (0, (Closed, None)));
    }

    #[test]
    fn short_runs_of_failures_among_quick_successes_refuse_nothing(runs in prop::collection::vec((0..20usize, any::<bool>()), 0..60)) {
        let mut subject = Subject::new(Nanos::from_millis(500));
        for (failures, hang) in runs {
            subject.step(Step::Start(failures));
            subject.step(Step::Wait(if hang { 500 } else { 1 }));
            subject.end(failures, Failure);
            prop_assert_eq!((subject.serve(1), subject.state().0), (0, Closed));
        }
    }
}

#[test]
fn a_healthy_success_takes_the_lock_only_when_it_is_sampled() {
    let subject = Subject::new(Nanos::MAX);
    let locks = (0..1_000).filter(|tenths| {
        let (circuit, now, mut timed) = (&subject.circuit, Time(tenths * 100_000), false);
        let ticket = circuit.sample(circuit.admit_if_closed().unwrap(), now);
        let timing = || {
            timed = true;
            Some(Timing::NONE)
        };
        circuit.settle_adaptive(ticket, Success, timing, || now);
        timed
    });
    assert_eq!(locks.count(), 10);
}
