//! The setters of `Run`.

use std::cell::Cell;

use resilience_core::{Breaker, BreakerConfig, ErrorKind, Policy, attempt, test_util};
use resilience_tests::{Fault, Script, ms, secs, waits};
use tokio::time::sleep;

#[tokio::test(start_paused = true)]
async fn every_hook_works_in_one_run_that_can_be_spawned() {
    let (env, policy) = (test_util::isolate(), Policy::new().retries(9).base_delay(secs(60)));
    let (seen, heard) = std::sync::mpsc::channel();
    let run = policy
        .run(|| async { if attempt::number() == 2 { Ok(false) } else { Err(Fault::Down) } })
        .stop_on(sleep(ms(3_500)))
        .on_retry(move |error, retry| seen.send((error.clone(), retry.attempt())).unwrap())
        .retry_ok_if(|done| !done)
        .retry_if(|error| *error == Fault::Down)
        .delay(|retry| secs(u64::from(retry) + 1));
    let error = tokio::spawn(run.into_future()).await.unwrap().unwrap_err();
    assert_eq!(
        (error.kind(), waits(&env)),
        (Some(ErrorKind::Stopped), vec![secs(1), secs(2), secs(3)])
    );
    assert_eq!(heard.iter().collect::<Vec<_>>(), [(Fault::Down, 1), (Fault::Down, 3)]);
}

#[tokio::test(start_paused = true)]
async fn the_last_value_that_was_turned_down_is_returned() {
    let run = Policy::new().run(|| async { Ok::<_, Fault>(attempt::number()) });
    assert_eq!(run.retry_ok_if(|_| true).await, Ok(3));
}

#[tokio::test(start_paused = true)]
async fn per_gives_each_key_a_breaker_and_a_budget() {
    let _env = test_util::isolate();
    let policy =
        Policy::new().breaker(Breaker::new("hosts", BreakerConfig::new().consecutive_failures(1)));
    let script = Script::failing(1);
    let get = |host| policy.run(|| async { script.call() }).per(host);
    get("a").await.unwrap_err();
    assert_eq!(get("a").await.unwrap_err().kind(), Some(ErrorKind::BreakerOpen));
    assert_eq!(get("b").await, Ok(()));

    let (greedy, script) =
        (Policy::new().retries(1_000).max_delay(ms(0)), Script::always(Fault::Down));
    for (dependency, calls) in [("a", 101), ("a", 102), ("b", 203)] {
        greedy.run(|| async { script.call() }).per(dependency).await.unwrap_err();
        assert_eq!(script.calls(), calls);
    }
}

#[tokio::test(start_paused = true)]
async fn retry_nested_retries_after_an_inner_run_gave_up() {
    let (_env, policy) = (test_util::isolate(), Policy::new().retries(1));
    for (nested, calls) in [(false, 2), (true, 4)] {
        let script = Script::always(Fault::Down);
        let outer = policy.run(|| policy.run(|| async { script.call() }).into_future());
        outer.retry_nested(nested).await.unwrap_err();
        assert_eq!(script.calls(), calls);
    }
}

#[test]
fn a_blocking_run_takes_the_same_setters() {
    let (policy, retries) = (Policy::new(), Cell::new(0));
    let result = policy
        .blocking(|| "x".parse::<u32>().map_err(|error| error.to_string()))
        .retry_if(|error| error.contains("digit"))
        .into_error(|error| error.to_string())
        .delay(|_| ms(0))
        .on_retry(|_, retry| retries.set(retry.attempt()))
        .call();
    assert!(result.is_err() && retries.get() == 2);
}
