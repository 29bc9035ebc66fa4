//! A named breaker: its circuit, its budget, its history, and one more of each `per` key.

use std::sync::Arc;
use std::time::Duration;

use super::budget::Budget;
use super::circuit::{Circuit, Transitions};
use super::keyed::Keyed;
use super::machine::{Machine, Mode, Transition};
use super::sync::{Mutex, lock};
use super::window::Tally;
use crate::value::event::{BreakerState, Event, TransitionCause};
use crate::value::limits::BreakerConfig;
use crate::value::name::{Name, Ref};
use crate::value::time::{Span, Time};

/// What a breaker and the breakers of its keys have been through.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct History {
    pub(crate) times_opened: u64,
    /// Not counting a spell that is still going on.
    pub(crate) time_open: Duration,
    pub(crate) last_opened_by: Option<TransitionCause>,
    pub(crate) rounds_closed: u64,
    pub(crate) rounds_reopened: u64,
}

impl History {
    fn add_time_open(&mut self, time: Span) {
        self.time_open = self.time_open.saturating_add(time.duration());
    }

    fn record(&mut self, transition: &Transition) {
        if transition.to == BreakerState::Open {
            self.times_opened += 1;
            self.last_opened_by = Some(transition.cause);
        }
        if transition.from == BreakerState::Open {
            self.add_time_open(transition.after);
        }
        self.rounds_closed += u64::from(transition.cause == TransitionCause::ProbesSucceeded);
        self.rounds_reopened += u64::from(transition.cause == TransitionCause::ProbeFailed);
    }
}

/// A breaker and the breakers of its keys, at one moment.
#[derive(Debug)]
pub(crate) struct Status {
    pub(crate) state: BreakerState,
    pub(crate) forced: bool,
    pub(crate) window: Tally,
    pub(crate) history: History,
    pub(crate) keys: u64,
    pub(crate) open_keys: u64,
}

/// The breakers of the keys, and how the next one starts.
#[derive(Debug)]
struct Keys {
    breakers: Keyed<Ref<Breaker>>,
    config: BreakerConfig,
    mode: Mode,
}

#[derive(Debug)]
pub(crate) struct Breaker {
    pub(crate) name: Name,
    pub(crate) key: Option<Name>,
    pub(crate) circuit: Circuit,
    pub(crate) budget: Ref<Budget>,
    history: Arc<Mutex<History>>,
    /// `None` in the breaker of a key.
    keys: Option<Box<Mutex<Keys>>>,
}

impl Breaker {
    pub(crate) fn new(name: Name, config: BreakerConfig, budget: Ref<Budget>, now: Time) -> Self {
        let mode = Mode::Automatic;
        Self {
            name,
            key: None,
            circuit: Circuit::new(Machine::new(config.clone(), mode, now)),
            budget,
            history: Arc::default(),
            keys: Some(Box::new(Mutex::new(Keys { breakers: Keyed::default(), config, mode }))),
        }
    }

    /// The breaker of one key, and how many keys are kept.
    pub(crate) fn for_key(&self, key: &str) -> Option<(Ref<Self>, u32)> {
        let Keys { breakers, config, mode } = &mut *lock(self.keys.as_ref()?);
        let breaker = breakers.get(key, config.max_keys, |key| {
            Ref::counted(Self {
                name: self.name.clone(),
                key: Some(key),
                circuit: Circuit::new(Machine::new(config.clone(), *mode, Time::now())),
                budget: self.budget.clone(),
                history: Arc::clone(&self.history),
                keys: None,
            })
        });
        Some((breaker.clone(), config.max_keys))
    }

    /// Enters transitions in the history, and gives the events to report.
    pub(crate) fn record(&self, transitions: Transitions) -> impl Iterator<Item = Event> {
        transitions.into_iter().flatten().map(|transition| {
            lock(&self.history).record(&transition);
            Event::BreakerTransition {
                breaker: self.name.clone(),
                key: self.key.clone(),
                from: transition.from,
                to: transition.to,
                cause: transition.cause,
                after: transition.after.duration(),
            }
        })
    }

    pub(crate) fn set_mode(&self, mode: Mode, now: Time) -> Vec<Event> {
        self.update_all(now, |keys| keys.mode = mode, |machine| machine.set_mode(mode, now))
    }

    pub(crate) fn configure(&self, config: &BreakerConfig, now: Time) -> Vec<Event> {
        let prepare = |keys: &mut Keys| {
            keys.config = config.clone();
            keys.breakers.shrink_to(config.max_keys);
        };
        self.update_all(now, prepare, |machine| {
            machine.configure(config.clone(), now);
            None
        })
    }

    /// `None` for the breaker of a key.
    pub(crate) fn config(&self) -> Option<BreakerConfig> {
        Some(lock(self.keys.as_ref()?).config.clone())
    }

    pub(crate) fn status(&self, now: Time) -> (Status, Vec<Event>) {
        let (mut own, mut window, mut open_for) = (None, Tally::default(), Span::ZERO);
        let (mut keys, mut open_keys) = (0, 0);
        let read = |machine: &mut Machine| {
            let open = machine.state == BreakerState::Open;
            window.add(machine.rates());
            if open {
                open_for = open_for + (now - machine.since);
            }
            if own.is_none() {
                own = Some((machine.state, machine.mode != Mode::Automatic));
            } else {
                keys += 1;
                open_keys += u64::from(open);
            }
            None
        };
        let events = self.update_all(now, |_| {}, read);
        let (state, forced) = own.unwrap_or((BreakerState::Closed, false));
        let mut history = *lock(&self.history);
        history.add_time_open(open_for);
        (Status { state, forced, window, history, keys, open_keys }, events)
    }

    /// Runs `operation` on this breaker and then on each key's. The keys stay locked
    /// meanwhile, so a new one cannot miss the change.
    fn update_all(
        &self,
        now: Time,
        prepare: impl FnOnce(&mut Keys),
        mut operation: impl FnMut(&mut Machine) -> Option<Transition>,
    ) -> Vec<Event> {
        let mut keys = self.keys.as_deref().map(lock);
        keys.as_deref_mut().map(prepare);
        let of_keys = keys.iter().flat_map(|keys| keys.breakers.values());
        let mut events = Vec::new();
        for breaker in std::iter::once(self).chain(of_keys.map(|breaker| &**breaker)) {
            let ((), transitions) = breaker.circuit.update(now, |machine| ((), operation(machine)));
            events.extend(breaker.record(transitions));
        }
        events
    }
}
