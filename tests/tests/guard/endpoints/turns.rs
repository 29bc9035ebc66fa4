//! Whose turn it is, with no breaker.

use resilience_core::{ErrorKind, GiveUpReason, Policy, Transient, attempt, resilient, test_util};
use resilience_tests::{Fault, give_ups};

use crate::endpoints::{AB, ABC, Replicas};

#[tokio::test(start_paused = true)]
async fn calls_go_round_and_retries_are_spread() {
    let _env = test_util::isolate();
    let calls = Replicas::with_down("b").calls(6, ABC, &Policy::new()).await;
    assert_eq!(calls, "a bc c a ba c");
}

#[tokio::test(start_paused = true)]
async fn a_call_starts_again_once_it_has_tried_them_all() {
    let _env = test_util::isolate();
    let (replicas, policy) = (Replicas::with_down("abc"), Policy::new().retries(6));
    assert_eq!(replicas.calls(3, ABC, &policy).await, "abcabca! bcabcab! cabcabc!");
    assert_eq!(replicas.calls(1, &["a"], &policy).await, "aaaaaaa!");
    assert_eq!(replicas.calls(1, &["a", "a", "d"], &policy).await, "ad");
}

#[tokio::test(start_paused = true)]
async fn each_list_has_its_own_turn() {
    let _env = test_util::isolate();
    let replicas = Replicas::default();
    for list in [AB, &["c", "d"]].repeat(3) {
        replicas.call(list, &Policy::new()).await.unwrap();
    }
    assert_eq!(replicas.visits.take(), "acbdac");
}

#[tokio::test(start_paused = true)]
async fn an_empty_list_ends_even_an_unlimited_call() {
    let env = test_util::isolate();
    let replicas = Replicas::default();
    for policy in [Policy::new(), Policy::new().retries(u32::MAX).breaker("empty")] {
        let error = replicas.call(&[], &policy).await.unwrap_err();
        assert_eq!(error.kind(), Some(ErrorKind::NoEndpoint));
        assert!(error.had_no_effect() && error.to_string().contains("`endpoints` is empty"));
    }
    assert_eq!(give_ups(&env), [GiveUpReason::NoEndpoint; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_write_is_not_repeated_on_another_endpoint() {
    #[resilient(endpoints = ABC, idempotent = false)]
    async fn write(visits: &mut Vec<usize>) -> Result<(), Fault> {
        visits.push(attempt::endpoint_index());
        Err(if visits.len() == 1 { Fault::Refused } else { Fault::Down })
    }
    let env = test_util::isolate();
    let mut visits = Vec::new();
    assert_eq!(write(&mut visits).await, Err(Fault::Down));
    assert_eq!((visits, give_ups(&env)), (vec![0, 1], vec![GiveUpReason::NotIdempotent]));
}

#[tokio::test(start_paused = true)]
async fn nested_calls_see_the_nearest_list() {
    #[resilient]
    async fn plain() -> Result<usize, Fault> {
        Ok(attempt::endpoint_index())
    }
    #[resilient(endpoints = ["x"])]
    async fn routed() -> Result<usize, Fault> {
        plain().await
    }
    #[resilient(endpoints = ABC)]
    async fn outer() -> Result<[usize; 3], Fault> {
        Ok([plain().await?, routed().await?, attempt::endpoint_index()])
    }
    let _env = test_util::isolate();
    assert_eq!([outer().await, outer().await], [Ok([0, 0, 0]), Ok([1, 0, 1])]);
    assert_eq!(plain().await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn new_processes_spread_their_first_calls() {
    let replicas = Replicas::default();
    for seed in 1..=90 {
        let env = test_util::isolate();
        env.seed(seed);
        replicas.call(ABC, &Policy::new()).await.unwrap();
    }
    let visits = replicas.visits.take();
    assert!(ABC.iter().all(|name| visits.matches(name).count() >= 20), "{visits}");
}

#[tokio::test(start_paused = true)]
async fn retries_leave_a_stretch_of_dead_neighbours() {
    #[resilient(endpoints = list)]
    async fn call(list: &[String]) -> Result<(), Fault> {
        if (50..150).contains(&attempt::endpoint_index()) { Err(Fault::Down) } else { Ok(()) }
    }
    let (_env, list) = (test_util::isolate(), Vec::from_iter((0..300).map(|at| at.to_string())));
    let mut served = 0;
    for _ in 0..900 {
        served += u32::from(call(&list).await.is_ok());
    }
    assert!(served >= 864, "{served} of 900");
}
