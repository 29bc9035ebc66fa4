//! A named breaker: its circuit, its budget, its history, and one more of each `per` key.

use crate::guard::entry::Kind;
use crate::guard::observer::Observer;
use std::sync::Arc;

use super::BreakerConfig;
use super::circuit::{Circuit, Transitions};
use super::control::Control;
use super::history::{Change, History, warn};
use super::machine::{Machine, Transition};
use super::rules::Mode;
use super::ticket::Ticket;
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::sync::{Mutex, lock};
use crate::base::time::{Nanos, Time};
use crate::guard::budget::Budget;
use crate::guard::entry::Deferred;
use crate::guard::family::{Family, Members};
use crate::guard::membership::Force;
use crate::report::error::Refusal;
use crate::report::event::BreakerState;

#[derive(Debug)]
pub(crate) struct SharedBreaker {
    pub(crate) name: Name,
    pub(super) key: Option<Name>,
    pub(super) circuit: Circuit,
    pub(crate) budget: Ref<Budget>,
    pub(super) history: Arc<Mutex<History>>,
    pub(super) observer: Arc<Observer>,
    keys: Family<Self, Control>,
}

// What attempts ask.
impl SharedBreaker {
    /// The breaker of one key, and how many keys are kept.
    pub(crate) fn for_key(&self, key: &str) -> Option<(Ref<Self>, u32)> {
        let mut max_keys = 0;
        let capacity = |control: &Control| {
            max_keys = control.rules.max_keys;
            max_keys
        };
        let breaker = self.keys.member(key, capacity, |key, control| Self {
            name: self.name.clone(),
            circuit: Circuit::new(self.name.clone(), control.machine(Some(&key), Time::now())),
            key: Some(key),
            observer: Arc::clone(&self.observer),
            budget: self.budget.clone(),
            history: Arc::clone(&self.history),
            keys: Family::NONE,
        })?;
        Some((breaker, max_keys))
    }

    /// Whether it sees no trouble, and so has room for an attempt that is not needed.
    pub(crate) fn is_calm(&self) -> bool {
        self.circuit.admit_if_closed().is_some() || self.only_observes()
    }

    /// If it is sure to refuse every attempt now, the time when that ends.
    #[inline]
    pub(crate) fn shut_until(&self, now: Time) -> Option<Time> {
        self.circuit.open_until(now).filter(|_| !self.only_observes())
    }

    /// When it was last known to admit again, which needs no clock. `NEVER` while it is forced open.
    #[inline]
    pub(crate) fn admits_at(&self) -> Option<Time> {
        self.circuit.open_until(Time::LONG_AGO)
    }

    /// Whether a call's first retry, or a later one, would only add to the trouble.
    pub(super) fn bars_retry(&self, is_first: bool) -> bool {
        self.circuit.bars_retry(is_first) && !self.only_observes()
    }

    /// If it allows no retry now, how long it is sure to refuse one.
    pub(crate) fn bars_retry_for(&self, is_first: bool, now: Time) -> Option<Nanos> {
        let shut_for = self.shut_until(now).map(|until| until - now);
        shut_for.or(self.bars_retry(is_first).then_some(Nanos::ZERO))
    }

    /// Whether an attempt that it does not admit may wait. A classic or forced one just refuses.
    #[inline]
    pub(crate) fn has_a_line(&self, now: Time) -> bool {
        self.circuit.is_adaptive() && self.shut_until(now).is_none()
    }

    pub(crate) fn state(&self, now: Time) -> BreakerState {
        self.with_machine(now, |machine| machine.state)
    }

    pub(super) fn is_limited(&self, now: Time) -> bool {
        self.state(now) == BreakerState::Limited && !self.only_observes()
    }

    /// Whoever forces it open means that.
    #[inline]
    fn only_observes(&self) -> bool {
        self.observer.is_on() && self.admits_at() != Some(Time::NEVER)
    }

    /// An attempt that goes in only because of `observe` has no ticket, as its outcome would not have been seen.
    #[cold]
    pub(super) fn admit_in_trouble(&self, now: Time) -> Result<Option<Ticket>, Refusal> {
        let (ticket, transitions) = self.circuit.admit(now);
        self.announce(transitions);
        if ticket.is_err() && self.only_observes() {
            self.observer.count(Kind::Breaker, &self.name);
            return Ok(None);
        }
        ticket.map(Some).map_err(|state| {
            if state == BreakerState::Limited { Refusal::Limited } else { Refusal::Breaker }
        })
    }

