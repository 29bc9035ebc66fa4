//! A named breaker: its circuit, its budget, its history, and one more of each `per` key.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::BreakerConfig;
use super::circuit::{Circuit, Transitions};
use super::config::Key;
use super::control::Control;
use super::machine::{Machine, Mode, Transition};
use super::report::{Change, warn};
use super::window::Tally;
use crate::base::check::Check;
use crate::base::name::Name;
use crate::base::per_key::PerKey;
use crate::base::shared::Ref;
use crate::base::sync::{Mutex, lock};
use crate::base::time::{Nanos, Time};
use crate::mechanism::budget::Budget;
use crate::mechanism::membership::Membership;
use crate::mechanism::usage::Claims;
use crate::mechanism::{Configurable, Deferred, Kind};
use crate::outcome::event::{BreakerState, TransitionCause};
use crate::registry::{Named, Registry};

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
    fn add_time_open(&mut self, time: Nanos) {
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
    pub(crate) adaptive: bool,
    pub(crate) limit: Option<f64>,
    pub(crate) limited_keys: u64,
    /// The endpoints that are not closed. A `per` value may be private, so it is never named.
    pub(crate) troubled: Vec<(Name, BreakerState)>,
}

type KeyBreakers = PerKey<Breaker, Control>;

#[derive(Debug)]
pub(crate) struct Breaker {
    pub(crate) name: Name,
    key: Option<Name>,
    is_endpoint: bool,
    pub(super) circuit: Circuit,
    pub(crate) budget: Ref<Budget>,
    history: Arc<Mutex<History>>,
    /// `None` in the breaker of a key.
    keys: Option<Box<Mutex<KeyBreakers>>>,
}

impl Breaker {
    fn new(name: Name, control: Control, budget: Ref<Budget>, now: Time) -> Self {
        Self {
            circuit: Circuit::new(name.clone(), control.machine(now)),
            name,
            key: None,
            is_endpoint: false,
            budget,
            history: Arc::default(),
            keys: Some(Box::new(Mutex::new(PerKey::new(control)))),
        }
    }

    /// The breaker of this name, which code now uses, and its budget with it.
    pub(super) fn claim(name: &str) -> Ref<Self> {
        let registry = Registry::current();
        for kind in [Self::KIND, Budget::KIND] {
            registry.part::<Claims>().add(kind, name);
        }
        registry.get(name)
    }

    /// One that no name finds, with a budget of its own.
    pub(super) fn private(name: Name, config: BreakerConfig) -> Ref<Self> {
        let budget = Ref::counted(Budget::new(name.clone()));
        let breaker =
            Ref::counted(Self::new(name, Control::new(config, None), budget, Time::now()));
        let registry = Registry::current();
        registry.table().list_private(&breaker.name, &breaker);
        registry.table().list_private(&breaker.name, &breaker.budget);
        breaker
    }

    /// The breaker of one key, and how many keys are kept.
    pub(crate) fn for_key(&self, key: &str) -> Option<(Ref<Self>, u32)> {
        self.keyed(key, false)
    }

    pub(super) fn for_endpoint(&self, key: &str) -> Option<Ref<Self>> {
        Some(self.keyed(key, true)?.0)
    }

    fn keyed(&self, key: &str, is_endpoint: bool) -> Option<(Ref<Self>, u32)> {
        let mut keys = lock(self.keys.as_ref()?);
        let max_keys = keys.template.config.max_keys;
        let breaker = keys.get(key, max_keys, |key, control| Self {
            name: self.name.clone(),
            key: Some(key),
            is_endpoint,
            circuit: Circuit::new(self.name.clone(), control.machine(Time::now())),
            budget: self.budget.clone(),
            history: Arc::clone(&self.history),
            keys: None,
        });
        Some((breaker, max_keys))
    }

    /// Enters transitions in the history, and gives them back to be reported.
    fn record(&self, transitions: Transitions) -> impl Iterator<Item = Change> {
        transitions.into_iter().flatten().map(|transition| {
            lock(&self.history).record(&transition);
            Change { breaker: self.name.clone(), key: self.key.clone(), transition }
        })
    }

    /// Records and reports. The caller holds no lock.
    pub(super) fn announce(&self, transitions: Transitions) {
        self.record(transitions).for_each(Change::report);
    }

    /// Sets or lifts the force of code.
    pub(super) fn set_mode(&self, mode: Mode, now: Time) {
        let (in_force, mut overruled) = (Cell::new(mode), None);
        let prepare = |keys: &mut KeyBreakers| {
            keys.template.by_code = mode;
            in_force.set(keys.template.mode());
            overruled = keys.template.overruling(mode);
        };
        let changes =
            self.update_all(now, prepare, |_, machine| machine.set_mode(in_force.get(), now));
        changes.into_iter().for_each(Change::report);
        overruled.inspect(|problem| warn(&self.name, problem));
    }

    /// `None` for the breaker of a key.
    pub(super) fn config(&self) -> Option<BreakerConfig> {
        Some(lock(self.keys.as_ref()?).template.config.clone())
    }

