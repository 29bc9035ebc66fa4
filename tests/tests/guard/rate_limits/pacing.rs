//! When attempts start.

use proptest::prelude::*;
use resilience_tests::seeded;

use crate::rate_limits::*;

#[tokio::test(start_paused = true)]
async fn four_times_the_quota_uses_all_of_it_and_no_more() {
    let (_env, log) = limited(per_second(50));
    let mut calls = Vec::new();
    for id in 0..12_000 {
        calls.extend(log.spawn(id..id + 1));
        sleep(ms(5)).await;
    }
    let refused = kinds(calls).await.iter().filter(|kind| **kind == REFUSED).count();
    // A minute's worth, and the 30 seconds' worth that were in line at its end.
    assert_eq!(log.millis(), (0..4_500).map(|turn| turn * 20).collect::<Vec<_>>());
    assert_eq!((refused, status().refused), (7_500, 7_500));
}

#[tokio::test(start_paused = true)]
async fn a_burst_is_earned_back_and_no_more_is_saved() {
    let (_env, log) = limited(per_second(10).burst(3));
    kinds(log.spawn(0..5)).await;
    sleep(ms(9_800)).await;
    kinds(log.spawn(0..4)).await;
    assert_eq!(log.millis(), [0, 0, 0, 100, 200, 10_000, 10_000, 10_000, 10_100]);
}

#[tokio::test(start_paused = true)]
async fn every_rate_is_kept_by_a_crowd_and_by_one_caller() {
    let day = secs(86_400);
    for (attempts, period, calls) in
        [(1, day, 4), (7, secs(60), 15), (3_000, secs(1), 3_001), (100_000, secs(1), 20_001)]
    {
        for is_crowd in [true, false] {
            let config = RateLimitConfig::new().rate(attempts, period).max_wait(day * 9);
            let (_env, log) = limited(config);
            if is_crowd {
                kinds(log.spawn(0..calls)).await;
            } else {
                for id in 0..calls {
                    send(&log, id).await.unwrap();
                }
            }
            assert_eq!(log.times().len(), calls);
            for (turn, time) in (0..).zip(log.times()) {
                let due = period * turn / attempts;
                assert!((due..=due + ms(2)).contains(&time), "{attempts}: {turn} at {time:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_rate_reaches_those_in_line_and_grants_no_fresh_burst() {
    let (_env, log) = limited(per_second(1));
    let calls = log.spawn(0..6);
    sleep(ms(1_500)).await;
    install(per_second(10));
    sleep(ms(200)).await;
    install(per_second(10));
    install(per_second(2));
    kinds(calls).await;
    // Each change comes halfway to the next turn.
    assert_eq!(log.millis(), [0, 1_000, 1_550, 1_650, 1_950, 2_450]);
}

#[tokio::test(start_paused = true)]
async fn lifting_the_rate_frees_the_line() {
    let (_env, log) = limited(per_second(1));
    let calls = log.spawn(0..3);
    sleep(ms(100)).await;
    install(RateLimitConfig::new());
    kinds(calls).await;
    assert_eq!(log.millis(), [0, 100, 100]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_window_holds_more_than_its_share_and_the_burst(
        rate in prop_oneof![1..100u32, 100..100_000u32],
        burst in 1..6u32,
        steps in prop::collection::vec((0..8usize, prop_oneof![0..4u64, 0..400u64], any::<bool>()), 1..25),
    ) {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let times = runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            let (_env, log) = limited(per_second(rate).burst(burst));
            let mut calls = log.spawn(0..1);
            for (arrivals, gap, drops) in steps {
                calls.extend(log.spawn(0..arrivals));
                // A jump of the clock makes timers late.
                if drops { tokio::time::advance(ms(gap)).await } else { sleep(ms(gap)).await }
                if drops {
                    calls[gap as usize % calls.len()].abort();
                }
            }
            futures::future::join_all(calls).await;
            log.times()
        });
        for (first, start) in times.iter().enumerate() {
            for (count, end) in (1..).zip(&times[first..]) {
                let share = (*end - *start + ms(2)).as_secs_f64() * f64::from(rate);
                prop_assert!(f64::from(count) <= share + f64::from(burst) + 1e-6, "{times:?}");
            }
        }
    }
}
