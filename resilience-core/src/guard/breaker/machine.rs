//! The breaker's state machine: a shell around one of two rules, and a plain function of its
//! inputs and the time.

use super::adaptive::Adaptive;
use super::classic::Classic;
use super::rules::{Mode, Rules};
use super::ticket::{Move, Ticket, TicketKind};
use super::window::{Sample, Tally, Window};
use crate::base::time::{Nanos, Time};
use crate::context::Priority;
use crate::guard::ending::Timing;
use crate::guard::limiter::LimitChange;
use crate::guard::line::{Line, MAX_WAITING, Order, Place};
use crate::report::event::{BreakerState, TransitionCause};

/// Once the line has not emptied for a whole wait, a newcomer waits only this share of its own.
const SHORT_WAIT: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Transition {
    pub(crate) from: BreakerState,
    pub(crate) to: BreakerState,
    pub(crate) cause: TransitionCause,
    pub(crate) after: Nanos,
}

/// Which retries are worth making, whether or not they would be admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retries {
    Any,
    /// Only those of calls that have begun to retry.
    NoNewOnes,
    None,
}

#[derive(Debug)]
enum BreakerRule {
    Classic(Classic),
    Adaptive(Box<Adaptive>),
}

impl BreakerRule {
    fn of(rules: &Rules) -> Self {
        if rules.is_adaptive {
            Self::Adaptive(Box::default())
        } else {
            Self::Classic(Classic::default())
        }
    }
}

#[derive(Debug)]
pub(crate) struct Machine {
    pub(crate) rules: Rules,
    pub(crate) mode: Mode,
    pub(crate) state: BreakerState,
    pub(crate) since: Time,
    pub(crate) generation: u32,
    pub(crate) window: Window,
    /// The window as it was when the breaker was last closed.
    tripped_on: Tally,
    rule: BreakerRule,
    pub(crate) line: Line<Ticket>,
    order: Order,
}

impl Machine {
    pub(crate) fn new(rules: Rules, mode: Mode, now: Time) -> Self {
        Self {
            window: Window::new(rules.extent),
            rule: BreakerRule::of(&rules),
            rules,
            mode,
            state: Self::first_state(mode),
            since: now,
            generation: 0,
            tripped_on: Tally::default(),
            line: Line::default(),
            order: Order::Oldest,
        }
    }

    fn first_state(mode: Mode) -> BreakerState {
        match mode {
            Mode::ForcedOpen => BreakerState::Open,
            Mode::Automatic | Mode::ForcedClosed => BreakerState::Closed,
        }
    }

    fn adaptive(&self) -> Option<&Adaptive> {
        match &self.rule {
            BreakerRule::Adaptive(rule) => Some(rule),
            BreakerRule::Classic(_) => None,
        }
    }

    fn adaptive_mut(&mut self) -> Option<&mut Adaptive> {
        match &mut self.rule {
            BreakerRule::Adaptive(rule) => Some(rule),
            BreakerRule::Classic(_) => None,
        }
    }

    pub(crate) fn is_adaptive(&self) -> bool {
        self.adaptive().is_some()
    }

    /// When an open breaker starts to admit probes. An adaptive one never stops.
    pub(crate) fn open_until(&self) -> Option<Time> {
        match self.mode {
            Mode::ForcedOpen => Some(Time::NEVER),
            _ if self.state != BreakerState::Open || self.is_adaptive() => None,
            _ => Some(self.since + self.rules.open_for),
        }
    }

    pub(crate) fn retries(&self) -> Retries {
        match self.adaptive() {
            Some(_) if self.state == BreakerState::Open => Retries::None,
            Some(rule) if rule.doubts_retries() => Retries::NoNewOnes,
            _ => Retries::Any,
        }
    }

    pub(crate) fn limit(&self) -> Option<f64> {
        self.adaptive()?.limiter.size().filter(|_| self.state == BreakerState::Limited)
    }

    pub(crate) fn take_change_of_limit(&mut self) -> Option<LimitChange> {
        self.adaptive_mut()?.limiter.take_change()
    }

    /// Whether a success could change nothing but the window's count.
    pub(crate) fn is_clean(&self) -> bool {
        let total = self.window.total();
        let is_calm = match &self.rule {
            BreakerRule::Classic(rule) => rule.failures_in_a_row == 0,
            BreakerRule::Adaptive(rule) => !rule.limiter.is_watchful(),
        };
        total.failed == 0 && total.slow == 0 && is_calm
    }

    /// The window, or while there is none, the one that opened the breaker.
    pub(crate) fn rates(&self) -> Tally {
        match self.state {
            BreakerState::Closed | BreakerState::Limited => self.window.total(),
            BreakerState::Open | BreakerState::HalfOpen => self.tripped_on,
        }
    }

    /// Catches up with the time. There is no background task, so every operation starts here.
    pub(crate) fn advance(&mut self, now: Time) -> Option<Transition> {
        self.window.expire(now);
        if let (BreakerRule::Adaptive(rule), BreakerState::Limited) = (&mut self.rule, self.state) {
            let due = Some(rule.limiter.lifts_at()).filter(|due| *due <= now)?;
            rule.limiter.advance(now);
            return self.enter((BreakerState::Closed, TransitionCause::Recovered), due);
        }
        let due = self.open_until().filter(|due| *due <= now)?;
        self.enter((BreakerState::HalfOpen, TransitionCause::OpenTimeElapsed), due)
    }

