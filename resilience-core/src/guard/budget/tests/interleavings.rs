//! The real bucket, compiled a second time on loom's primitives.

#![allow(clippy::duplicate_mod, dead_code)]

#[path = "../bucket.rs"]
mod bucket;

use std::sync::Arc;

use self::bucket::Bucket;
use crate::base::time::Time;
use crate::guard::budget::BudgetConfig;
use crate::test_support::{check, loom_sync as sync, race};

const START: Time = Time(0);

fn emptied(config: &BudgetConfig) -> Arc<Bucket> {
    let bucket = Arc::new(Bucket::new(config.share_of(1)));
    while bucket.take(START) {}
    bucket
}

#[test]
fn no_token_is_made_or_lost() {
    check(|| {
        let bucket = emptied(&BudgetConfig::new().ratio(0.75).per_second(0.0).burst(2));
        let taken = race(&bucket, 2, |bucket, _| {
            bucket.earn();
            bucket.take(START)
        });
        assert_eq!(taken.into_iter().filter(|taken| *taken).count(), 1);
        assert_eq!(bucket.balance(1, START).0, 0.5);
    });
}

#[test]
fn time_is_paid_once_whatever_the_order_of_readings() {
    check(|| {
        let bucket = emptied(&BudgetConfig::new().ratio(0.5).per_second(0.5).burst(3));
        let taken = race(&bucket, 3, |bucket, thread| match thread {
            0 => {
                bucket.earn();
                false
            }
            1 => bucket.take(Time(2_000_000_000)),
            _ => bucket.take(Time(4_000_000_000)),
        });
        assert_eq!(taken, [false, true, true]);
        assert_eq!(bucket.balance(1, Time(4_000_000_000)).0, 0.5);
    });
}

#[test]
fn a_lowered_burst_holds_against_a_racing_success() {
    check(|| {
        let config = || BudgetConfig::new().ratio(3.0).per_second(0.0);
        let bucket = emptied(&config().burst(3));
        race(&bucket, 2, move |bucket, thread| match thread {
            0 => bucket.configure(config().burst(1).share_of(1), START),
            _ => _ = bucket.earn(),
        });
        assert_eq!([bucket.take(START), bucket.take(START)], [true, false]);
    });
}
