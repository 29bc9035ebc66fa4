use resilience_core::GiveUpReason::{NestedGaveUp, OutOfTime};
use resilience_core::{Breaker, BreakerConfig, BreakerState, BulkheadConfig, Config, ErrorKind};
use resilience_core::{Policy, attempt, test_util};
use resilience_tests::{Fault, Script, give_ups, ms, secs};
use tokio::time::{Instant, sleep};

use crate::nested::Reply;

async fn has_left(millis: u64) -> Reply {
    assert_eq!(attempt::remaining(), Some(ms(millis)));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_nearest_deadline_of_any_layer_applies() {
    let _env = test_util::isolate();
    let reply = call!([total_timeout = "1s"] {
        sleep(ms(300)).await;
        call!([] call!([] has_left(700).await).await).await?;
        call!([timeout = "5s"] has_left(700).await).await?;
        call!([timeout = "200ms"] has_left(200).await).await?;
        Policy::new().run(|| has_left(700)).await?;
        has_left(700).await
    });
    assert_eq!(reply.await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn each_outer_attempt_hands_down_a_fresh_timeout() {
    let _env = test_util::isolate();
    let script = Script::failing(2);
    let reply = call!([timeout = "1s", backoff = "constant"] {
        call!([] has_left(1000).await).await?;
        script.call()
    });
    assert_eq!((reply.await, script.times()), (Ok(()), vec![ms(0), ms(100), ms(200)]));
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_would_reach_an_inherited_deadline_is_not_begun() {
    let env = test_util::isolate();
    let (script, start) = (Script::always(Fault::Down), Instant::now());
    let inner = async || call!([retries = "unlimited", backoff = "constant"] script.call()).await;
    assert_eq!(call!([timeout = "300ms"] inner().await).await, Err(Fault::Down));
    assert_eq!((script.times(), start.elapsed()), (vec![ms(0), ms(100), ms(200)], ms(200)));
    assert_eq!(give_ups(&env), [OutOfTime, NestedGaveUp]);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_escapes_its_own_deadline_but_not_an_inherited_one() {
    let _env = test_util::isolate();
    let reply = call!([timeout = "1s"] {
        call!([total_timeout = "100ms", idempotent = true, fallback = async |_, _| has_left(900).await] {
            std::future::pending().await
        })
        .await
    });
    assert_eq!(reply.await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn an_enclosing_timeout_opens_the_breaker_of_a_hung_dependency() {
    let _env = test_util::isolate();
    Config::new().breaker("hung", BreakerConfig::new().consecutive_failures(1)).install().unwrap();
    let start = Instant::now();
    let inner = async || call!([breaker = "hung"] std::future::pending().await).await;
    let fault = call!([retries = 0, timeout = "1s"] inner().await).await.unwrap_err();
    assert_eq!((fault.kind(), start.elapsed()), (Some(ErrorKind::Timeout), secs(1)));
    assert_eq!(Breaker::named("hung").state(), BreakerState::Open);
}

#[tokio::test(start_paused = true)]
async fn nested_calls_share_a_bulkhead_of_one() {
    let env = test_util::isolate();
    let start = Instant::now();
    for queue in [0, 1] {
        let one = BulkheadConfig::new().max_concurrent(1).max_waiting(queue);
        Config::new().bulkhead("one", one).install().unwrap();
        let inner = async || call!([bulkhead = "one"] has_left(1000).await).await;
        let reply = call!([bulkhead = "one", timeout = "1s"] call!([] inner().await).await);
        assert_eq!(reply.await, Ok(()));
    }
    assert_eq!((env.events().len(), start.elapsed()), (0, ms(0)));
}
