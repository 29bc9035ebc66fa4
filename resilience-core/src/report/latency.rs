//! How long a function's recent attempts took. Without the feature `latency`, nothing is timed.

#[cfg(not(feature = "latency"))]
pub(crate) use self::absent::LatencyHistogram;
#[cfg(feature = "latency")]
pub(crate) use self::present::LatencyHistogram;
use crate::base::time::Nanos;

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "latency"), allow(dead_code))]
pub(crate) struct Summary {
    pub(crate) answered: u64,
    pub(crate) timed_out: u64,
    pub(crate) p50: Option<Nanos>,
    pub(crate) p99: Option<Nanos>,
}

#[cfg(feature = "latency")]
mod present {
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;

    use hdrhistogram::Histogram;

    use super::{Nanos, Summary};
    use crate::base::sync::{Mutex, lock};

    /// The older of two batches is dropped when the newer is full, so old outages are forgotten.
    const BATCH: u64 = 10_000;
    /// Slower attempts are counted as this slow. It bounds a histogram at 16 KiB.
    const LONGEST_MICROS: u64 = 24 * 3_600 * 1_000_000;

    #[derive(Debug)]
    struct Batch {
        micros: Histogram<u32>,
        timed_out: u64,
    }

    impl Batch {
        fn new() -> Self {
            let micros = Histogram::new_with_max(LONGEST_MICROS, 2).expect("constant bounds");
            Self { micros, timed_out: 0 }
        }
    }

    #[derive(Debug, Default)]
    pub(crate) struct LatencyHistogram {
        enabled: AtomicBool,
        /// Oldest first.
        batches: Mutex<Vec<Batch>>,
    }

    impl LatencyHistogram {
        #[inline]
        pub(crate) fn is_enabled(&self) -> bool {
            self.enabled.load(Relaxed)
        }

        pub(crate) fn enable(&self, enabled: bool) {
            if self.enabled.swap(enabled, Relaxed) != enabled {
                self.clear();
            }
        }

        pub(crate) fn clear(&self) {
            lock(&self.batches).clear();
        }

        /// `None` is an attempt that timed out, whose latency is not known.
        pub(crate) fn record(&self, took: Option<Nanos>) {
            let mut batches = lock(&self.batches);
            if batches.last().is_none_or(|newest| newest.micros.len() + newest.timed_out >= BATCH) {
                let stale = batches.len().saturating_sub(1);
                batches.drain(..stale);
                batches.push(Batch::new());
            }
            let Some(newest) = batches.last_mut() else { return };
            match took {
                Some(took) => newest.micros.saturating_record(took.nanos() / 1_000),
                None => newest.timed_out += 1,
            }
        }

        pub(crate) fn summary(&self) -> Option<Summary> {
            let mut all = self.is_enabled().then(Batch::new)?;
            for batch in lock(&self.batches).iter() {
                all.micros += &batch.micros;
                all.timed_out += batch.timed_out;
            }
            let (answered, timed_out) = (all.micros.len(), all.timed_out);
            let percentile = |percent: u64| {
                let (rank, mut seen) = (((answered + timed_out) * percent).div_ceil(100), 0);
                let found = all.micros.iter_recorded().find(|value| {
                    seen += value.count_since_last_iteration();
                    seen >= rank
                });
                found.map(|value| Nanos::new(value.value_iterated_to() * 1_000))
            };
            Some(Summary { answered, timed_out, p50: percentile(50), p99: percentile(99) })
        }
    }
}

#[cfg(not(feature = "latency"))]
mod absent {
    use super::{Nanos, Summary};

    #[derive(Debug, Default)]
    pub(crate) struct LatencyHistogram {}

    impl LatencyHistogram {
        #[inline]
        pub(crate) fn is_enabled(&self) -> bool {
            false
        }

        pub(crate) fn enable(&self, _: bool) {}

        pub(crate) fn clear(&self) {}

        pub(crate) fn record(&self, _: Option<Nanos>) {}

        pub(crate) fn summary(&self) -> Option<Summary> {
            None
        }
    }
}