    pub(super) fn status(&self, now: Time) -> Status {
        let (mut own, mut window, mut open_for) = (None, Tally::default(), Nanos::ZERO);
        let (mut keys, mut open_keys, mut limited_keys) = (0, 0, 0);
        let (mut adaptive, mut limit, mut troubled) = (false, None, Vec::new());
        let read = |breaker: &Self, machine: &mut Machine| {
            if breaker.is_endpoint && machine.state != BreakerState::Closed {
                troubled.extend(breaker.key.clone().map(|key| (key, machine.state)));
            }
            let open = machine.state == BreakerState::Open;
            window.add(machine.rates());
            if open {
                open_for = open_for + (now - machine.since);
            }
            if own.is_none() {
                own = Some((machine.state, machine.mode != Mode::Automatic));
                (adaptive, limit) = (machine.is_adaptive(), machine.limit());
            } else {
                limited_keys += u64::from(machine.state == BreakerState::Limited);
                keys += 1;
                open_keys += u64::from(open);
            }
            None
        };
        self.update_all(now, |_| {}, read).into_iter().for_each(Change::report);
        let (state, forced) = own.unwrap_or((BreakerState::Closed, false));
        let mut history = *lock(&self.history);
        history.add_time_open(open_for);
        Status {
            state,
            forced,
            window,
            history,
            keys,
            open_keys,
            adaptive,
            limit,
            limited_keys,
            troubled,
        }
    }

    /// Runs `operation` on this breaker and then on each key's. The keys stay locked
    /// meanwhile, so a new one cannot miss the change.
    fn update_all(
        &self,
        now: Time,
        prepare: impl FnOnce(&mut KeyBreakers),
        mut operation: impl FnMut(&Self, &mut Machine) -> Option<Transition>,
    ) -> Vec<Change> {
        let mut keys = self.keys.as_deref().map(lock);
        keys.as_deref_mut().map(prepare);
        let of_keys: Vec<_> = keys.iter().flat_map(|keys| keys.values()).collect();
        let mut changes = Vec::new();
        for breaker in std::iter::once(self).chain(of_keys.iter().map(|breaker| &**breaker)) {
            let ((), transitions) =
                breaker.circuit.update(now, |machine| ((), operation(breaker, machine)));
            changes.extend(breaker.record(transitions));
        }
        changes
    }
}

impl Named for Breaker {
    /// A breaker's budget is the budget of the same name.
    fn named(name: Name, registry: &Registry) -> Self {
        let budget = registry.get(&name);
        let control =
            Control::new(BreakerConfig::new(), registry.part::<Membership>().force(&name));
        Self::new(name, control, budget, Time::now())
    }
}

impl Configurable for Breaker {
    const KIND: Kind = Kind { noun: "breaker", section: "breakers" };
    type Config = BreakerConfig;

    fn check(config: &BreakerConfig) -> Check {
        config.check()
    }

    fn keep_file_keys(config: &BreakerConfig, earlier: &BreakerConfig) -> BreakerConfig {
        BreakerConfig { force: earlier.force, ..config.clone().setting(Key::Force) }
    }

    fn reserve(name: &str, registry: &Registry) -> Ref<Self> {
        Budget::reserve(name, registry);
        registry.table().reserve(name, registry)
    }

    fn configure(&self, config: &BreakerConfig, _: &Registry, now: Time) -> Option<Deferred> {
        let (in_force, mut overruled) = (Cell::new(config.force), None);
        let prepare = |keys: &mut KeyBreakers| {
            keys.template.config = config.clone();
            keys.shrink_to(config.max_keys);
            overruled = keys.template.overruling(config.force);
            in_force.set(keys.template.mode());
        };
        let changes = self.update_all(now, prepare, |_, machine| {
            // To set the mode that it has would empty its window.
            let mode = in_force.get();
            let forced = (machine.mode != mode).then(|| machine.set_mode(mode, now)).flatten();
            // A new mode leaves it open or closed, which a new kind does not change.
            machine.configure(config.clone(), now).or(forced)
        });
        let overruled = overruled.filter(|_| config.force != Mode::Automatic);
        let name = self.name.clone();
        Some(Box::new(move || {
            changes.into_iter().for_each(Change::report);
            overruled.inspect(|problem| warn(&name, problem));
        }))
    }

    #[cfg(feature = "fleet")]
    fn follow_fleet(&self, membership: &Membership, now: Time) -> Option<Deferred> {
        let force = membership.force(&self.name);
        if lock(self.keys.as_ref()?).template.by_fleet == force {
            return None;
        }
        let in_force = Cell::new(Mode::Automatic);
        let prepare = |keys: &mut KeyBreakers| {
            keys.template.by_fleet = force;
            in_force.set(keys.template.mode());
        };
        let changes =
            self.update_all(now, prepare, |_, machine| machine.set_mode(in_force.get(), now));
        Some(Box::new(|| changes.into_iter().for_each(Change::report)))
    }
}
