use resilience_core::{Breaker, BreakerConfig, BreakerState};
use resilience_core::{BudgetConfig, Config, attempt, test_util};
use resilience_tests::{Fault, Script, ms, secs, waits};

use crate::nested::{attempts_around, exhaust, pay};

#[tokio::test(start_paused = true)]
async fn a_consumer_reconnects_from_the_first_backoff_step() {
    let env = test_util::isolate();
    let (broker, gateway) = (Script::failing(3), Script::failing(0));
    let reply = call!([retries = "unlimited", backoff = "exponential"] {
        broker.call()?;
        for _ in 0..2 {
            pay(&gateway, secs(1)).await?;
            attempt::checkpoint();
        }
        if gateway.calls() < 4 { Err(Fault::Down) } else { Ok(()) }
    });
    assert_eq!((reply.await, waits(&env)), (Ok(()), [100, 200, 400, 100].map(ms).to_vec()));
    assert_eq!(gateway.times(), [700, 1700, 2800, 3800].map(ms));
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_clears_the_marks_and_restarts_the_count() {
    let _env = test_util::isolate();
    let script = Script::always(Fault::Down);
    let reply = call!([retries = 1, backoff = "constant"] {
        if attempt::number() <= 3 {
            exhaust().await.unwrap_err();
            attempt::mark_effect();
            attempt::checkpoint();
        }
        script.call()
    });
    assert_eq!(reply.await, Err(Fault::Down));
    assert_eq!(script.times(), [0, 100, 200, 300].map(ms));
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_covers_neither_a_later_payment_nor_one_in_flight() {
    let _env = test_util::isolate();
    let gateway = Script::failing(0);
    let later = call!([] {
        attempt::checkpoint();
        pay(&gateway, ms(5)).await.and(Err(Fault::Down))
    });
    later.await.unwrap_err();
    let during = call!([] {
        let (reply, ()) = tokio::join!(biased; pay(&gateway, ms(5)), async { attempt::checkpoint() });
        reply.and(Err(Fault::Down))
    });
    during.await.unwrap_err();
    assert_eq!(gateway.times(), [0, 5].map(ms));
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_does_not_let_the_caller_start_over() {
    let _env = test_util::isolate();
    let gateway = Script::failing(0);
    let batch = async || {
        call!([retries = 0] {
            pay(&gateway, ms(0)).await?;
            attempt::checkpoint();
            Err(Fault::Refused)
        })
        .await
    };
    assert_eq!((attempts_around(batch).await, gateway.calls()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_is_a_success_for_the_breaker_and_the_budget() {
    let _env = test_util::isolate();
    Config::new()
        .breaker("feed", BreakerConfig::new().consecutive_failures(2))
        .budget("feed", BudgetConfig::new().ratio(1.0).per_second(0.0).burst(1))
        .install()
        .unwrap();
    let script = Script::failing(5);
    let reply = call!([breaker = "feed", budget = "feed"] {
        attempt::checkpoint();
        script.call()
    });
    assert_eq!((reply.await, script.calls()), (Ok(()), 6));
    assert_eq!(Breaker::named("feed").state(), BreakerState::Closed);
}
