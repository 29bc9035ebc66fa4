//! What a layer shows of itself: events, metrics and warnings.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::name::Name;
use crate::base::text::one_line;
use crate::base::time::{Nanos, Time};
use crate::report::environment::report;
use crate::report::event::{Event, KeyOutcome};

/// An outage fails every operation in the same way.
const WARNING_GAP: Nanos = Nanos::from_millis(1_000);
#[cfg(feature = "metrics")]
const METRIC: &str = "resilience_idempotency_total";

#[derive(Debug)]
pub(super) struct Reporter {
    service: Name,
    next_warning: AtomicI64,
    last_failure: AtomicI64,
}

impl Reporter {
    pub(super) fn new(service: &str) -> Self {
        let this = Self {
            service: Name::new(service),
            next_warning: i64::MIN.into(),
            last_failure: i64::MIN.into(),
        };
        #[cfg(feature = "metrics")]
        {
            metrics::describe_counter!(
                METRIC,
                "What became of requests with keys, and failures of their store."
            );
            KeyOutcome::ALL.iter().for_each(|outcome| this.count(*outcome, 0));
        }
        this
    }

    #[cfg(feature = "metrics")]
    fn count(&self, outcome: KeyOutcome, amount: u64) {
        let service = crate::report::gauges::label_value(&self.service);
        metrics::counter!(METRIC, "service" => service, "outcome" => outcome.as_str())
            .increment(amount);
    }

    pub(super) fn note(&self, outcome: KeyOutcome) {
        #[cfg(feature = "metrics")]
        self.count(outcome, 1);
        report(Event::Idempotency { service: self.service.clone(), outcome });
    }

    /// The store did not carry out an operation.
    pub(super) fn store_failed(&self, message: &str) {
        self.last_failure.store(Time::now().0, Relaxed);
        self.store_error(message);
    }

    pub(super) fn has_failed_within(&self, time: Nanos, now: Time) -> bool {
        now - Time(self.last_failure.load(Relaxed)) < time
    }

    pub(super) fn store_error(&self, message: &str) {
        self.note(KeyOutcome::StoreError);
        self.warn(message);
    }

    pub(super) fn warn(&self, message: &str) {
        let now = Time::now();
        let next = |due| (now.0 >= due).then_some((now + WARNING_GAP).0);
        if self.next_warning.fetch_update(Relaxed, Relaxed, next).is_ok() {
            tracing::warn!(target: "resilience", service = %self.service, "idempotency: {}", one_line(message, 500));
        }
    }
}
