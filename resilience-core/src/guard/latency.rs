//! How long answers have lately taken.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::time::Nanos;

/// About how many answers each figure remembers.
const MEAN_OF: u64 = 16;
const SLOWEST_OF: u64 = 64;

/// It takes no lock, so a racing update may be lost. Both figures are zero until a first answer.
#[derive(Debug, Default)]
pub(crate) struct Latency {
    mean: AtomicU64,
    slowest: AtomicU64,
}

impl Latency {
    pub(crate) fn learn(&self, took: Nanos) {
        let (took, mean, slowest) = (took.nanos(), self.mean().nanos(), self.slowest().nanos());
        let mean = if slowest == 0 { took } else { mean - mean / MEAN_OF + took / MEAN_OF };
        self.mean.store(mean, Relaxed);
        self.slowest.store(took.max(slowest - slowest.saturating_sub(took) / SLOWEST_OF), Relaxed);
    }

    pub(crate) fn mean(&self) -> Nanos {
        Nanos::new(self.mean.load(Relaxed))
    }

    /// It jumps up to a slow answer, and then sinks.
    pub(crate) fn slowest(&self) -> Nanos {
        Nanos::new(self.slowest.load(Relaxed))
    }
}