    pub(crate) fn admit(&mut self, now: Time) -> Option<Ticket> {
        let (kind, probe) = match (&mut self.rule, self.state) {
            _ if self.mode == Mode::ForcedOpen => return None,
            (BreakerRule::Adaptive(rule), state) => rule.admit(state, self.rules.open_for, now)?,
            (BreakerRule::Classic(_), BreakerState::Open) => return None,
            (BreakerRule::Classic(rule), BreakerState::HalfOpen) => {
                (TicketKind::Classic, rule.admit_probe(&self.rules, now)?)
            }
            (BreakerRule::Classic(_), BreakerState::Closed | BreakerState::Limited) => {
                (TicketKind::Classic, 0)
            }
        };
        Some(Ticket { generation: self.generation, probe, kind })
    }

    /// Until when an attempt that is not admitted has reason to wait.
    fn holds_until(&self) -> Time {
        match self.state {
            _ if self.mode == Mode::ForcedOpen => Time::LONG_AGO,
            // It has changed since the attempt asked.
            BreakerState::Closed => Time::NEVER,
            state => self.adaptive().map_or(Time::LONG_AGO, |rule| rule.holds_until(state)),
        }
    }

    /// A place in line for an attempt that was not admitted, and that must start by `latest`.
    pub(crate) fn hold(
        &mut self,
        priority: Priority,
        patience: Nanos,
        latest: Time,
        now: Time,
    ) -> Option<Place> {
        let is_standing = self.line.has_stood_for(now) > patience;
        self.order = if is_standing { Order::Newest } else { Order::Oldest };
        // Background attempts are in nobody else's way.
        let is_standing =
            is_standing && (priority == Priority::Background || !self.line.has_background());
        let wait = if is_standing { patience.scaled(SHORT_WAIT) } else { patience };
        let needs = self.adaptive().map_or(Nanos::ZERO, Adaptive::usual_latency);
        let until = (now + wait).min(latest.before(needs)).min(self.holds_until());
        self.line.join(priority, until, MAX_WAITING, now)
    }

    /// Lets in those of the line that it has room for, and refuses those with nothing to wait for.
    pub(crate) fn serve(&mut self, now: Time) {
        if self.line.is_empty() {
            return;
        }
        let mut line = std::mem::take(&mut self.line);
        line.serve(self.order, now, || self.admit(now));
        if self.holds_until() < now {
            line.dismiss();
        }
        line.expect(
            self.adaptive()
                .map_or(Time::NEVER, |rule| rule.next_chance(self.state, self.rules.open_for, now)),
        );
        self.line = line;
    }

    /// Hands a ticket back, with its outcome if that counts. `timing` is for an adaptive breaker.
    pub(crate) fn settle(
        &mut self,
        ticket: Ticket,
        sample: Option<Sample>,
        timing: Option<Timing>,
        now: Time,
    ) -> Option<Transition> {
        let (rules, state) = (&self.rules, self.state);
        let is_automatic = self.mode == Mode::Automatic;
        let is_current = is_automatic && ticket.generation == self.generation;
        if let Some(sample) = sample.filter(|_| is_current && ticket.probe == 0) {
            self.window.push(sample, now);
        }
        let step = match &mut self.rule {
            BreakerRule::Classic(_) if !is_current => None,
            BreakerRule::Classic(rule) if state == BreakerState::HalfOpen => {
                rule.settle_probe(rules, ticket.probe, sample)
            }
            BreakerRule::Classic(rule) => rule.settle(rules, sample?, self.window.total()),
            BreakerRule::Adaptive(_) if ticket.kind == TicketKind::Classic => None,
            // It goes by when an attempt began, since those of an earlier state still show the load.
            BreakerRule::Adaptive(rule) => {
                rule.end_probe(ticket.probe);
                if ticket.kind == TicketKind::Permit {
                    rule.return_permit(timing, now);
                }
                rule.settle(state, sample.filter(|_| is_automatic)?.failed(), timing, now)
            }
        };
        self.enter(step?, now)
    }

    pub(crate) fn set_mode(&mut self, mode: Mode, now: Time) -> Option<Transition> {
        self.mode = mode;
        self.enter((Self::first_state(mode), TransitionCause::Manual), now)
    }

    pub(crate) fn configure(&mut self, rules: Rules, now: Time) -> Option<Transition> {
        self.window.resize(rules.extent, now);
        self.rules = rules;
        if self.rules.is_adaptive == self.is_adaptive() {
            return None;
        }
        self.rule = BreakerRule::of(&self.rules);
        let to = match self.state {
            BreakerState::Open | BreakerState::HalfOpen => BreakerState::Open,
            BreakerState::Closed | BreakerState::Limited => BreakerState::Closed,
        };
        self.enter((to, TransitionCause::Reconfigured), now)
    }

    /// Starts a new generation. Staying in the same state is not a transition.
    fn enter(&mut self, (to, cause): Move, now: Time) -> Option<Transition> {
        self.generation = self.generation.wrapping_add(1);
        self.tripped_on = self.rates();
        self.window = Window::new(self.rules.extent);
        match &mut self.rule {
            BreakerRule::Classic(rule) => *rule = Classic::default(),
            BreakerRule::Adaptive(rule) => rule.enter((to, cause), now),
        }
        if to == self.state {
            return None;
        }
        let from = std::mem::replace(&mut self.state, to);
        let after = now - std::mem::replace(&mut self.since, now);
        Some(Transition { from, to, cause, after })
    }
}
