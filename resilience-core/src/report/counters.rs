//! A function's counters, sharded so that threads do not contend on them.
//!
//! A thread leases a shard for its lifetime. As that shard's only writer it needs no
//! atomic addition. Threads beyond the number of shards share one that does.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::event::GiveUpReason;
use crate::base::sync::{Mutex, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counter {
    Calls,
    FirstAttempts,
    Retries,
    Successes,
    SavedByRetry,
    Timeouts,
    Cancelled,
    Unrecognised,
    Hedges,
    Withheld,
    GaveUp(GiveUpReason),
}

const PLAIN: usize = 10;
/// The cell that counts a call and its first attempt in one write.
const ADMITTED_CALLS: usize = PLAIN + GiveUpReason::ALL.len();
const COUNTERS: usize = ADMITTED_CALLS + 1;

impl Counter {
    /// In the order of [`index`](Self::index).
    #[cfg(feature = "metrics")]
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        use Counter::*;
        let plain: [_; PLAIN] = [
            Calls,
            FirstAttempts,
            Retries,
            Successes,
            SavedByRetry,
            Timeouts,
            Cancelled,
            Unrecognised,
            Hedges,
            Withheld,
        ];
        plain.into_iter().chain(GiveUpReason::ALL.iter().copied().map(GaveUp))
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        match self {
            Self::Calls => 0,
            Self::FirstAttempts => 1,
            Self::Retries => 2,
            Self::Successes => 3,
            Self::SavedByRetry => 4,
            Self::Timeouts => 5,
            Self::Cancelled => 6,
            Self::Unrecognised => 7,
            Self::Hedges => 8,
            Self::Withheld => 9,
            Self::GaveUp(reason) => PLAIN + reason as usize,
        }
    }
}

static LEASABLE: LazyLock<usize> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(4, usize::from);
    (cores * 2).clamp(8, 256)
});
static FREE: LazyLock<Mutex<Vec<usize>>> = LazyLock::new(|| Mutex::new((0..*LEASABLE).collect()));

/// The lock on the free list orders one holder's writes before the next holder's.
struct Lease(Option<usize>);

impl Drop for Lease {
    fn drop(&mut self) {
        SHARD.set(usize::MAX);
        lock(&FREE).extend(self.0);
    }
}

thread_local! {
    static LEASE: Lease = Lease(lock(&FREE).pop().inspect(|shard| SHARD.set(*shard)));
    /// The leased shard, or else out of range. With no destructor, it is quicker to read than the lease.
    static SHARD: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Aligned to a pair of cache lines, which processors fetch together.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Shard([AtomicU64; COUNTERS]);

#[derive(Debug)]
pub(crate) struct Counters {
    leased: Box<[Shard]>,
    shared: Box<Shard>,
}

impl Counters {
    pub(crate) fn new() -> Self {
        Self { leased: (0..*LEASABLE).map(|_| Shard::default()).collect(), shared: Box::default() }
    }

    #[inline(always)]
    pub(crate) fn add(&self, counter: Counter) {
        self.add_at(counter.index());
    }

    /// Adds to both `Calls` and `FirstAttempts`.
    #[inline(always)]
    pub(crate) fn add_admitted_call(&self) {
        self.add_at(ADMITTED_CALLS);
    }

    #[inline(always)]
    fn add_at(&self, index: usize) {
        // Unlike `get`, this is inlined.
        match SHARD.try_with(Cell::get).ok().and_then(|shard| self.leased.get(shard)) {
            Some(Shard(cells)) => cells[index].store(cells[index].load(Relaxed) + 1, Relaxed),
            None => self.add_without_lease(index),
        }
    }

    #[cold]
    fn add_without_lease(&self, index: usize) {
        // Its first use takes a lease, for the next count.
        let _ = LEASE.try_with(|_| ());
        self.shared.0[index].fetch_add(1, Relaxed);
    }

    pub(crate) fn get(&self, counter: Counter) -> u64 {
        let sum = |index: usize| -> u64 {
            self.leased
                .iter()
                .chain([&*self.shared])
                .map(|shard| shard.0[index].load(Relaxed))
                .sum()
        };
        let is_shared = matches!(counter, Counter::Calls | Counter::FirstAttempts);
        sum(counter.index()) + if is_shared { sum(ADMITTED_CALLS) } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn counts_stay_exact_with_more_threads_than_shards() {
        let (counters, threads) = (Counters::new(), *LEASABLE + 4);
        let all_leased = Barrier::new(threads);
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| {
                    counters.add(Counter::Calls);
                    all_leased.wait();
                    (0..20_000).for_each(|_| counters.add(Counter::Retries));
                });
            }
        });
        assert_eq!(counters.get(Counter::Calls), threads as u64);
        assert_eq!(counters.get(Counter::Retries), threads as u64 * 20_000);
    }
}
