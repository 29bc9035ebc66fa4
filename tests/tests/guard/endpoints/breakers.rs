//! One breaker for each endpoint.

use resilience_core::{
    Breaker, BreakerConfig, BudgetConfig, Config, ErrorKind, Event, GiveUpReason, Policy, attempt,
    resilient, test_util,
};
use resilience_tests::{Fault, give_ups, ms, secs};
use tokio::time::{Instant, advance, sleep};

use crate::endpoints::{AB, ABC, Replicas};

fn opening_after(failures: u32) -> Policy {
    let config = BreakerConfig::new().consecutive_failures(failures).probes(1);
    Policy::new().breaker(Breaker::new("replicas", config))
}

fn either_kind() -> [Breaker; 2] {
    [false, true].map(|adaptive| Breaker::new("replicas", BreakerConfig::new().adaptive(adaptive)))
}

#[tokio::test(start_paused = true)]
async fn an_open_endpoint_is_skipped_without_a_retry_until_it_recovers() {
    let _env = test_util::isolate();
    let (replicas, policy) = (Replicas::with_down("b"), opening_after(1));
    assert_eq!(replicas.calls(3, ABC, &policy).await, "a bc c");
    assert_eq!(replicas.calls(6, ABC, &policy.clone().retries(0)).await, "a c a c a c");
    replicas.down.set("");
    advance(secs(5)).await;
    assert_eq!(replicas.calls(6, ABC, &policy).await, "a b c a b c");
}

#[tokio::test(start_paused = true)]
async fn one_open_endpoint_bars_no_retry_on_the_others() {
    for kind in 0..2 {
        let env = test_util::isolate();
        env.no_delays();
        let (replicas, policy) =
            (Replicas::with_down("b"), Policy::new().breaker(&either_kind()[kind]));
        assert!(!replicas.calls(100, ABC, &policy).await.contains('!'));
        replicas.down.set("ab");
        let calls = replicas.calls(4, ABC, &policy).await;
        assert!(calls == "ac c ac c" || calls == "c ac c ac", "{calls}");
    }
}

#[tokio::test(start_paused = true)]
async fn with_all_open_a_trickle_finds_the_one_that_is_back() {
    let _env = test_util::isolate();
    let (replicas, policy) = (Replicas::with_down("ab"), opening_after(5).retries(0));
    assert_eq!(replicas.calls(13, AB, &policy).await, "a! b! ".repeat(5) + "a! ! !");
    replicas.down.set("a");
    advance(ms(199)).await;
    assert_eq!(replicas.calls(1, AB, &policy).await, "!");
    advance(ms(1)).await;
    assert_eq!(replicas.calls(4, AB, &policy).await, "b b b b");
}

#[tokio::test(start_paused = true)]
async fn a_call_with_nowhere_else_to_go_tries_an_open_endpoint() {
    let _env = test_util::isolate();
    let (replicas, policy) = (Replicas::with_down("a"), opening_after(8));
    replicas.calls(16, AB, &policy).await;
    replicas.down.set("b");
    assert_eq!(replicas.calls(6, AB, &policy).await, "bbbb! ba ba ba ba a");
}

#[tokio::test(start_paused = true)]
async fn force_shuts_out_every_endpoint() {
    for kind in 0..2 {
        let _env = test_util::isolate();
        let (replicas, breaker) = (Replicas::default(), &either_kind()[kind]);
        let policy = Policy::new().breaker(breaker);
        breaker.force_open();
        let error = replicas.call(ABC, &policy).await.unwrap_err();
        assert_eq!(error.kind(), Some(ErrorKind::BreakerOpen));

        let (unlimited, start) = (policy.retries(u32::MAX), Instant::now());
        let reset = async {
            sleep(secs(10)).await;
            breaker.reset();
        };
        let (calls, ()) = tokio::join!(replicas.calls(1, ABC, &unlimited), reset);
        assert!(calls == "b" && start.elapsed() >= secs(10), "{calls}");
    }
}

#[tokio::test(start_paused = true)]
async fn endpoints_share_one_budget() {
    let env = test_util::isolate();
    Config::new().budget("shared", BudgetConfig::new().burst(2)).install().unwrap();
    let calls = Replicas::with_down("abc").calls(2, ABC, &Policy::new().breaker("shared")).await;
    assert_eq!((&*calls, give_ups(&env)), ("abc! b!", vec![GiveUpReason::BudgetExhausted; 2]));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_another_endpoint_saves_earns_its_token_back_unless_a_ratio_is_set() {
    let one_token = BudgetConfig::new().burst(1);
    for (config, expected) in
        [(one_token.clone(), "ab b ab b"), (one_token.ratio(0.2), "ab b a! b")]
    {
        let _env = test_util::isolate();
        Config::new().budget("small", config).install().unwrap();
        let calls = Replicas::with_down("a").calls(4, AB, &Policy::new().budget("small")).await;
        assert_eq!(calls, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_bulkhead_takes_no_probe_for_good() {
    #[resilient(endpoints = ["a"], retries = 0, bulkhead = "one", policy = policy)]
    async fn slow(policy: &Policy, result: Result<(), Fault>) -> Result<(), Fault> {
        sleep(secs(1)).await;
        result
    }
    #[resilient(bulkhead = "one")]
    async fn occupy() -> Result<(), Fault> {
        sleep(secs(6)).await;
        Ok(())
    }
    let env = test_util::isolate();
    Config::new()
        .bulkhead("one", resilience_core::BulkheadConfig::new().max_concurrent(1))
        .install()
        .unwrap();
    let policy = opening_after(1);
    slow(&policy, Err(Fault::Down)).await.unwrap_err();
    let refused = async {
        sleep(ms(5_500)).await;
        slow(&policy, Ok(())).await.unwrap_err().kind()
    };
    assert_eq!(tokio::join!(occupy(), refused), (Ok(()), Some(ErrorKind::BulkheadFull)));
    slow(&policy, Ok(())).await.unwrap();
    assert_eq!(
        resilience_tests::transitions(&env).pop(),
        Some(resilience_core::BreakerState::Closed)
    );
}

#[tokio::test(start_paused = true)]
async fn events_name_an_endpoint_without_its_secrets() {
    #[resilient(endpoints = ["https://me:hunter2@a/v1?key=hunter2", "b"], policy = opening_after(1))]
    async fn get() -> Result<(), Fault> {
        if attempt::endpoint_index() == 0 { Err(Fault::Down) } else { Ok(()) }
    }
    let env = test_util::isolate();
    get().await.unwrap();
    let events = env.events();
    assert!(!format!("{events:?}").contains("hunter2"));
    let Event::BreakerTransition { key, .. } = &events[0] else { panic!("{events:?}") };
    assert_eq!(key.as_deref(), Some("https://a"));
}
