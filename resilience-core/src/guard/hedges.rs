//! What a function's hedged calls learn from each other: how many may hedge, and what is slow.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::budget::{Bucket, Income};
use crate::base::sync::Mutex;
use crate::base::time::Nanos;

/// Failures earn none, so hedges dry up on an overloaded server.
const ALLOWANCE: Income = Income { ratio: 0.1, per_second: 0.0, burst: 20 };
/// The latest times that are kept, and how many come between two looks at them.
const SAMPLES: usize = 400;
const STRIDE: usize = 20;

#[derive(Debug)]
pub(crate) struct Hedges {
    pub(crate) bucket: Bucket,
    /// With the number ever recorded.
    recent: Mutex<(Vec<Nanos>, usize)>,
    /// In nanoseconds, or `u64::MAX` until it is known.
    p95: AtomicU64,
}

impl Default for Hedges {
    fn default() -> Self {
        Self {
            bucket: Bucket::new(ALLOWANCE).holding(1),
            recent: Mutex::default(),
            p95: u64::MAX.into(),
        }
    }
}

impl Hedges {
    pub(crate) fn p95(&self) -> Nanos {
        Nanos::new(self.p95.load(Relaxed))
    }

    /// A time that is dropped because another thread is recording is not missed.
    pub(crate) fn record(&self, took: Nanos) {
        let Ok(mut recent) = self.recent.try_lock() else { return };
        let (times, count) = &mut *recent;
        match times.get_mut(*count % SAMPLES) {
            Some(oldest) => *oldest = took,
            None => times.push(took),
        }
        *count = count.wrapping_add(1);
        if *count % STRIDE == 0 {
            let rank = times.len() * 95 / 100;
            self.p95.store(times.clone().select_nth_unstable(rank).1.nanos(), Relaxed);
        }
    }
}
