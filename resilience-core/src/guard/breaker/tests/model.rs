//! The real breaker, lock-free paths included, against the rules written the simplest way.

use std::time::Duration;

use proptest::prelude::*;

use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::classify::transient::Outcome;
use crate::guard::breaker::circuit::Circuit;
use crate::guard::breaker::config::BreakerConfig;
use crate::guard::breaker::machine::Machine;
use crate::guard::breaker::rules::{Extent, Mode, Rules};
use crate::guard::breaker::ticket::Ticket;
use crate::guard::entry::EntryConfig;
use crate::report::event::BreakerState::{Closed, HalfOpen, Open};
use crate::report::event::{BreakerState, TransitionCause as Cause};
use crate::test_support::seeded;

const SLOW: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
enum Step {
    Start,
    /// Ends the attempt at this position among those running. `Ignore` is also a drop.
    End(usize, Outcome, bool),
    Call(Outcome, bool),
    Jump(u64),
    Configure(Rules),
    Control(Mode),
    Inspect,
}

fn config() -> impl Strategy<Value = Rules> {
    let millis = Duration::from_millis;
    let window = prop_oneof![
        3 => (1..12u32).prop_map(|size| BreakerConfig::new().window(size)),
        1 => (20..400u64).prop_map(move |length| BreakerConfig::new().time_window(millis(length))),
    ];
    let triggers = (1..=10u32, 1..6u32, prop::option::of(1..5u32), prop::option::of(1..=10u32));
    (window, triggers, 1..200u64, 1..4u32)
        .prop_map(move |(config, (rate, min_calls, streak, slow), open_for, probes)| {
            let config = config.failure_rate(f64::from(rate) / 10.0).min_calls(min_calls);
            let config = BreakerConfig { consecutive_failures: streak, ..config };
            let config = config.open_for(millis(open_for)).probes(probes);
            slow.map_or(config.clone(), |share| config.slow_calls(SLOW, f64::from(share) / 10.0))
        })
        .prop_filter("valid", |config| config.check().is_ok())
        .prop_map(|config| config.rules())
}

fn step() -> impl Strategy<Value = Step> {
    let outcome = || prop_oneof![6 => Just(Outcome::Success), 2 => Just(Outcome::Failure), 1 => Just(Outcome::Ignore)];
    let slow = || prop::bool::weighted(0.1);
    let mode = prop_oneof![3 => Just(Mode::Automatic), 1 => Just(Mode::ForcedOpen), 1 => Just(Mode::ForcedClosed)];
    prop_oneof![
        8 => Just(Step::Start),
        8 => (0..8usize, outcome(), slow()).prop_map(|(at, outcome, slow)| Step::End(at, outcome, slow)),
        24 => (outcome(), slow()).prop_map(|(outcome, slow)| Step::Call(outcome, slow)),
        10 => prop_oneof![0..10u64, 0..300u64].prop_map(Step::Jump),
        1 => config().prop_map(Step::Configure),
        1 => mode.prop_map(Step::Control),
        3 => Just(Step::Inspect),
    ]
}

struct Model {
    config: Rules,
    mode: Mode,
    state: BreakerState,
    since: Time,
    /// When each outcome's slice began, whether it failed, and whether it was slow.
    window: Vec<(Time, bool, bool)>,
    streak: u32,
    /// The attempts whose outcomes still count, and since when those that are probes hold a slot.
    current: Vec<(usize, Option<Time>)>,
    probes_passed: u32,
    transitions: Vec<(BreakerState, Cause, Nanos)>,
}

impl Model {
    fn new(config: Rules) -> Self {
        Self {
            config,
            mode: Mode::Automatic,
            state: Closed,
            since: Time(0),
            window: Vec::new(),
            streak: 0,
            current: Vec::new(),
            probes_passed: 0,
            transitions: Vec::new(),
        }
    }

    fn enter(&mut self, state: BreakerState, cause: Cause, at: Time) {
        (self.window, self.current, self.streak, self.probes_passed) = Default::default();
        if state != self.state {
            self.transitions.push((state, cause, at - self.since));
            (self.state, self.since) = (state, at);
        }
    }

    fn tick(&mut self, now: Time) {
        match self.config.extent {
            Extent::Attempts(size) => {
                drop(self.window.drain(..self.window.len().saturating_sub(size as usize)))
            }
            Extent::Time(length) => self.window.retain(|(slice, ..)| now - *slice < length),
        }
        let due = self.since + self.config.open_for;
        if self.state == Open && self.mode == Mode::Automatic && due <= now {
            self.enter(HalfOpen, Cause::OpenTimeElapsed, due);
        }
    }

    fn start(&mut self, id: usize, now: Time) -> bool {
        for (_, slot) in &mut self.current {
            slot.take_if(|since| now - *since >= self.config.open_for);
        }
        let holding = self.current.iter().filter(|(_, slot)| slot.is_some()).count() as u32;
        let has_slot = holding == 0 || holding + self.probes_passed < self.config.probes;
        let admitted = self.state == Closed || self.state == HalfOpen && has_slot;
        self.current.extend(admitted.then_some((id, (self.state == HalfOpen).then_some(now))));
        admitted
    }

