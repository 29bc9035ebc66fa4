//! `Breaker` handles, and control by hand.

use resilience_core::BreakerState::{Closed, Open};
use resilience_core::TransitionCause::Manual;
use resilience_core::test_util::isolate;
use resilience_core::{Breaker, BreakerConfig, resilient};
use resilience_tests::{Fault, Script, secs};
use tokio::time::advance;

use crate::shared_state::payments::*;

#[tokio::test(start_paused = true)]
async fn forced_open_lasts_until_reset() {
    let env = isolate();
    let breaker = Breaker::named("payments");
    advance(secs(2)).await;
    breaker.force_open();
    breaker.force_open();
    advance(secs(3_600)).await;
    assert_refused().await;
    breaker.reset();
    succeed(1).await;
    assert_eq!(
        history(&env),
        [(Closed, Open, Manual, secs(2)), (Open, Closed, Manual, secs(3_600))]
    );
}

#[tokio::test(start_paused = true)]
async fn forced_closed_ignores_failures_until_reset() {
    let _env =
        crate::shared_state::payments::isolate_with(crate::shared_state::payments::classic());
    assert_opens_after(20).await;
    Breaker::named("payments").force_closed();
    fail(200).await;
    assert_eq!(state(), Closed);
    Breaker::named("payments").reset();
    assert_opens_after(20).await;
}

#[tokio::test(start_paused = true)]
async fn reset_forgets_the_window_and_attempts_in_flight() {
    let _env =
        crate::shared_state::payments::isolate_with(crate::shared_state::payments::classic());
    fail(19).await;
    let mut straggler = Box::pin(answer(secs(1), DOWN));
    assert!(futures::poll!(&mut straggler).is_pending());
    Breaker::named("payments").reset();
    assert_eq!(straggler.await, DOWN);
    assert_opens_after(20).await;
}

#[tokio::test(start_paused = true)]
async fn own_breaker_is_shared_with_its_clones_only() {
    #[resilient(retries = 9, breaker = breaker.clone())]
    async fn charge(breaker: &Breaker, script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let _env = isolate();
    let new = || Breaker::new("payments", BreakerConfig::new().consecutive_failures(2));
    let (own, namesake, script) = (new(), new(), Script::always(Fault::Down));
    assert_eq!(charge(&own, &script).await, DOWN);
    assert_eq!(script.calls(), 2);
    assert_eq!([own.state(), namesake.state(), state()], [Open, Closed, Closed]);
}
