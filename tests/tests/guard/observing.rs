//! `observe = true`: the rules run, and nothing is held back.

use futures::future::join_all;
use resilience_core::test_util::isolate;
use resilience_core::{Breaker, BreakerState, Config, Policy, snapshot};
use resilience_tests::{Fault, Script, ms, secs};
use tokio::time::{Instant, sleep};

fn install(text: &str) {
    Config::from_toml(text).unwrap().install_exact().unwrap();
}

async fn slow(policy: &Policy) -> Result<(), Fault> {
    policy
        .run(|| async {
            sleep(ms(10)).await;
            Ok(())
        })
        .await
}

#[tokio::test(start_paused = true)]
async fn a_breaker_opens_but_bars_no_call_and_no_retry() {
    for kind in ["adaptive = true", "consecutive_failures = 2"] {
        let (env, policy, script) = (
            isolate(),
            Policy::new().breaker("watched").budget(false),
            Script::always(Fault::Down),
        );
        env.no_delays();
        install(&format!("defaults.breaker.observe = true\n[breakers.watched]\n{kind}"));
        for _ in 0..50 {
            assert_eq!(policy.run(|| async { script.call() }).await, Err(Fault::Down));
        }
        let breaker = snapshot().breaker("watched").unwrap().clone();
        assert_eq!(
            (script.calls(), breaker.state, breaker.observe),
            (150, BreakerState::Open, true)
        );
        assert!(breaker.would_refuse > 100, "{breaker:?}");

        install(&format!("[breakers.watched]\n{kind}"));
        assert!(policy.run(|| async { script.call() }).await.unwrap_err().kind().is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn a_force_still_holds() {
    let _env = isolate();
    install("breakers.watched.observe = true");
    Breaker::named("watched").force_open();
    assert!(slow(&Policy::new().breaker("watched")).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn limits_count_just_what_they_refuse_when_they_are_on() {
    for (entry, policy) in [
        (
            "[bulkheads.watched]\nmax_concurrent = 4\nmax_waiting = 3",
            Policy::new().bulkhead("watched"),
        ),
        (
            "[rate_limits.watched]\nrate = '10/s'\nburst = 2\nmax_wait = '550ms'",
            Policy::new().rate_limit("watched"),
        ),
    ] {
        let _env = isolate();
        let burst = async || {
            join_all((0..20).map(|_| slow(&policy))).await.iter().filter(|it| it.is_err()).count()
        };
        install(&format!("{entry}\nobserve = true"));
        let start = Instant::now();
        assert_eq!((burst().await, start.elapsed()), (0, ms(10)));
        let now = snapshot();
        let counted = now
            .bulkhead("watched")
            .map(|it| it.would_refuse)
            .or(now.rate_limit("watched").map(|it| it.would_refuse));
        sleep(secs(5)).await;
        install(entry);
        assert_eq!((counted, burst().await), (Some(13), 13), "{entry}");
    }
}
