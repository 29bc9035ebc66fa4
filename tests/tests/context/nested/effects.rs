use resilience_core::GiveUpReason::NotIdempotent;
use resilience_core::attempt::{self, Uuid};
use resilience_core::{Breaker, Policy, resilient, test_util};
use resilience_tests::{Fault, Script, give_ups, ms};

use crate::nested::{Reply, attempts_around, pay};

async fn paid() -> Reply {
    pay(&Script::failing(0), ms(0)).await
}

fn marked(reply: Reply) -> Reply {
    attempt::mark_effect();
    reply
}

#[tokio::test(start_paused = true)]
async fn a_nested_key_stops_every_enclosing_call() {
    let env = test_util::isolate();
    let middle = async || call!([] paid().await.and(Err(Fault::Down))).await;
    assert_eq!(attempts_around(middle).await, 1);
    assert_eq!(give_ups(&env), [NotIdempotent, NotIdempotent]);
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_effect_rises_through_a_layer_that_succeeds() {
    let _env = test_util::isolate();
    let through = async |step: &dyn Fn() -> Reply| call!([] call!([] step()).await).await;
    assert_eq!(attempts_around(async || through(&|| marked(Ok(()))).await).await, 1);
    assert_eq!(attempts_around(async || call!([] paid().await).await).await, 1);
    let write = async || call!([idempotent = false] Ok(())).await;
    assert_eq!(attempts_around(async || call!([] write().await).await).await, 1);
}

#[tokio::test(start_paused = true)]
async fn policy_run_sends_effects_up_and_obeys_those_from_below() {
    let _env = test_util::isolate();
    let (policy, gateway) = (Policy::new(), Script::always(Fault::Down));
    let write = async || policy.run(|| async { Reply::Ok(()) }).idempotent(false).await;
    assert_eq!(attempts_around(write).await, 1);
    policy.run(|| pay(&gateway, ms(0))).await.unwrap_err();
    assert_eq!(gateway.calls(), 1);
    policy.run(|| pay(&gateway, ms(0))).idempotent(true).await.unwrap_err();
    assert_eq!(gateway.calls(), 2);
}

#[tokio::test(start_paused = true)]
async fn no_other_option_repeats_a_payment() {
    let env = test_util::isolate();
    let gateway = Script::failing(0);
    let body = async || pay(&gateway, ms(0)).await.and(Err(Fault::Refused));
    call!([retry_nested = true] body().await).await.unwrap_err();
    call!([retries = "unlimited"] body().await).await.unwrap_err();
    call!([retry_if = |_| true] body().await).await.unwrap_err();
    call!([idempotent = false] body().await).await.unwrap_err();
    call!([fallback = async |_, _| Ok(())] body().await).await.unwrap_err();
    call!([retry_ok_if = |_| true] pay(&gateway, ms(0)).await).await.unwrap();
    assert_eq!((gateway.calls(), give_ups(&env)), (6, vec![NotIdempotent; 6]));
}

#[tokio::test(start_paused = true)]
async fn proof_of_no_effect_lifts_the_mark() {
    let _env = test_util::isolate();
    let gateway = Script::always(Fault::Refused);
    assert_eq!(attempts_around(async || pay(&gateway, ms(5)).await).await, 4);
    let middle = async || call!([retries = 0] pay(&gateway, ms(5)).await).await;
    assert_eq!(attempts_around(middle).await, 4);
    let write = async || call!([retries = 0, idempotent = false] gateway.call()).await;
    assert_eq!(attempts_around(write).await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_was_never_admitted_leaves_no_mark() {
    let _env = test_util::isolate();
    Breaker::named("writes").force_open();
    let write = async || call!([retries = 0, idempotent = false, breaker = "writes"] Ok(())).await;
    assert_eq!(attempts_around(write).await, 4);
}

#[tokio::test(start_paused = true)]
async fn proof_about_the_last_attempt_says_nothing_of_the_first() {
    let _env = test_util::isolate();
    let gateway = Script::new([Fault::Down, Fault::Refused]);
    let charge = async || {
        call!([retries = 1] {
            attempt::idempotency_key();
            gateway.call()
        })
        .await
    };
    let reply = call!([retry_nested = true] charge().await).await;
    assert_eq!((reply, gateway.calls()), (Err(Fault::Refused), 2));
}

#[tokio::test(start_paused = true)]
async fn proof_about_one_operation_does_not_lift_the_mark_of_another() {
    let _env = test_util::isolate();
    let refused = Script::always(Fault::Refused);
    let both = async || paid().await.and(pay(&refused, ms(0)).await);
    assert_eq!(attempts_around(&both).await, 1);
    assert_eq!(attempts_around(async || call!([retries = 0] both().await).await).await, 1);
    let write = async || call!([idempotent = false] marked(Err(Fault::Refused))).await;
    assert_eq!(attempts_around(write).await, 1);
}

#[tokio::test(start_paused = true)]
async fn idempotent_true_does_not_cover_a_nested_calls_random_key() {
    let _env = test_util::isolate();
    let gateway = Script::failing(2);
    let middle = async || call!([idempotent = true] pay(&gateway, ms(0)).await).await;
    assert_eq!((attempts_around(middle).await, gateway.calls()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn idempotent_true_does_not_hide_the_calls_own_key() {
    let _env = test_util::isolate();
    let step = async || {
        call!([idempotent = true] {
            attempt::idempotency_key();
            Ok(())
        })
        .await
    };
    assert_eq!(attempts_around(step).await, 1);
}

#[resilient(retries = 0)]
async fn pay_with(key: Uuid, seen: &mut Vec<Uuid>) -> Reply {
    seen.push(key);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_key_passed_down_lets_its_maker_retry() {
    let _env = test_util::isolate();
    #[resilient]
    async fn order(seen: &mut Vec<Uuid>) -> Reply {
        pay_with(attempt::idempotency_key(), seen).await?;
        Err(Fault::Down)
    }
    let mut seen = Vec::new();
    order(&mut seen).await.unwrap_err();
    assert_eq!(seen, [seen[0]; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_later_refusal_does_not_disprove_a_payment_under_a_key_passed_down() {
    let _env = test_util::isolate();
    let order = async || {
        call!([retries = 0] {
            pay_with(attempt::idempotency_key(), &mut Vec::new()).await?;
            call!([retries = 0] Err(Fault::Refused)).await
        })
        .await
    };
    assert_eq!(attempts_around(order).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_rescue_does_not_hide_a_payment_in_doubt() {
    let _env = test_util::isolate();
    let gateway = Script::always(Fault::Down);
    let step = async || {
        call!([fallback = async |_, _| Ok(())] {
            attempt::idempotency_key();
            gateway.call()
        })
        .await
    };
    assert_eq!((attempts_around(step).await, gateway.calls()), (1, 3));
}

#[tokio::test(start_paused = true)]
async fn a_payment_nested_in_a_fallback_marks_the_caller() {
    let _env = test_util::isolate();
    let step = async || call!([fallback = async |_, _| paid().await] Err(Fault::Refused)).await;
    assert_eq!(attempts_around(step).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_succeeds_through_its_fallback_is_not_repeated() {
    let _env = test_util::isolate();
    #[resilient(idempotent = false, fallback = async |_, _| backup.call())]
    async fn charge(primary: &Script, backup: &Script) -> Reply {
        primary.call()
    }
    let (primary, backup) = (Script::always(Fault::Refused), Script::failing(0));
    attempts_around(async || charge(&primary, &backup).await).await;
    assert_eq!(backup.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_effect_marked_in_a_hook_reaches_the_caller() {
    let _env = test_util::isolate();
    let step = async || {
        let script = Script::new([Fault::Refused]);
        call!([on_retry = |_, _| attempt::mark_effect()] script.call()).await
    };
    assert_eq!(attempts_around(step).await, 1);
}
