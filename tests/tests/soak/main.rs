//! Every mechanism at once, through faults, dropped calls and reloads, over real HTTP and Redis.
//!
//! It runs in rounds. After each, all calls have ended, and the library's books must agree with the
//! servers' ledger. `SOAK_ROUNDS` sets how many; `.ci/databases` runs three.
#![cfg(unix)]

mod callers;
mod replicas;
mod tenants;
mod verdict;

use std::alloc::System;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use resilience_core::{
    BreakerConfig, BudgetConfig, BulkheadConfig, Config, Fleet, Policy, RateLimitConfig,
};
use resilience_tests::redis_server::RedisServer;
use resilience_tests::{ms, secs};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::callers::Callers;
use crate::replicas::{Health, Replicas};
use crate::tenants::{BURST, SLOTS, TOKENS_A_SECOND};
use crate::verdict::Verdict;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const CALLERS: u64 = 150;
const PHASE: Duration = ms(1_200);
const HANG: Duration = secs(60);

/// The health of the three replicas in each phase of a round.
const PHASES: [[Health; 3]; 9] = {
    use Health::*;
    [
        [Well, Well, Well],
        [Flaky, Flaky, Well],
        [Well, Hung, Well],
        [Well, Well, OverQuota],
        [Well, Well, Well],
        [Overloaded, Overloaded, Overloaded],
        [Overloaded, Overloaded, Overloaded],
        [Down, Down, Down],
        [Well, Flaky, Well],
    ]
};

fn reload(rng: &mut SmallRng) {
    let breaker =
        BreakerConfig::new().adaptive(rng.random_bool(0.95)).open_for(ms(200)).max_keys(20);
    let pool = BulkheadConfig::new()
        .max_latency(ms(rng.random_range(100..200)))
        .max_concurrent(rng.random_range(40..80))
        .max_waiting(rng.random_range(5..30));
    let mut limit = || {
        let rate = RateLimitConfig::new().rate(rng.random_range(300..900), secs(1));
        rate.burst(rng.random_range(1..20)).max_wait(ms(rng.random_range(20..200))).max_keys(20)
    };
    let (local, shared) = (limit(), limit().fleet(true));
    let policy =
        Policy::new().retries(rng.random_range(1..4)).timeout(ms(rng.random_range(200..400)));
    Config::new()
        .default_breaker(breaker)
        .default_budget(BudgetConfig::new().per_second(100.0).fleet(true))
        .bulkhead("pool", pool)
        .bulkhead(
            "tenants",
            BulkheadConfig::new().max_concurrent(SLOTS).max_waiting(rng.random_range(0..4)),
        )
        .rate_limit(
            "tokens",
            RateLimitConfig::new().rate(TOKENS_A_SECOND, secs(1)).burst(BURST).max_wait(ms(100)),
        )
        .rate_limit("local", local)
        .rate_limit("shared", shared)
        .policy("soak", policy)
        .install()
        .unwrap();
}

async fn round(number: u64, replicas: &Replicas, redis: &mut RedisServer, fleet: &Fleet) {
    let callers = Arc::new(Callers::new(replicas));
    let mut tasks = JoinSet::new();
    for seed in 0..CALLERS {
        tasks.spawn(Arc::clone(&callers).call_until_told(number * CALLERS + seed));
    }
    let blocking = Arc::clone(&callers);
    tasks.spawn_blocking(move || blocking.block_until_told(number));

    let mut rng = SmallRng::seed_from_u64(number);
    for (phase, health) in PHASES.into_iter().enumerate() {
        replicas.set(health);
        match phase {
            // Redis may still be on its way back from the round before.
            1 => _ = fleet.force_open("shops", Some(ms(300))).await,
            2 if number.is_multiple_of(2) => redis.stop(),
            2 => redis.signal("STOP"),
            5 => redis.restart(),
            _ => {}
        }
        for _ in 0..6 {
            sleep(PHASE / 6).await;
            reload(&mut rng);
        }
    }
    callers.done.store(true, Relaxed);
    timeout(HANG, tasks.join_all()).await.expect("a call never ended");
    timeout(HANG, replicas.drain()).await.expect("a handler never ended");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis; run .ci/databases"]
async fn soak() {
    let rounds = std::env::var("SOAK_ROUNDS").map_or(3, |text| text.parse().unwrap());
    let mut redis = RedisServer::start("");
    let fleet = Fleet::join(&redis.url(), "soak").await.unwrap();
    let replicas = Replicas::start().await;
    let mut verdict = Verdict::start();
    reload(&mut SmallRng::seed_from_u64(0));
    for number in 0..rounds {
        round(number, &replicas, &mut redis, &fleet).await;
        verdict.close_round(&replicas).await;
    }
    verdict.finish();
}
