//! `delay` and `Policy::waits`.

use std::time::Duration;

use resilience_core::{Backoff, Config, GiveUpReason, Policy, attempt, resilient, test_util};
use resilience_tests::{Fault, Script, give_ups, ms, secs, waits};

const WAITS: [Duration; 3] = [secs(5), secs(300), secs(1_800)];

#[resilient(retries = WAITS.len(), delay = |retry| WAITS[retry as usize], policy = "listed")]
async fn listed(script: &Script) -> Result<(), Fault> {
    script.call()
}

#[tokio::test(start_paused = true)]
async fn a_schedule_is_exact_and_is_not_asked_about_a_retry_that_is_not_made() {
    let env = test_util::isolate();
    listed(&Script::always(Fault::Down)).await.unwrap_err();
    assert_eq!(waits(&env), WAITS);
}

#[tokio::test(start_paused = true)]
async fn hints_and_deadlines_still_apply() {
    let env = test_util::isolate();
    Config::new().policy("listed", Policy::new().total_timeout(secs(1_000))).install().unwrap();
    listed(&Script::always(Fault::Busy(secs(20)))).await.unwrap_err();
    assert_eq!(
        (waits(&env), give_ups(&env)),
        (vec![secs(20), secs(300)], vec![GiveUpReason::OutOfTime])
    );
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_sets_a_backoff_overrides_it() {
    let env = test_util::isolate();
    Config::new().policy("listed", Policy::new().backoff(Backoff::Exponential)).install().unwrap();
    listed(&Script::failing(2)).await.unwrap();
    assert_eq!(waits(&env), [ms(100), ms(200)]);
}

#[tokio::test(start_paused = true)]
async fn it_follows_turned_down_values_timeouts_and_checkpoints() {
    #[resilient(timeout = "1s", retry_ok_if = |done| !done, delay = |retry| step * (retry + 1))]
    async fn poll(step: Duration) -> Result<bool, Fault> {
        match attempt::number() {
            2 => std::future::pending().await,
            3 => attempt::checkpoint(),
            _ => {}
        }
        Ok(attempt::number() == 4)
    }
    let env = test_util::isolate();
    assert_eq!(poll(secs(2)).await, Ok(true));
    assert_eq!(waits(&env), [2, 4, 2].map(secs));
}

#[tokio::test(start_paused = true)]
async fn the_longest_delay_does_not_panic() {
    #[resilient(delay = |_| Duration::MAX, retry_for = "1h")]
    async fn never(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    assert_eq!(never(&Script::failing(1)).await, Err(Fault::Down));
}

#[tokio::test(start_paused = true)]
async fn waits_end_with_the_retries_or_the_time() {
    let _env = test_util::isolate();
    let doubling =
        Policy::new().backoff(Backoff::Exponential).base_delay(secs(1)).max_delay(secs(4));
    let all =
        |policy: Policy| policy.waits().take(6).map(|wait| wait.as_secs()).collect::<Vec<_>>();
    assert_eq!(all(doubling.clone()), [1, 2]);
    let unlimited = doubling.retries(u32::MAX);
    assert_eq!(all(unlimited.clone()), [1, 2, 4, 4, 4, 4]);
    assert_eq!(all(unlimited.clone().retry_for(secs(7))), [1, 2, 4]);

    let mut waits = unlimited.total_timeout(secs(7)).waits();
    tokio::time::advance(secs(5)).await;
    assert_eq!([waits.next(), waits.next(), waits.next()], [Some(secs(1)), None, None]);
}

#[test]
fn waits_follow_a_named_policy_and_need_no_runtime() {
    let _env = test_util::isolate();
    let policy = Policy::named("own_loop");
    Config::new().policy("own_loop", Policy::new().retries(7)).install().unwrap();
    assert_eq!(policy.waits().count(), 7);
}