    fn end(&mut self, id: usize, outcome: Outcome, slow: bool, now: Time) {
        let counts = self.current.iter().any(|(other, _)| *other == id);
        self.current.retain(|(other, _)| *other != id);
        if !counts || outcome == Outcome::Ignore || self.mode != Mode::Automatic {
            return;
        }
        let (failed, slow) =
            (outcome == Outcome::Failure, slow && self.config.slow_calls.is_some());
        if self.state == HalfOpen {
            self.probes_passed += 1;
            if failed || slow {
                self.enter(Open, Cause::ProbeFailed, now);
            } else if self.probes_passed >= self.config.probes {
                self.enter(Closed, Cause::ProbesSucceeded, now);
            }
            return;
        }
        let slice = match (self.config.extent, self.window.last()) {
            (Extent::Time(length), Some(&(slice, ..))) if now - slice < length.divided_by(20) => {
                slice
            }
            _ => now,
        };
        self.window.push((slice, failed, slow));
        self.streak = if failed { self.streak + 1 } else { 0 };
        self.tick(now);

        let [calls, failures, slow_calls] = self.tally();
        let reached = |count: u64, share: f64| {
            calls >= self.config.min_calls.into()
                && count * 10 >= calls * (share * 10.0).round() as u64
        };
        if reached(failures, self.config.failure_rate) {
            self.enter(Open, Cause::FailureRate, now);
        } else if self.config.consecutive_failures.is_some_and(|limit| self.streak >= limit) {
            self.enter(Open, Cause::ConsecutiveFailures, now);
        } else if self.config.slow_calls.is_some_and(|(_, share)| reached(slow_calls, share)) {
            self.enter(Open, Cause::SlowCalls, now);
        }
    }

    fn tally(&self) -> [u64; 3] {
        let add = |[calls, failures, slow_calls]: [u64; 3],
                   &(_, failed, slow): &(Time, bool, bool)| {
            [calls + 1, failures + u64::from(failed), slow_calls + u64::from(slow)]
        };
        self.window.iter().fold([0; 3], add)
    }

    fn configure(&mut self, config: Rules) {
        if std::mem::discriminant(&config.extent) != std::mem::discriminant(&self.config.extent) {
            self.window.clear();
        }
        self.config = config;
    }
}

/// Applies each step to both.
struct Pair {
    real: Circuit,
    model: Model,
    now: Time,
    running: Vec<(usize, Ticket)>,
    transitions: Vec<(BreakerState, Cause, Nanos)>,
}

impl Pair {
    fn note(&mut self, transitions: crate::guard::breaker::circuit::Transitions) {
        self.transitions
            .extend(transitions.into_iter().flatten().map(|one| (one.to, one.cause, one.after)));
    }

    fn start(&mut self, id: usize) -> bool {
        let closed = self.real.admit_if_closed().map(|ticket| (Ok(ticket), [None; 2]));
        let (ticket, transitions) = closed.unwrap_or_else(|| self.real.admit(self.now));
        let ticket = ticket.ok();
        self.note(transitions);
        assert_eq!(ticket.is_some(), self.model.start(id, self.now), "admission");
        self.running.extend(ticket.map(|ticket| (id, ticket)));
        ticket.is_some()
    }

    fn end(&mut self, position: usize, outcome: Outcome, slow: bool) {
        let (id, ticket) = self.running.remove(position);
        let took = Nanos::of(SLOW) + Nanos::new(slow.into());
        self.note(self.real.settle(ticket, outcome, Some(took), || self.now));
        self.model.end(id, outcome, slow, self.now);
    }

    fn step(&mut self, id: usize, step: Step) {
        let now = self.now;
        self.model.tick(now);
        match step {
            Step::Start => drop(self.start(id)),
            Step::End(at, outcome, slow) if at < self.running.len() => self.end(at, outcome, slow),
            Step::End(..) => {}
            Step::Call(outcome, slow) => {
                if self.start(id) {
                    self.end(self.running.len() - 1, outcome, slow);
                }
            }
            Step::Jump(millis) => self.now = now + Nanos::from_millis(millis),
            Step::Configure(config) => {
                self.note(
                    self.real.update(now, |machine| (machine.configure(config, now), None)).1,
                );
                self.model.configure(config);
                self.model.tick(now);
                self.step(id, Step::Inspect);
            }
            Step::Control(mode) => {
                self.note(self.real.update(now, |machine| ((), machine.set_mode(mode, now))).1);
                self.model.mode = mode;
                self.model.enter(
                    if mode == Mode::ForcedOpen { Open } else { Closed },
                    Cause::Manual,
                    now,
                );
            }
            Step::Inspect => {
                let ((state, total), transitions) = self
                    .real
                    .update(now, |machine| ((machine.state, machine.window.total()), None));
                self.note(transitions);
                assert_eq!(
                    (state, [total.calls, total.failed, total.slow]),
                    (self.model.state, self.model.tally())
                );
                assert_eq!(self.transitions, self.model.transitions);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_breaker_agrees_with_the_model(config in config(), steps in prop::collection::vec(step(), 0..300)) {
        let mut pair = Pair {
            real: Circuit::new(Name::new("test"), Machine::new(config, Mode::Automatic, Time(0))),
            model: Model::new(config),
            now: Time(0),
            running: Vec::new(),
            transitions: Vec::new(),
        };
        for (id, step) in steps.into_iter().chain([Step::Inspect]).enumerate() {
            pair.step(id, step);
        }
    }
}
