//! The adaptive breaker's rule: it holds back only when holding back helps.

use super::health::Health;
use super::ticket::{Move, TicketKind};
use crate::base::time::{Nanos, Time};
use crate::guard::ending::Timing;
use crate::guard::latency::Latency;
use crate::guard::limiter::{LatencySample, Limiter};
use crate::report::event::BreakerState::{Closed, HalfOpen, Limited, Open};
use crate::report::event::{BreakerState, TransitionCause};

/// From the end of one probe to the start of the next.
const PROBE_GAP: Nanos = Nanos::from_millis(100);
/// Probes that nobody came to make are saved up to this many, so one call does not decide for a burst.
const SAVED_PROBES: u32 = 4;
/// A probe that hangs makes way after this share of the outage so far, so a short one costs little.
const PROBE_LEASE: f64 = 0.1;
/// The failure of a probe is news for this long.
const RECENT: Nanos = Nanos::from_millis(1_000);
/// With no time limit, it goes by this many baselines, and by at least `RECENT`.
const BASELINES: u64 = 20;

#[derive(Clone, Copy, Debug)]
struct OpenProbe {
    number: u32,
    began: Time,
    /// Calls wait for its answer until this time.
    awaited_until: Time,
    /// Attempts that are under way as this probe, and how many more may join them.
    attempts: u32,
    saved: u32,
}

#[derive(Debug, Default)]
pub(super) struct Adaptive {
    health: Health,
    pub(super) limiter: Limiter,
    latency: Latency,
    permits: u32,
    /// Many processes can share fewer places than there are of them, if each rests its last one.
    rests_until: Option<Time>,
    /// With no time limit, what the first attempt took that would have passed the assumed one.
    first_late: Option<Nanos>,
    probe: Option<OpenProbe>,
    probes: u32,
    probed_at: Time,
    /// While open, when an attempt last failed.
    failed_at: Time,
}

impl Adaptive {
    pub(super) fn enter(&mut self, (state, cause): Move, now: Time) {
        (self.probe, self.failed_at) = (None, now);
        if matches!(cause, TransitionCause::Manual | TransitionCause::Reconfigured) {
            (self.health, self.limiter) = (Health::since(now), Limiter::default());
        }
        match state {
            Limited => self.limiter.start(0, now),
            Closed => self.limiter.lift(),
            Open | HalfOpen => {}
        }
    }

    pub(super) fn doubts_retries(&self) -> bool {
        self.health.is_in_doubt() && self.health.has_lasted(self.limiter.round_trip())
    }

    pub(super) fn usual_latency(&self) -> Nanos {
        self.latency.mean()
    }

    /// The kind of ticket and the probe's number. No probe that hangs is waited for longer than `lease`.
    pub(super) fn admit(
        &mut self,
        state: BreakerState,
        lease: Nanos,
        now: Time,
    ) -> Option<(TicketKind, u32)> {
        match (state, self.limiter.size()) {
            (Open, _) => self.start_probe(lease, now).map(|number| (TicketKind::Sampled, number)),
            (_, Some(size)) => {
                let (held, has_rested) = (f64::from(self.permits), self.rests_until <= Some(now));
                if held + 1.0 <= size || held < size && has_rested {
                    self.permits = self.permits.saturating_add(1);
                    return Some((TicketKind::Permit, 0));
                }
                self.limiter.note_need(now);
                None
            }
            (_, None) => Some((TicketKind::Plain, 0)),
        }
    }

    /// After overload the last one must end first, since many processes may be probing.
    fn next_probe(&self, lease: Nanos) -> Time {
        match self.probe {
            None => self.failed_at + PROBE_GAP.min(lease),
            Some(last) if self.limiter.size().is_some() => last.began + lease,
            Some(last) => {
                last.began
                    + (last.began - self.health.began)
                        .scaled(PROBE_LEASE)
                        .max(PROBE_GAP)
                        .max(self.latency.slowest().times(2))
                        .min(lease)
            }
        }
    }

    fn start_probe(&mut self, lease: Nanos, now: Time) -> Option<u32> {
        let due = self.next_probe(lease);
        if now < due {
            let probe = self.probe.as_mut().filter(|probe| now < probe.began + PROBE_GAP)?;
            (probe.saved, probe.attempts) = (probe.saved.checked_sub(1)?, probe.attempts + 1);
            return Some(probe.number);
        }
        // A probe whose caller left has used its turn too.
        let due = due.max(std::mem::replace(&mut self.probed_at, now) + PROBE_GAP);
        let saved =
            (1..=SAVED_PROBES).rfind(|n| due + PROBE_GAP.times((*n).into()) <= now).unwrap_or(0);
        // Only soon after a timeout is a slow probe more likely hung than the first of slower answers.
        let may_hang =
            self.health.last_timed_out && (self.probe.is_some() || now - self.failed_at < RECENT);
        let patience = if may_hang { self.latency.slowest().times(2) } else { Nanos::MAX };
        self.probes = self.probes.checked_add(1).unwrap_or(1);
        self.probe = Some(OpenProbe {
            number: self.probes,
            began: now,
            awaited_until: now + patience,
            attempts: 1,
            saved,
        });
        Some(self.probes)
    }