    pub(super) fn with_machine<R>(
        &self,
        now: Time,
        operation: impl FnOnce(&mut Machine) -> R,
    ) -> R {
        let (result, transitions) = self.circuit.update(now, |machine| (operation(machine), None));
        self.announce(transitions);
        result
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
}

// What it is told.
impl SharedBreaker {
    pub(crate) fn new(
        name: Name,
        config: &BreakerConfig,
        budget: Ref<Budget>,
        by_fleet: Option<Force>,
    ) -> Self {
        let (control, observer) = (Control::new(config.rules(), by_fleet), Observer::default());
        observer.set(config.observe);
        Self {
            circuit: Circuit::new(name.clone(), control.machine(None, Time::now())),
            name,
            key: None,
            observer: Arc::new(observer),
            budget,
            history: Arc::default(),
            keys: Family::new(control),
        }
    }

    /// Sets or lifts the force of code.
    pub(crate) fn set_mode(&self, mode: Mode, now: Time) {
        let edit = |keys: &mut Members<Self, Control>| keys.terms.by_code = mode;
        self.update_all(now, edit, |it, machine, control| {
            machine.set_mode(control.mode(it.key.as_ref()), now)
        })();
        self.overruling(mode).inspect(|problem| warn(&self.name, problem));
    }

    /// The same for one key.
    pub(crate) fn set_mode_of_key(&self, key: &str, mode: Mode, now: Time) {
        let Some((member, most)) = self.for_key(key) else { return };
        let (Some(key), mut has_room) = (&member.key, true) else { return };
        let edit = |Members { terms, .. }: &mut Members<Self, Control>| {
            terms.by_key.remove(key);
            has_room = terms.by_key.len() < most as usize;
            terms.by_key.extend((mode != Mode::Automatic && has_room).then(|| (key.clone(), mode)));
        };
        self.update_all(now, edit, |breaker, machine, control| {
            (breaker.key.as_ref() == Some(key))
                .then(|| machine.set_mode(control.mode(Some(key)), now))?
        })();
        if !has_room {
            warn(
                &self.name,
                "a key was not forced, since `max_keys` of them are already; raise that",
            );
        }
    }

    pub(crate) fn configure(&self, config: &BreakerConfig, now: Time) -> Deferred {
        let rules = config.rules();
        self.observer.set(config.observe);
        let edit = |keys: &mut Members<Self, Control>| {
            keys.terms.rules = rules;
            keys.shrink_to(rules.max_keys);
        };
        let report = self.update_all(now, edit, |breaker, machine, control| {
            // To set the mode that it has would empty its window.
            let mode = control.mode(breaker.key.as_ref());
            let forced = (machine.mode != mode).then(|| machine.set_mode(mode, now)).flatten();
            // A new mode leaves it open or closed, which a new kind does not change.
            machine.configure(rules, now).or(forced)
        });
        let overruled = self.overruling(rules.force).filter(|_| rules.force != Mode::Automatic);
        let name = self.name.clone();
        Box::new(move || {
            report();
            overruled.inspect(|problem| warn(&name, problem));
        })
    }

    #[cfg(feature = "fleet")]
    pub(crate) fn follow_fleet(&self, force: Option<Force>, now: Time) -> Option<Deferred> {
        let edit = |keys: &mut Members<Self, Control>| keys.terms.by_fleet = force;
        self.keys.terms(|control| control.by_fleet != force)?.then(|| {
            self.update_all(now, edit, |it, machine, control| {
                machine.set_mode(control.mode(it.key.as_ref()), now)
            })
        })
    }

    fn overruling(&self, asked: Mode) -> Option<&'static str> {
        self.keys.terms(|control| control.overruling(asked))?
    }

    /// What is wrong with its settings, for attempts that time out after `limit`.
    pub(crate) fn conflict_with(&self, limit: Nanos) -> Option<String> {
        let (slower_than, _) = self.keys.terms(|control| control.rules.slow_calls)??;
        (limit <= slower_than).then(|| {
            format!(
                "attempts time out after {limit:?}, before breaker {:?} counts them as slow at {slower_than:?}; \
                 lower `slow_calls`",
                self.name
            )
        })
    }

    /// Runs `edit`, and then `operation` on this breaker and on each key's.
    pub(super) fn update_all(
        &self,
        now: Time,
        edit: impl FnOnce(&mut Members<Self, Control>),
        mut operation: impl FnMut(&Self, &mut Machine, &Control) -> Option<Transition>,
    ) -> Deferred {
        let mut changes = Vec::new();
        self.keys.revise(self, edit, |breaker, control| {
            let ((), transitions) =
                breaker.circuit.update(now, |machine| ((), operation(breaker, machine, control)));
            changes.extend(breaker.record(transitions));
        });
        Box::new(|| changes.into_iter().for_each(Change::report))
    }
}
