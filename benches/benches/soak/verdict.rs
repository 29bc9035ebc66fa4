//! Prints what the run did, and fails unless the library's account of it is the same.

use std::collections::BTreeMap;
use std::ops::Range;

use resilience_core::GiveUpReason;
use resilience_core::snapshot::{Snapshot, snapshot};

use crate::load::{CALLERS, CALLS, Count, Run, TALLIES, Tally};

const MB: f64 = 1e6;
/// Under half a byte for each call between the early samples and the late ones.
const MOST_GROWTH: f64 = 2.0 * MB;

pub fn check(run: &Run) {
    let Run { took, reloads, peak_in_flight, left_over, .. } = *run;
    let figures = snapshot();
    println!("\n{CALLS} calls in {took:.1?}, {peak_in_flight} at once, {reloads} reloads");
    let total = |count: fn(&Tally) -> &Count| TALLIES.iter().map(|t| count(t).get()).sum::<u64>();
    let reached_body = total(|t| &t.reached_body);
    for (what, count) in [
        ("ran their body", reached_body),
        ("succeeded", total(|t| &t.successes)),
        ("  on a retry", total(|t| &t.saved_by_retry)),
        ("cancelled", total(|t| &t.cancelled)),
        ("failed permanently", total(|t| &t.permanent)),
        ("out of retries", total(|t| &t.retries_exhausted)),
        ("out of budget", total(|t| &t.budget_exhausted)),
        ("breaker open", total(|t| &t.breaker_open)),
        ("bulkhead full", total(|t| &t.bulkhead_full)),
    ] {
        println!("  {what:<19}{count:>9}{:>7.2}%", 100.0 * count as f64 / CALLS as f64);
    }
    let (bodies, timeouts) = (total(|t| &t.bodies), total(|t| &t.timeouts));
    let opened: u64 = figures.breakers.iter().map(|breaker| breaker.times_opened).sum();
    println!("  {bodies} bodies run, {timeouts} timeouts, {opened} breaker openings");
    let (early, late) = (median_heap(run, 0.15..0.4), median_heap(run, 0.7..0.95));
    println!(
        "Live heap: {:.1} MB early, {:.1} MB late, {:.1} MB left over at the end",
        early / MB,
        late / MB,
        left_over / MB
    );

    assert_eq!((total(|t| &t.calls), peak_in_flight), (CALLS, CALLERS), "calls, and their peak");
    assert!(reached_body > CALLS / 4 * 3, "too many calls were refused to prove much");
    assert!(timeouts > 0 && opened > 0, "the faults did not bite");
    assert!(total(|t| &t.budget_exhausted) > 0, "no budget ran dry");
    compare(&figures, "pooled", &TALLIES[0]);
    compare(&figures, "keyed", &TALLIES[1]);
    for bulkhead in &figures.bulkheads {
        let free = (bulkhead.available, bulkhead.waiting);
        assert_eq!(free, (bulkhead.max_concurrent, 0), "slots and waiters of {}", bulkhead.name);
    }
    assert!(late - early < MOST_GROWTH, "the heap grew");
    assert!(left_over < MOST_GROWTH, "the heap did not come back");
    println!("Every call ended, the counters match, every slot is back and the heap is flat.");
}

fn median_heap(run: &Run, progress: Range<f64>) -> f64 {
    let samples = run.heap.iter().filter(|(at, _)| progress.contains(at));
    let mut bytes: Vec<_> = samples.map(|&(_, bytes)| bytes).collect();
    bytes.sort_by(f64::total_cmp);
    bytes[bytes.len() / 2]
}

fn compare(figures: &Snapshot, name: &str, tally: &Tally) {
    let function = figures.function(name).unwrap();
    let bulkhead = figures.bulkhead(name);
    for (what, theirs, ours) in [
        ("calls", function.calls, &tally.calls),
        ("successes", function.successes, &tally.successes),
        ("saved by a retry", function.saved_by_retry, &tally.saved_by_retry),
        ("cancelled", function.cancelled, &tally.cancelled),
        ("timeouts", function.timeouts, &tally.timeouts),
        ("budget refusals", figures.budget(name).unwrap().refused, &tally.budget_exhausted),
        ("bulkhead refusals", bulkhead.map_or(0, |pool| pool.refused), &tally.bulkhead_full),
    ] {
        assert_eq!(theirs, ours.get(), "{what} of {name}");
    }
    let mut give_ups = BTreeMap::from([
        (GiveUpReason::Permanent, tally.permanent.get()),
        (GiveUpReason::RetriesExhausted, tally.retries_exhausted.get()),
        (GiveUpReason::BreakerOpen, tally.breaker_open.get()),
        (GiveUpReason::BulkheadFull, tally.bulkhead_full.get()),
        (GiveUpReason::BudgetExhausted, tally.budget_exhausted.get()),
    ]);
    give_ups.retain(|_, count| *count > 0);
    assert!(
        bulkhead.is_none() || tally.bulkhead_full.get() > 0,
        "the bulkhead of {name} was never full"
    );
    assert_eq!(function.give_ups, give_ups, "give-ups of {name}");
    let ended = function.successes + give_ups.values().sum::<u64>() + function.cancelled;
    assert_eq!(function.calls, ended, "endings of {name}");

    // An attempt can end in the bulkhead's queue, where no body sees it.
    let unseen = tally.timeouts.get() + tally.cancelled.get() + tally.breaker_open.get();
    let possible = tally.bodies.get()..=tally.bodies.get() + bulkhead.map_or(0, |_| unseen);
    assert!(possible.contains(&function.attempts), "attempts of {name}: {function:?}, {tally:?}");
}
