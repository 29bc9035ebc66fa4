use resilience_core::GiveUpReason::*;
use resilience_core::{Backoff, Breaker, BreakerConfig, BudgetConfig, BulkheadConfig, Config};
use resilience_core::{Policy, resilient, test_util};
use resilience_tests::{Fault, Script, give_ups, ms, secs};
use tokio::time::{Instant, sleep};

use crate::nested::{Reply, attempts_around, exhaust};

#[tokio::test(start_paused = true)]
async fn three_layers_that_clean_up_make_four_attempts() {
    let env = test_util::isolate();
    #[resilient(retries = 3, backoff = "constant")]
    async fn layer(below: &impl AsyncFn() -> Reply) -> Reply {
        let reply = below().await;
        sleep(ms(10)).await;
        reply
    }
    let (script, start) = (Script::always(Fault::Down), Instant::now());
    let reply = layer(&async || layer(&async || layer(&async || script.call()).await).await).await;
    assert_eq!((reply, start.elapsed()), (Err(Fault::Down), ms(360)));
    assert_eq!(script.times(), [0, 110, 220, 330].map(ms));
    assert_eq!(give_ups(&env), [RetriesExhausted, NestedGaveUp, NestedGaveUp]);
}

#[tokio::test(start_paused = true)]
async fn policy_run_is_a_layer_above_and_below_the_attribute() {
    let _env = test_util::isolate();
    let script = Script::always(Fault::Down);
    let policy = Policy::new().retries(3).backoff(Backoff::Constant);
    let middle = async || call!([retries = 3] policy.run(|| async { script.call() }).await).await;
    assert_eq!(policy.run(middle).await, Err(Fault::Down));
    assert_eq!(script.times(), [0, 100, 200, 300].map(ms));
}

