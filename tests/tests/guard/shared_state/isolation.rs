//! `test_util::isolate`.

use std::time::Duration;

use resilience_core::BreakerState::{Closed, Open};
use resilience_core::test_util::isolate;
use resilience_core::{Breaker, ErrorKind, Event, resilient};
use resilience_tests::{Fault, Script, secs, waits};
use tokio::time::Instant;

use crate::shared_state::payments::*;

#[resilient(retries = 4, base_delay = "10s")]
async fn jittered(script: &Script) -> Result<(), Fault> {
    script.call()
}

#[tokio::test(start_paused = true)]
async fn parallel_tests_do_not_share_a_breaker() {
    #[tokio::main(flavor = "current_thread", start_paused = true)]
    async fn other_test() {
        let _env = isolate_with(touchy());
        assert_opens_after(1).await;
    }
    let env = crate::shared_state::payments::isolate_with(crate::shared_state::payments::classic());
    std::thread::spawn(other_test).join().unwrap();
    assert_eq!(state(), Closed);
    assert_eq!(env.events(), []);
    assert_opens_after(20).await;
    std::thread::spawn(other_test).join().unwrap();
}

#[test]
fn dropping_the_guard_brings_back_the_registry_before_it() {
    let breaker = || Breaker::named("isolation");
    let outer = isolate();
    breaker().force_open();
    let inner = isolate();
    assert_eq!(breaker().state(), Closed);
    drop(inner);
    assert_eq!(breaker().state(), Open);
    drop(outer);
    assert_eq!(breaker().state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn seed_decides_the_jitter() {
    async fn waits_with(seed: u64) -> Vec<Duration> {
        let env = isolate();
        env.seed(seed);
        jittered(&Script::failing(4)).await.unwrap();
        waits(&env)
    }
    assert_eq!(waits_with(7).await, waits_with(7).await);
    assert_ne!(waits_with(7).await, waits_with(8).await);
}

#[tokio::test(start_paused = true)]
async fn no_delays_skips_backoff_and_hints_but_not_timeouts() {
    let env = isolate();
    env.no_delays();
    let start = Instant::now();
    let script = Script::new([Fault::Down, Fault::Busy(secs(30))]);
    jittered(&script).await.unwrap();
    assert_eq!(script.times(), [secs(0); 3]);
    assert_eq!(time_out().await.unwrap_err().kind(), Some(ErrorKind::Timeout));
    assert_eq!(start.elapsed(), secs(1));
}

#[tokio::test(start_paused = true)]
async fn events_come_oldest_first_and_stay() {
    let env = isolate();
    succeed(200).await;
    assert_eq!(env.events(), []);
    jittered(&Script::new([Fault::Down, Fault::Rejected])).await.unwrap_err();
    let events = env.events();
    let [Event::Retry { attempt: 1, label: "Down", .. }, give_up] = &events[..] else {
        panic!("{events:?}");
    };
    assert!(matches!(give_up, Event::GiveUp { attempts: 2, label: "Rejected", .. }));
    assert_eq!(env.events(), events);
}

#[tokio::test(start_paused = true)]
async fn jitter_is_the_same_in_every_run() {
    async fn waits_of_a_run() -> Vec<std::time::Duration> {
        let env = isolate();
        let policy = resilience_core::Policy::new().retries(5);
        policy.run(|| async { Err::<(), _>(Fault::Down) }).await.unwrap_err();
        resilience_tests::waits(&env)
    }
    let first = waits_of_a_run().await;
    assert_eq!((first.len(), first), (5, waits_of_a_run().await));
}
