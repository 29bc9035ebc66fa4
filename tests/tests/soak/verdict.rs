//! Sets the library's books against the callers' and the ledger.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use resilience_core::{Event, snapshot, subscribe};
use resilience_tests::redis_support::until;
use resilience_tests::{ms, secs};
use tokio::time::{Instant, sleep};

use crate::HEAP;
use crate::callers::{ENDINGS, Ending, LONG_STREAMS, TOLD};
use crate::replicas::{Replicas, WRONG_PRIORITIES};
use crate::tenants;

const MOST_GROWTH_MB: f64 = 2.0;

/// Each must have happened, or the run proves nothing of its mechanism.
const EXPECTED: [&str; 15] = [
    "retry",
    "hedge",
    "timeout",
    "refused: breaker_open",
    "refused: bulkhead_full",
    "refused: rate_limited",
    "shed",
    "stream: idle",
    "stream: bulkhead_full",
    "stream: rate_limited",
    "breaker: down",
    "gave up: stopped",
    "key: replayed",
    "pause",
    "Redis lost",
];

pub struct Verdict {
    seen: Arc<Mutex<BTreeMap<String, u64>>>,
    writes: usize,
    round_began: Instant,
    quota_spent: Vec<f64>,
    heap_mb: Vec<f64>,
}

fn describe(event: &Event) -> Option<String> {
    Some(match event {
        Event::Retry { .. } => "retry".into(),
        Event::Hedge { .. } => "hedge".into(),
        Event::Timeout { limit, .. } if *limit == ms(100) => "stream: idle".into(),
        Event::Refusal { function, kind, .. } if function == "stream" => format!("stream: {kind}"),
        Event::Timeout { .. } => "timeout".into(),
        Event::Refusal { function, by, .. } if function == by => "shed".into(),
        Event::Refusal { kind, .. } => format!("refused: {kind}"),
        Event::BreakerTransition { cause, .. } => format!("breaker: {cause}"),
        Event::GiveUp { reason, .. } => format!("gave up: {reason}"),
        Event::Idempotency { outcome, .. } => format!("key: {outcome}"),
        Event::RateLimitPaused { .. } => "pause".into(),
        Event::FleetLink { connected: false, .. } => "Redis lost".into(),
        _ => return None,
    })
}

impl Verdict {
    pub fn start() -> Self {
        let verdict = Self {
            seen: Arc::default(),
            writes: 0,
            round_began: Instant::now(),
            quota_spent: vec![],
            heap_mb: vec![],
        };
        let seen = Arc::clone(&verdict.seen);
        subscribe(move |event| {
            if let Some(what) = describe(event) {
                *seen.lock().unwrap().entry(what).or_default() += 1;
            }
        });
        verdict
    }

    pub async fn close_round(&mut self, replicas: &Replicas) {
        self.quota_spent.push(tenants::settle(self.round_began.elapsed()));
        // Requests whose callers left may still be on their way.
        sleep(secs(1)).await;
        until(|| {
            let figures = snapshot();
            figures.bulkheads.iter().all(|it| (it.available, it.waiting) == (it.max_concurrent, 0))
                && figures.bulkheads.iter().all(|it| it.full_keys.is_empty())
                && figures.rate_limits.iter().all(|limit| limit.waiting == 0)
                && figures.fleet.unwrap().connected
        })
        .await;
        self.check_ledger(replicas);
        check_counters();
        assert_eq!(
            *WRONG_PRIORITIES.lock().unwrap(),
            BTreeMap::new(),
            "requests that changed their priority"
        );
        let stats = HEAP.stats();
        self.heap_mb.push((stats.bytes_allocated as f64 - stats.bytes_deallocated as f64) / 1e6);
        self.round_began = Instant::now();
    }

    fn check_ledger(&mut self, replicas: &Replicas) {
        let ledger = take(&mut *replicas.ledger.lock().unwrap());
        for (order, writes) in &ledger {
            assert_eq!(*writes, 1, "writes of order {order}");
        }
        for (order, was_written) in TOLD.lock().unwrap().take().unwrap() {
            assert_eq!(ledger.contains_key(&order), was_written, "whether {order} was written");
        }
        self.writes += ledger.len();
    }

    pub fn finish(self) {
        let (seen, calls) = (self.seen.lock().unwrap(), ENDINGS.lock().unwrap());
        let succeeded = calls.iter().filter(|(key, _)| key.1 == Ending::Succeeded);
        let (calls, succeeded): (u64, u64) = (calls.values().sum(), succeeded.map(|it| it.1).sum());
        println!("{calls} calls, {succeeded} successes, {} writes: {seen:#?}", self.writes);
        println!("Live heap after each round, in MB: {:.1?}", self.heap_mb);
        let long_streams = LONG_STREAMS.load(Relaxed);
        println!(
            "{long_streams} long streams. Share of a tenant's quota: {:.2?}",
            self.quota_spent
        );
        assert!(long_streams > 0, "progress never renewed a stream's retries");
        for what in EXPECTED {
            assert!(seen.contains_key(what), "there was no {what:?}");
        }
        let growth = self.heap_mb.last().unwrap() - self.heap_mb[0];
        assert!(growth < MOST_GROWTH_MB, "the heap grew");
    }
}

fn check_counters() {
    let (figures, mut books) = (snapshot(), BTreeMap::new());
    for name in ["read", "pay", "post", "stream", "block"] {
        let function = figures.function(name).unwrap();
        let give_ups = function.give_ups.iter().map(|(why, count)| (Ending::GaveUp(*why), *count));
        let others =
            [(Ending::Succeeded, function.successes), (Ending::Dropped, function.cancelled)];
        let endings: Vec<_> = give_ups.chain(others).filter(|(_, count)| *count > 0).collect();
        assert_eq!(function.calls, endings.iter().map(|it| it.1).sum::<u64>(), "calls of {name}");
        books.extend(endings.into_iter().map(|(ending, count)| ((name, ending), count)));
    }
    assert_eq!(books, *ENDINGS.lock().unwrap());
}