#[tokio::test(start_paused = true)]
async fn the_mark_outlasts_a_later_success() {
    let _env = test_util::isolate();
    let step = async || (exhaust().await, call!([] Ok(())).await);
    assert_eq!(attempts_around(step).await, 1);
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_marks_the_caller() {
    let env = test_util::isolate();
    Breaker::named("open").force_open();
    assert_eq!(attempts_around(async || call!([breaker = "open"] Ok(())).await).await, 1);
    assert_eq!(give_ups(&env), [BreakerOpen, NestedGaveUp]);
}

#[tokio::test(start_paused = true)]
async fn a_breaker_that_the_first_attempt_opens_marks_the_caller() {
    let env = test_util::isolate();
    Config::new().breaker("frail", BreakerConfig::new().consecutive_failures(1)).install().unwrap();
    let step = async || call!([breaker = "frail"] Err(Fault::Down)).await;
    assert_eq!(attempts_around(step).await, 1);
    assert_eq!(give_ups(&env), [BreakerOpen, NestedGaveUp]);
}

#[tokio::test(start_paused = true)]
async fn a_full_bulkhead_marks_the_caller() {
    let env = test_util::isolate();
    Config::new().bulkhead("full", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    let hold = async || {
        call!([bulkhead = "full"] {
            sleep(secs(1)).await;
            Ok(())
        })
        .await
    };
    assert_eq!(tokio::join!(biased; hold(), attempts_around(&hold)), (Ok(()), 1));
    assert_eq!(give_ups(&env), [BulkheadFull, NestedGaveUp]);
}

#[tokio::test(start_paused = true)]
async fn an_overlong_hint_marks_the_caller() {
    let env = test_util::isolate();
    assert_eq!(attempts_around(async || call!([] Err(Fault::Busy(secs(61)))).await).await, 1);
    assert_eq!(give_ups(&env), [RetryAfterTooLong, NestedGaveUp]);
}

#[tokio::test(start_paused = true)]
async fn an_empty_budget_marks_the_caller() {
    let env = test_util::isolate();
    let budget = BudgetConfig::new().ratio(0.0).per_second(0.0).burst(1);
    Config::new().budget("dry", budget).install().unwrap();
    let step = async || call!([budget = "dry"] Err(Fault::Down)).await;
    step().await.unwrap_err();
    assert_eq!(attempts_around(step).await, 1);
    assert_eq!(give_ups(&env), [BudgetExhausted, BudgetExhausted, NestedGaveUp]);
}

#[tokio::test(start_paused = true)]
async fn running_out_of_time_before_any_retry_leaves_no_mark() {
    let _env = test_util::isolate();
    let step =
        async || call!([backoff = "constant", total_timeout = "50ms"] Err(Fault::Down)).await;
    assert_eq!(attempts_around(step).await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_ends_in_success_or_a_permanent_error_leaves_no_mark() {
    let _env = test_util::isolate();
    for last in [None, Some(Fault::Rejected)] {
        let step = async || {
            let script = Script::new([Fault::Down].into_iter().chain(last.clone()));
            call!([] script.call()).await
        };
        assert_eq!(attempts_around(step).await, 4);
    }
}

#[tokio::test(start_paused = true)]
async fn zero_retries_leave_retrying_to_the_caller() {
    let _env = test_util::isolate();
    assert_eq!(attempts_around(async || call!([retries = 0] Err(Fault::Down)).await).await, 4);
    let once = Policy::new().retries(0);
    let step = async || once.run(|| async { Reply::Err(Fault::Down) }).await;
    assert_eq!(attempts_around(step).await, 4);
    Breaker::named("shut").force_open();
    let step = async || call!([retries = 0, breaker = "shut"] Ok(())).await;
    assert_eq!(attempts_around(step).await, 4);
}

#[tokio::test(start_paused = true)]
async fn the_mark_passes_through_a_layer_with_zero_retries() {
    let _env = test_util::isolate();
    assert_eq!(attempts_around(async || call!([retries = 0] exhaust().await).await).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_layer_that_succeeds_anyway_passes_no_mark_on() {
    let _env = test_util::isolate();
    assert_eq!(attempts_around(async || call!([] exhaust().await.or(Ok(()))).await).await, 4);
}

#[tokio::test(start_paused = true)]
async fn retry_nested_multiplies_only_its_own_layer() {
    let _env = test_util::isolate();
    let script = Script::always(Fault::Down);
    let inner = async || call!([retries = 1] script.call()).await;
    let middle = async || call!([retries = 2, retry_nested = true] inner().await).await;
    assert_eq!((attempts_around(middle).await, script.calls()), (1, 6));
}

#[tokio::test(start_paused = true)]
async fn unlimited_retries_ignore_the_mark() {
    let _env = test_util::isolate();
    let script = Script::failing(5);
    let inner = async || call!([retries = 1, backoff = "none"] script.call()).await;
    let reply = call!([retries = "unlimited", backoff = "constant"] inner().await).await;
    assert_eq!((reply, script.times()), (Ok(()), [0, 0, 100, 100, 200, 200].map(ms).to_vec()));
}

#[tokio::test(start_paused = true)]
async fn only_a_fallback_that_rescues_lifts_the_mark() {
    let _env = test_util::isolate();
    let rescued = async || call!([fallback = async |_, _| Ok(())] exhaust().await).await;
    let failed = async || call!([fallback = async |fault, _| Err(fault)] Err(Fault::Down)).await;
    assert_eq!((attempts_around(rescued).await, attempts_around(failed).await), (4, 1));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_gives_up_does_not_stop_its_sibling() {
    let _env = test_util::isolate();
    let script = Script::failing(2);
    let step = async || tokio::join!(exhaust(), call!([backoff = "constant"] script.call()));
    assert_eq!(attempts_around(step).await, 1);
    assert_eq!(script.times(), [0, 100, 200].map(ms));
}

#[tokio::test(start_paused = true)]
async fn a_narrower_retry_if_in_the_middle_passes_the_mark_on() {
    let (_env, script) = (test_util::isolate(), &Script::always(Fault::Down));
    let bottom = async || call!([retries = 3] script.call()).await;
    let middle = async || call!([retries = 3, retry_if = |_| false] bottom().await).await;
    assert_eq!(call!([retries = 3] middle().await).await, Err(Fault::Down));
    assert_eq!(script.calls(), 4);
}
