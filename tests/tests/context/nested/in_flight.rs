use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use resilience_core::GiveUpReason::NotIdempotent;
use resilience_core::{ErrorKind, attempt, test_util};
use resilience_tests::{Fault, Script, give_ups, ms, secs};
use tokio::time::{Instant, sleep};

use crate::nested::{attempts_around, pay};

#[tokio::test(start_paused = true)]
async fn a_timeout_with_a_payment_in_flight_is_not_retried() {
    let env = test_util::isolate();
    let (gateway, start) = (Script::failing(0), Instant::now());
    let middle = async || call!([] pay(&gateway, secs(5)).await).await;
    let direct = call!([timeout = "1s"] pay(&gateway, secs(5)).await).await;
    let deep = call!([timeout = "1s"] middle().await).await;
    assert_eq!(
        [direct, deep].map(|reply| reply.unwrap_err().kind()),
        [Some(ErrorKind::Timeout); 2]
    );
    assert_eq!((gateway.times(), start.elapsed()), (vec![secs(0), secs(1)], secs(2)));
    assert_eq!(give_ups(&env), [NotIdempotent; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_repeats_a_nested_read_but_not_a_nested_write() {
    let _env = test_util::isolate();
    let (reads, writes) = (Script::failing(0), Script::failing(0));
    let hang = async |script: &Script| {
        script.call()?;
        std::future::pending().await
    };
    let read = async || call!([idempotent = true] hang(&reads).await).await;
    let write = async || call!([idempotent = false] hang(&writes).await).await;
    call!([timeout = "1s", backoff = "none"] read().await).await.unwrap_err();
    call!([timeout = "1s", backoff = "none"] write().await).await.unwrap_err();
    assert_eq!((reads.times(), writes.times()), ([0, 1, 2].map(secs).to_vec(), vec![secs(3)]));
}

#[tokio::test(start_paused = true)]
async fn a_joined_refusal_does_not_lift_its_siblings_mark() {
    let _env = test_util::isolate();
    let (good, bad) = (Script::failing(0), Script::always(Fault::Refused));
    for (first, second) in [(1, 2), (2, 1)] {
        let step = async || tokio::join!(pay(&good, ms(first)), pay(&bad, ms(second)));
        assert_eq!(attempts_around(step).await, 1);
    }
    let step = async || tokio::join!(pay(&bad, ms(1)), pay(&bad, ms(2)));
    assert_eq!(attempts_around(step).await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_payment_cancelled_by_try_join_keeps_its_mark() {
    let _env = test_util::isolate();
    let (good, bad) = (Script::failing(0), Script::always(Fault::Refused));
    let step = async || tokio::try_join!(pay(&good, secs(1)), pay(&bad, ms(1)));
    assert_eq!((attempts_around(step).await, good.calls()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn the_loser_of_a_select_marks_the_caller_only_if_it_started() {
    let _env = test_util::isolate();
    let gateway = Script::failing(0);
    let unstarted =
        async || tokio::select! { biased; () = async {} => {}, _ = pay(&gateway, secs(1)) => {} };
    assert_eq!((attempts_around(unstarted).await, gateway.calls()), (4, 0));
    let started =
        async || tokio::select! { () = sleep(ms(1)) => {}, _ = pay(&gateway, secs(1)) => {} };
    assert_eq!((attempts_around(started).await, gateway.calls()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_payment_that_outlives_the_attempt_still_marks_it() {
    let _env = test_util::isolate();
    let (gateway, kept) = (Script::failing(0), std::cell::RefCell::new(Vec::new()));
    let step = async || {
        let mut payment = Box::pin(pay(&gateway, secs(1)));
        assert!(futures::poll!(&mut payment).is_pending());
        kept.borrow_mut().push(payment);
    };
    assert_eq!((attempts_around(step).await, gateway.calls()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_caught_panic_after_a_key_keeps_the_mark() {
    let _env = test_util::isolate();
    let step = async || {
        let payment = call!([] panic!("lost the reply to {}", attempt::idempotency_key()));
        AssertUnwindSafe(payment).catch_unwind().await.unwrap_err()
    };
    assert_eq!(attempts_around(step).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_stored_payment_marks_whichever_attempt_polls_it() {
    let _env = test_util::isolate();
    let gateway = Script::failing(0);
    let payment = tokio::sync::Mutex::new(Box::pin(pay(&gateway, secs(3_600))));
    let poll = async || futures::poll!(payment.lock().await.as_mut());
    assert_eq!([attempts_around(poll).await, attempts_around(poll).await], [1, 1]);
}