    /// Until when an attempt that is not admitted has reason to wait.
    pub(super) fn holds_until(&self, state: BreakerState) -> Time {
        match state {
            Open => self.probe.map_or(Time::LONG_AGO, |probe| probe.awaited_until),
            _ => Time::NEVER,
        }
    }

    /// When time alone will next let one in.
    pub(super) fn next_chance(&self, state: BreakerState, lease: Nanos, now: Time) -> Time {
        let rested = self.rests_until.filter(|until| *until > now).unwrap_or(Time::NEVER);
        if state == Open { self.next_probe(lease) } else { rested.min(self.limiter.lifts_at()) }
    }

    pub(super) fn end_probe(&mut self, number: u32) {
        self.probe.take_if(|probe| {
            probe.attempts -= u32::from(probe.number == number);
            probe.attempts == 0
        });
    }

    pub(super) fn return_permit(&mut self, timing: Option<Timing>, now: Time) {
        let last_place = self.limiter.size().filter(|size| f64::from(self.permits) > *size);
        if let Some((size, Timing { took, limit })) = last_place.zip(timing) {
            let rest = took.scaled(size.fract().recip() - 1.0);
            self.rests_until = Some(now + rest.min(self.goal(limit).times(2)));
        }
        self.permits = self.permits.saturating_sub(1);
    }

    /// `timing` is `None` where the time says nothing about the dependency.
    pub(super) fn settle(
        &mut self,
        state: BreakerState,
        failed: bool,
        timing: Option<Timing>,
        now: Time,
    ) -> Option<Move> {
        let Timing { took, limit } = timing.unwrap_or(Timing::NONE);
        let (began, is_limited) = (now.before(took), self.limiter.size().is_some());
        if state == Open && failed {
            if self.probe.is_none() && began >= self.failed_at {
                self.failed_at = now;
            }
        } else if state == Open && began < self.health.began {
            // It says nothing of the time since.
            return None;
        } else if let Some(timing) = timing {
            self.weigh(failed, timing, now);
        }
        if failed {
            self.health.fail(began, took >= limit, now);
        } else {
            self.health.succeed(!is_limited, now);
        }
        let is_limited = self.limiter.size().is_some();
        match state {
            Open if failed => None,
            Open => Some((if is_limited { Limited } else { Closed }, TransitionCause::Answered)),
            _ if failed && self.health.is_down(limit) => Some((Open, TransitionCause::Down)),
            Limited if !is_limited => Some((Closed, TransitionCause::Recovered)),
            Closed if self.limiter.is_late(now) && self.suspects_a_queue(now) => {
                Some((Limited, TransitionCause::Overloaded))
            }
            Closed | Limited | HalfOpen => None,
        }
    }

    /// Timeouts alone may be an outage, or flakiness.
    fn suspects_a_queue(&self, now: Time) -> bool {
        self.limiter.has_seen_a_queue(now)
            || self.limiter.has_glimpsed_a_queue() && self.health.is_in_doubt()
    }

    fn weigh(&mut self, failed: bool, Timing { took, limit }: Timing, now: Time) {
        let mut goal = self.goal(limit);
        // With nothing failing, only a queue that keeps growing is worth a refusal.
        if limit == Nanos::MAX && self.limiter.size().is_none() {
            self.first_late = (took >= goal).then(|| self.first_late.unwrap_or(took));
            goal = self.first_late.map_or(goal, |first| first.times(2));
        }
        // A proxy or a client's own timeout may end an attempt before ours does.
        if failed && took <= self.limiter.slow_after(goal) && took < goal {
            return;
        }
        // A process with few calls sees no success during any timeout, so it goes by their usual runs.
        if failed && self.limiter.size().is_some() && self.health.expects_a_timeout() {
            return;
        }
        if !failed {
            self.latency.learn(took);
        }
        let sample =
            LatencySample { latency: took, goal, in_flight: self.permits, dropped: failed };
        self.limiter.observe(sample, now);
    }

    fn goal(&self, time_limit: Nanos) -> Nanos {
        match self.limiter.baseline() {
            Some(baseline) if time_limit == Nanos::MAX => baseline.times(BASELINES).max(RECENT),
            _ => time_limit,
        }
    }
}
