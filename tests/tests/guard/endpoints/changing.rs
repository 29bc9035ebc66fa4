//! Lists that differ from call to call.

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use resilience_core::{Breaker, BreakerConfig, Policy, test_util};
use resilience_tests::ms;
use tokio::time::advance;

use crate::endpoints::Replicas;

const ALL: &str = "abcdefgh";

/// Dead replicas with open breakers, and a source of lists of `length` of them in any order.
async fn outage(length: usize) -> (Replicas, Policy, impl FnMut() -> Vec<&'static str>) {
    let config = BreakerConfig::new().consecutive_failures(5);
    let policy = Policy::new().breaker(Breaker::new("replicas", config)).retries(0);
    let mut names: Vec<_> = (0..ALL.len()).map(|at| &ALL[at..=at]).collect();
    let replicas = Replicas::with_down(ALL);
    replicas.calls(5 * names.len(), &names, &policy).await;
    let mut random = SmallRng::seed_from_u64(1);
    let next_list = move || {
        names.shuffle(&mut random);
        names[..length].to_vec()
    };
    (replicas, policy, next_list)
}

#[tokio::test(start_paused = true)]
async fn a_shuffled_list_gets_one_trickle_that_reaches_every_endpoint() {
    let _env = test_util::isolate();
    let (replicas, policy, mut next_list) = outage(ALL.len()).await;
    // More lists than a process remembers.
    for _ in 0..200 * ALL.len() {
        replicas.call(&next_list(), &policy).await.unwrap_err();
        advance(ms(1)).await;
    }
    let mut visits = replicas.visits.take().into_bytes();
    assert_eq!(visits.len(), ALL.len());
    visits.sort_unstable();
    assert_eq!(visits, ALL.as_bytes());
}

#[tokio::test(start_paused = true)]
async fn lists_that_overlap_share_what_is_known_of_an_endpoint() {
    let _env = test_util::isolate();
    let (replicas, policy, mut next_list) = outage(3).await;
    for _ in 0..500 {
        replicas.call(&next_list(), &policy).await.unwrap_err();
    }
    let visits = replicas.visits.take();
    assert!(!visits.is_empty() && ALL.chars().all(|name| visits.matches(name).count() <= 1));

    replicas.down.set("bcdefgh");
    advance(ms(200)).await;
    replicas.call(&["a"], &policy).await.unwrap();
    assert_eq!(replicas.calls(3, &["h", "a", "g"], &policy).await, "aa a a");
}
