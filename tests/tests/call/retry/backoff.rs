use std::time::Duration;

use resilience_core::{Backoff, resilient, test_util};
use resilience_tests::{Fault, Script, ms, secs, waits};
use tokio::time::Instant;

const ALL: [Backoff; 6] = [
    Backoff::None,
    Backoff::Constant,
    Backoff::Exponential,
    Backoff::EqualJitter,
    Backoff::FullJitter,
    Backoff::DecorrelatedJitter,
];

#[resilient(retries = retries, backoff = backoff, base_delay = base, max_delay = cap, budget = false)]
async fn call(
    retries: u32,
    backoff: Backoff,
    base: Duration,
    cap: Duration,
    fault: Fault,
) -> Result<(), Fault> {
    Err(fault)
}

async fn waits_of(
    retries: u32,
    backoff: Backoff,
    base: Duration,
    cap: Duration,
    fault: Fault,
) -> Vec<Duration> {
    let env = test_util::isolate();
    env.seed(7);
    call(retries, backoff, base, cap, fault).await.unwrap_err();
    waits(&env)
}

#[tokio::test(start_paused = true)]
async fn exponential_doubles_up_to_twenty_times_the_base() {
    #[resilient(retries = 6, backoff = "exponential", base_delay = "50ms")]
    async fn call(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let (_env, script) = (test_util::isolate(), Script::always(Fault::Down));
    call(&script).await.unwrap_err();
    assert_eq!(script.times(), [0, 50, 150, 350, 750, 1550, 2550].map(ms));
}

#[tokio::test(start_paused = true)]
async fn there_is_no_wait_after_the_last_attempt() {
    #[resilient(retries = 2, backoff = "constant", base_delay = "1s")]
    async fn call() -> Result<(), Fault> {
        Err(Fault::Down)
    }
    let (_env, start) = (test_util::isolate(), Instant::now());
    call().await.unwrap_err();
    assert_eq!(start.elapsed(), secs(2));
}

#[tokio::test(start_paused = true)]
async fn jitter_spreads_over_its_whole_range() {
    for (backoff, low) in [(Backoff::FullJitter, 0), (Backoff::EqualJitter, 500)] {
        let waits = waits_of(500, backoff, secs(1), secs(1), Fault::Down).await;
        let (least, most) = (*waits.iter().min().unwrap(), *waits.iter().max().unwrap());
        assert!((ms(low)..ms(low + 20)).contains(&least), "{backoff}: {least:?}");
        assert!((ms(980)..=secs(1)).contains(&most), "{backoff}: {most:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn decorrelated_jitter_grows_from_the_previous_wait() {
    let waits = waits_of(200, Backoff::DecorrelatedJitter, ms(10), secs(1), Fault::Down).await;
    let mut previous = ms(10);
    for &wait in &waits {
        assert!((ms(10)..=secs(1).min(previous * 3)).contains(&wait));
        previous = wait;
    }
    assert!(waits.contains(&secs(1)));
}

#[tokio::test(start_paused = true)]
async fn extreme_delays_stay_within_the_cap() {
    let nano = Duration::from_nanos(1);
    let pairs = [
        (ms(0), secs(1)),
        (nano, secs(1)),
        (secs(1), secs(1)),
        (Duration::MAX, secs(1)),
        (secs(1), ms(0)),
    ];
    for backoff in ALL {
        for (base, cap) in pairs {
            let waits = waits_of(70, backoff, base, cap, Fault::Down).await;
            assert_eq!(waits.len(), 70);
            assert!(waits.iter().all(|wait| *wait <= cap), "{backoff} {base:?} {cap:?}");
        }
    }
    assert_eq!(waits_of(70, Backoff::Exponential, nano, secs(1), Fault::Down).await[69], secs(1));
}

#[tokio::test(start_paused = true)]
async fn the_longest_duration_saturates_everywhere() {
    const MAX: Duration = Duration::MAX;
    #[resilient(
        backoff = backoff, base_delay = MAX, max_delay = MAX, timeout = MAX, total_timeout = MAX, max_retry_after = MAX
    )]
    async fn call(backoff: Backoff, script: &Script) -> Result<(), Fault> {
        tokio::task::yield_now().await;
        script.call()
    }
    for backoff in ALL {
        let (_env, script) = (test_util::isolate(), Script::always(Fault::Busy(MAX)));
        assert!(tokio::time::timeout(secs(86_400), call(backoff, &script)).await.is_err());
        assert_eq!(script.calls(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_longer_of_hint_and_backoff_is_waited() {
    let hinted = |backoff, hint| waits_of(200, backoff, secs(1), secs(1), Fault::Busy(hint));
    assert_eq!(hinted(Backoff::Constant, secs(5)).await, [secs(5); 200]);
    assert_eq!(hinted(Backoff::Constant, ms(5)).await, [secs(1); 200]);
    let stretched = hinted(Backoff::FullJitter, secs(5)).await;
    assert!(stretched.iter().all(|wait| (secs(5)..=secs(6)).contains(wait)));
    assert!(stretched.iter().any(|wait| *wait > ms(5_900)));
}

#[tokio::test(start_paused = true)]
async fn a_zero_wait_still_yields() {
    let _env = test_util::isolate();
    let mut retrying = Box::pin(call(1, Backoff::None, ms(0), ms(0), Fault::Down));
    assert!(futures::poll!(&mut retrying).is_pending());
    assert!(futures::poll!(&mut retrying).is_ready());
}
