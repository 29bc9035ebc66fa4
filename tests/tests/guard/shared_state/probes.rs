//! From open, through half-open, back to closed.

use futures::future::join_all;
use futures::poll;
use resilience_core::BreakerState::{Closed, HalfOpen, Open};
use resilience_core::TransitionCause::{
    FailureRate, OpenTimeElapsed, ProbeFailed, ProbesSucceeded,
};
use resilience_core::{BreakerConfig, ErrorKind, resilient};
use resilience_tests::{Fault, ms, secs, transitions};
use tokio::time::{advance, sleep, timeout};

use crate::shared_state::payments::*;

#[tokio::test(start_paused = true)]
async fn refuses_for_exactly_open_for() {
    let _env = isolate_with(touchy().open_for(secs(30)));
    fail(1).await;
    advance(secs(29)).await;
    assert_refused().await;
    advance(secs(1)).await;
    succeed(1).await;
    assert_eq!(state(), HalfOpen);
}

#[tokio::test(start_paused = true)]
async fn default_admits_three_probes_after_five_seconds() {
    let _env =
        crate::shared_state::payments::isolate_with(crate::shared_state::payments::classic());
    fail(20).await;
    advance(ms(4_999)).await;
    assert_eq!(state(), Open);
    advance(ms(1)).await;
    let replies = join_all((0..5).map(|_| answer(secs(1), Ok(())))).await;
    assert_eq!(replies.iter().filter(|reply| reply.is_ok()).count(), 3);
    assert_eq!(state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn probe_failing_below_min_calls_reopens_and_probes_again() {
    let env = isolate_with(crate::shared_state::payments::classic());
    advance(secs(7)).await;
    fail(20).await;
    advance(secs(5)).await;
    succeed(2).await;
    assert_eq!(answer(secs(1), DOWN).await, DOWN);
    advance(ms(4_999)).await;
    assert_refused().await;
    advance(ms(1)).await;
    for _ in 0..3 {
        answer(secs(1), Ok(())).await.unwrap();
    }
    let expected = [
        (Closed, Open, FailureRate, secs(7)),
        (Open, HalfOpen, OpenTimeElapsed, secs(5)),
        (HalfOpen, Open, ProbeFailed, secs(1)),
        (Open, HalfOpen, OpenTimeElapsed, secs(5)),
        (HalfOpen, Closed, ProbesSucceeded, secs(3)),
    ];
    assert_eq!(history(&env), expected);
}

#[tokio::test(start_paused = true)]
async fn closing_starts_with_an_empty_window() {
    for config in
        [crate::shared_state::payments::classic(), BreakerConfig::new().time_window(secs(600))]
    {
        let _env = isolate_with(config);
        succeed(30).await;
        assert_opens_after(30).await;
        advance(secs(5)).await;
        succeed(3).await;
        assert_opens_after(20).await;
    }
}

#[tokio::test(start_paused = true)]
async fn probe_that_times_out_reopens() {
    let env = half_open(3).await;
    assert_eq!(time_out().await.unwrap_err().kind(), Some(ErrorKind::Timeout));
    assert_eq!(history(&env)[2..], [(HalfOpen, Open, ProbeFailed, secs(1))]);
}

#[tokio::test(start_paused = true)]
async fn slow_probe_reopens_when_slowness_is_a_signal() {
    let env = isolate_with(touchy().slow_calls(secs(1), 0.5));
    fail(1).await;
    advance(secs(5)).await;
    answer(secs(2), Ok(())).await.unwrap();
    assert_eq!(history(&env)[2..], [(HalfOpen, Open, ProbeFailed, secs(2))]);
}

async fn assert_one_more_probe_closes() {
    assert_eq!(state(), HalfOpen);
    succeed(1).await;
    assert_eq!(state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn dropped_probe_frees_its_slot() {
    let _env = half_open(1).await;
    let mut probe = Box::pin(hang());
    assert!(poll!(&mut probe).is_pending());
    assert_refused().await;
    drop(probe);
    assert_one_more_probe_closes().await;
}

#[tokio::test(start_paused = true)]
async fn panicking_probe_frees_its_slot() {
    #[resilient(breaker = "payments")]
    async fn explode() -> Result<(), Fault> {
        assert_eq!(state(), Closed, "panics when it runs as a probe");
        Ok(())
    }
    let _env = half_open(1).await;
    assert!(tokio::spawn(explode()).await.unwrap_err().is_panic());
    assert_one_more_probe_closes().await;
}

#[tokio::test(start_paused = true)]
async fn ignored_probe_frees_its_slot() {
    let _env = half_open(1).await;
    assert_eq!(answer(secs(0), Err(Fault::Irrelevant)).await, Err(Fault::Irrelevant));
    assert_one_more_probe_closes().await;
}

#[tokio::test(start_paused = true)]
async fn unanswered_probe_frees_its_slot_after_open_for() {
    let _env = half_open(1).await;
    let mut probe = Box::pin(hang());
    timeout(ms(4_999), &mut probe).await.unwrap_err();
    assert_refused().await;
    advance(ms(1)).await;
    assert_one_more_probe_closes().await;
}

#[tokio::test(start_paused = true)]
async fn lost_probe_does_not_free_the_slot_of_its_successor() {
    let _env = half_open(1).await;
    let (mut lost, mut successor) = (Box::pin(hang()), Box::pin(hang()));
    timeout(secs(5), &mut lost).await.unwrap_err();
    assert!(poll!(&mut successor).is_pending());
    drop(lost);
    assert_refused().await;
}

#[tokio::test(start_paused = true)]
async fn late_probes_close_it() {
    let env = half_open(3).await;
    let successor = async {
        sleep(secs(6)).await;
        answer(secs(8), Ok(())).await
    };
    let probes = join_all((0..3).map(|_| answer(secs(8), Ok(()))));
    assert_eq!(tokio::join!(probes, successor), (vec![Ok(()); 3], Ok(())));
    assert_eq!(history(&env)[2..], [(HalfOpen, Closed, ProbesSucceeded, secs(8))]);
}

#[tokio::test(start_paused = true)]
async fn late_failure_of_a_probe_reopens() {
    let env = half_open(1).await;
    assert_eq!(answer(secs(8), DOWN).await, DOWN);
    assert_eq!(history(&env)[2..], [(HalfOpen, Open, ProbeFailed, secs(8))]);
}

#[tokio::test(start_paused = true)]
async fn outcome_from_before_a_transition_is_ignored() {
    for (probes_passed, expected) in [(0, HalfOpen), (1, Closed)] {
        for reply in [Ok(()), DOWN] {
            let _env = isolate_with(touchy().probes(1));
            let mut straggler = Box::pin(answer(secs(6), reply.clone()));
            assert!(poll!(&mut straggler).is_pending());
            fail(1).await;
            advance(secs(5)).await;
            assert_eq!(state(), HalfOpen);
            succeed(probes_passed).await;
            assert_eq!(straggler.await, reply);
            assert_eq!(state(), expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn probe_from_an_earlier_round_is_ignored() {
    let _env = half_open(2).await;
    let mut straggler = Box::pin(answer(secs(6), Ok(())));
    assert!(poll!(&mut straggler).is_pending());
    fail(1).await;
    advance(secs(5)).await;
    succeed(1).await;
    straggler.await.unwrap();
    assert_one_more_probe_closes().await;
}

#[resilient(retries = 0, breaker = "payments")]
async fn two_steps(second: Result<(), Fault>) -> Result<(), Fault> {
    answer(secs(1), Ok(())).await?;
    answer(secs(1), second).await
}

#[tokio::test(start_paused = true)]
async fn calls_nested_in_a_probe_need_no_slot() {
    let env = half_open(1).await;
    two_steps(Ok(())).await.unwrap();
    assert_eq!(history(&env)[2..], [(HalfOpen, Closed, ProbesSucceeded, secs(2))]);
}

#[tokio::test(start_paused = true)]
async fn calls_nested_in_a_probe_count_as_one_probe() {
    let _env = half_open(2).await;
    two_steps(Ok(())).await.unwrap();
    assert_one_more_probe_closes().await;
}

#[tokio::test(start_paused = true)]
async fn failure_nested_in_a_probe_reopens_once() {
    let env = half_open(1).await;
    assert_eq!(two_steps(DOWN).await, DOWN);
    assert_eq!(transitions(&env), [Open, HalfOpen, Open]);
}
