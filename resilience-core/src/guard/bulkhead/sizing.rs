//! How many slots a bulkhead has, and who may wait for one: by its config, and by its limiter.

use super::BulkheadConfig;
use super::config::{DEFAULT_CONCURRENT, MAX_CONCURRENT};
use crate::base::time::{Nanos, Time};
use crate::guard::limiter::{LatencySample, Limiter, Reach};

/// A new limit may be a mistake, and finding that out takes about this many round trips.
const TRIAL_ROUNDS: u64 = 4;

#[derive(Debug)]
pub(super) struct Sizing {
    pub(super) config: BulkheadConfig,
    /// The `max_latency` of a server's layer. A config overrides it, and no install removes it.
    pub(super) from_layer: Option<Nanos>,
    pub(super) limiter: Limiter,
    /// When the latest success ended, if it was not slow.
    quick_at: Option<Time>,
    refused_at: Option<Time>,
}

impl Default for Sizing {
    fn default() -> Self {
        let limiter = Limiter::new(Reach::All);
        Self {
            config: BulkheadConfig::new(),
            from_layer: None,
            limiter,
            quick_at: None,
            refused_at: None,
        }
    }
}

impl Sizing {
    pub(super) fn max_latency(&self) -> Option<Nanos> {
        self.config.max_latency.or(self.from_layer)
    }

    pub(super) fn ceiling(&self) -> u32 {
        let default =
            if self.max_latency().is_some() { MAX_CONCURRENT } else { DEFAULT_CONCURRENT };
        self.config.max_concurrent.unwrap_or(default)
    }

    /// What the limiter allows, while it is holding back. Never below one: a server that rests
    /// serves nobody.
    pub(super) fn limit(&self) -> Option<u32> {
        self.limiter.size().map(|size| (size as u32).clamp(1, self.ceiling()))
    }

    pub(super) fn slots(&self) -> u32 {
        self.limit().unwrap_or(self.ceiling())
    }

    pub(super) fn configure(&mut self, config: &BulkheadConfig) {
        self.config = config.clone();
        if self.max_latency().is_none() {
            self.limiter = Limiter::new(Reach::All);
        }
    }

    /// How long an attempt that finds the limit full is held. Once one has been held in vain, the
    /// overload is real, and the rest are refused at once for as long as it lasts.
    pub(super) fn patience(&self, now: Time) -> Nanos {
        let patience = self.limiter.round_trip().times(TRIAL_ROUNDS);
        let is_real = self.refused_at.is_some_and(|last| now - last < patience);
        if is_real || self.slots() >= self.ceiling() { Nanos::ZERO } else { patience }
    }

    pub(super) fn note_refusal(&mut self, now: Time) {
        self.limiter.confirm();
        self.refused_at = self.limit().map(|_| now);
    }

    /// Learns from an attempt that has ended. One that began before `max_latency` was set has no time.
    pub(super) fn observe(&mut self, succeeded: bool, latency: Nanos, in_flight: u32, now: Time) {
        let Some(goal) = self.max_latency().filter(|_| latency > Nanos::ZERO) else { return };
        let is_slow = latency > self.limiter.slow_after(goal);
        if succeeded {
            self.quick_at = (!is_slow).then_some(now);
        } else if !is_slow || self.quick_at.is_some_and(|at| now - at < latency.divided_by(2)) {
            // A quick failure is no sign of health. A slow one among quick successes has waited for
            // something of its own.
            return;
        }
        self.limiter.observe(LatencySample { latency, goal, in_flight, dropped: !succeeded }, now);
        let is_queueing =
            self.limiter.is_late(now) && (!succeeded || self.limiter.is_worsening(latency));
        if self.limit().is_none() && is_queueing && self.limiter.would_bind(in_flight) {
            self.limiter.start(in_flight, now);
        }
    }
}
