//! Shares one breaker [`Machine`] between threads, with no lock while all is well.
//!
//! Whoever holds the lock publishes a summary in one atomic word. While the window is
//! clean, the word also grants *room*: a number of successes that may be counted by
//! decrementing it. The next holder of the lock takes back what is left, and adds the
//! difference to the window. Once a window of attempts is full of successes, another
//! changes nothing, and is not written at all.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::sync::{AtomicI64, AtomicU64, Mutex, lock};
use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::classify::transient::Outcome;
use crate::guard::breaker::machine::{Machine, Retries, Transition};
use crate::guard::breaker::rules::{Extent, Mode};
use crate::guard::breaker::ticket::{Ticket, TicketKind};
use crate::guard::breaker::usual::UsualTime;
use crate::guard::breaker::window::Sample;
use crate::guard::ending::Timing;
use crate::report::event::BreakerState;

// The word, from the top: 32 bits of generation, the flags, then the room.
const CLOSED: u64 = 1 << 31;
/// A success would leave the window as it is.
const SATURATED: u64 = 1 << 30;
/// The window is of time, so the room lasts only until `slice_end`.
const SLICED: u64 = 1 << 29;
const ADAPTIVE: u64 = 1 << 28;
const NO_FIRST_RETRY: u64 = 1 << 27;
const NO_RETRY: u64 = 1 << 26;
const ROOM: u64 = (1 << 24) - 1;

/// While all is well, an adaptive breaker times one attempt in this long, under the lock.
const SAMPLE_GAP: Nanos = Nanos::from_millis(10);

/// The transitions of one operation: catching up with the time, then the operation's own.
pub(crate) type Transitions = [Option<Transition>; 2];

#[derive(Debug)]
struct Locked {
    machine: Machine,
    granted: u64,
}

#[derive(Debug)]
pub(crate) struct Circuit {
    name: Name,
    word: AtomicU64,
    /// `i64::MIN` unless the breaker is open.
    open_until: AtomicI64,
    next_sample: AtomicI64,
    slice_end: AtomicI64,
    /// Nanoseconds, or 0 when slow calls are not counted.
    slow_after: AtomicU64,
    pub(crate) usual: UsualTime,
    locked: Mutex<Locked>,
}

impl Circuit {
    pub(crate) fn new(name: Name, machine: Machine) -> Self {
        let circuit = Self {
            name,
            word: AtomicU64::new(0),
            open_until: AtomicI64::new(i64::MIN),
            next_sample: AtomicI64::new(i64::MIN),
            slice_end: AtomicI64::new(i64::MIN),
            slow_after: AtomicU64::new(0),
            usual: UsualTime::default(),
            locked: Mutex::new(Locked { machine, granted: 0 }),
        };
        circuit.publish(&mut lock(&circuit.locked));
        circuit
    }

    /// A ticket without the lock or the time, if the breaker is closed.
    #[inline]
    pub(crate) fn admit_if_closed(&self) -> Option<Ticket> {
        let word = self.word.load(Acquire);
        let generation = (word >> 32) as u32;
        let kind = if word & ADAPTIVE == 0 { TicketKind::Classic } else { TicketKind::Plain };
        (word & CLOSED != 0).then_some(Ticket { generation, probe: 0, kind })
    }

    /// Picks some of a closed adaptive breaker's tickets to be timed.
    #[inline]
    pub(crate) fn sample(&self, ticket: Ticket, now: Time) -> Ticket {
        let due = self.next_sample.load(Acquire);
        let next = || self.next_sample.compare_exchange(due, (now + SAMPLE_GAP).0, AcqRel, Acquire);
        if now.0 >= due && next().is_ok() {
            Ticket { kind: TicketKind::Sampled, ..ticket }
        } else {
            ticket
        }
    }

    /// An adaptive breaker's ticket in any state. It takes no permit.
    pub(crate) fn untimed_ticket(&self) -> Option<Ticket> {
        let word = self.word.load(Acquire);
        let generation = (word >> 32) as u32;
        (word & ADAPTIVE != 0).then_some(Ticket { generation, probe: 0, kind: TicketKind::Untimed })
    }

    #[inline]
    pub(crate) fn is_adaptive(&self) -> bool {
        self.word.load(Acquire) & ADAPTIVE != 0
    }

    pub(crate) fn bars_retry(&self, is_first: bool) -> bool {
        self.word.load(Acquire) & (NO_RETRY | if is_first { NO_FIRST_RETRY } else { 0 }) != 0
    }

    pub(crate) fn admit(&self, now: Time) -> (Result<Ticket, BreakerState>, Transitions) {
        if self.open_until(now).is_some() {
            return (Err(BreakerState::Open), [None; 2]);
        }
        self.update(now, |machine| (machine.admit(now).ok_or(machine.state), None))
    }

    /// When probes will be admitted, if the breaker is open now.
    #[inline]
    pub(crate) fn open_until(&self, now: Time) -> Option<Time> {
        Some(Time(self.open_until.load(Acquire))).filter(|until| now < *until)
    }

    /// Whether outcomes need their duration.
    #[inline]
    pub(crate) fn counts_slow_calls(&self) -> bool {
        self.slow_after.load(Acquire) != 0
    }

    #[inline]
    fn is_slow(&self, took: Option<Nanos>) -> bool {
        took.is_some_and(|took| (1..took.nanos()).contains(&self.slow_after.load(Acquire)))
    }

    /// Counts a success without the lock, and says whether that was possible.
    #[inline]
    fn succeed_quietly(&self, ticket: Ticket, took: Option<Nanos>, now: impl Fn() -> Time) -> bool {
        if self.is_slow(took) {
            return false;
        }
        let mut word = self.word.load(Acquire);
        loop {
            if (word >> 32) as u32 != ticket.generation || word & SATURATED != 0 {
                return true;
            }
            if word & ROOM == 0 || (word & SLICED != 0 && now().0 >= self.slice_end.load(Acquire)) {
                return false;
            }
            let fills_window = word & (ROOM | SLICED) == 1;
            let counted = (word - 1) | if fills_window { SATURATED } else { 0 };
            match self.word.compare_exchange(word, counted, AcqRel, Acquire) {
                Ok(_) => return true,
                Err(changed) => word = changed,
            }
        }
    }

    /// Hands a ticket back. The time is read only if it is needed.
    #[inline]
    pub(crate) fn settle(
        &self,
        ticket: Ticket,
        outcome: Outcome,
        took: Option<Nanos>,
        now: impl Fn() -> Time,
    ) -> Transitions {
        let done = match outcome {
            Outcome::Success => self.succeed_quietly(ticket, took, &now),
            Outcome::Ignore => ticket.probe == 0,
            Outcome::Failure => false,
        };
        if done { [None; 2] } else { self.settle_locked(ticket, outcome, took, now()) }
    }

    /// As [`settle`](Self::settle), for the tickets of an adaptive breaker.
    #[inline]
    pub(crate) fn settle_adaptive(
        &self,
        ticket: Ticket,
        outcome: Outcome,
        timing: impl FnOnce() -> Option<Timing>,
        now: impl Fn() -> Time,
    ) -> Transitions {
        let done = match (ticket.kind, outcome) {
            (TicketKind::Permit, _) | (_, Outcome::Failure) => false,
            (_, Outcome::Ignore) => ticket.probe == 0,
            (TicketKind::Sampled, Outcome::Success) => false,
            (_, Outcome::Success) => {
                self.word.load(Acquire) & CLOSED != 0 && self.succeed_quietly(ticket, None, &now)
            }
        };
        if done {
            return [None; 2];
        }
        let timing = (ticket.kind != TicketKind::Untimed).then(timing).flatten();
        let sample =
            (outcome != Outcome::Ignore).then(|| Sample::new(outcome == Outcome::Failure, false));
        let now = now();
        self.update(now, |machine| ((), machine.settle(ticket, sample, timing, now))).1
    }

    fn settle_locked(
        &self,
        ticket: Ticket,
        outcome: Outcome,
        took: Option<Nanos>,
        now: Time,
    ) -> Transitions {
        let sample = (outcome != Outcome::Ignore)
            .then(|| Sample::new(outcome == Outcome::Failure, self.is_slow(took)));
        self.update(now, |machine| ((), machine.settle(ticket, sample, None, now))).1
    }

    /// Runs `operation` under the lock, on a machine that is up to date.
    pub(crate) fn update<R>(
        &self,
        now: Time,
        operation: impl FnOnce(&mut Machine) -> (R, Option<Transition>),
    ) -> (R, Transitions) {
        let mut locked = lock(&self.locked);
        let left = self.word.fetch_and(!(ROOM | SATURATED), AcqRel) & ROOM;
        let successes = (locked.granted - left) as u32;
        locked.machine.window.append(Sample::Good, successes);
        let caught_up = locked.machine.advance(now);
        locked.machine.serve(now);
        let (result, transition) = operation(&mut locked.machine);
        locked.machine.serve(now);
        self.publish(&mut locked);
        let (wakeups, change) =
            (locked.machine.line.wakeups(), locked.machine.take_change_of_limit());
        drop(locked);
        drop(wakeups);
        change.inspect(|change| change.log("breaker", &self.name));
        (result, [caught_up, transition])
    }

    fn publish(&self, locked: &mut Locked) {
        let machine = &locked.machine;
        let flags = match machine.rules.extent {
            _ if machine.state != BreakerState::Closed => 0,
            _ if machine.mode == Mode::ForcedClosed => CLOSED | SATURATED,
            _ if !machine.is_clean() => CLOSED,
            Extent::Time(_) => CLOSED | SLICED | ROOM,
            Extent::Attempts(size) => match u64::from(size) - machine.window.total().calls {
                0 => CLOSED | SATURATED,
                room => CLOSED | room,
            },
        };
        let flags = flags | if machine.is_adaptive() { ADAPTIVE } else { 0 };
        let flags = flags
            | match machine.retries() {
                Retries::Any => 0,
                Retries::NoNewOnes => NO_FIRST_RETRY,
                Retries::None => NO_RETRY,
            };
        let raw = |time: Option<Time>| time.map_or(i64::MIN, |time| time.0);
        let slow_after = machine.rules.slow_calls.map_or(0, |(limit, _)| limit.nanos());
        self.open_until.store(raw(machine.open_until()), Release);
        self.slice_end.store(raw(machine.window.slice_end()), Release);
        self.slow_after.store(slow_after, Release);
        self.word.store(u64::from(machine.generation) << 32 | flags, Release);
        locked.granted = flags & ROOM;
    }
}
