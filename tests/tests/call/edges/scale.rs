//! Work that must grow no faster than the number of calls.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;

use resilience_core::{BudgetConfig, Config, attempt, resilient, test_util};
use resilience_tests::{Fault, Script, secs};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::Instant;

#[tokio::test(start_paused = true)]
async fn calls_that_wait_for_tokens_are_polled_a_few_times_each() {
    #[resilient(retries = "unlimited", budget = "scarce")]
    async fn persist(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let _env = test_util::isolate();
    Config::new().budget("scarce", BudgetConfig::new().ratio(0.0)).install().unwrap();
    let (polls, tasks, start) = (Rc::new(Cell::new(0)), LocalSet::new(), Instant::now());
    let entered = tasks.enter();
    for _ in 0..1_000 {
        let polls = Rc::clone(&polls);
        spawn_local(async move {
            let script = Script::failing(1);
            let mut call = pin!(persist(&script));
            let counted = poll_fn(|cx| {
                polls.set(polls.get() + 1);
                call.as_mut().poll(cx)
            });
            counted.await.unwrap();
        });
    }
    drop(entered);
    tasks.await;
    assert!(polls.get() <= 5_000, "{} polls", polls.get());
    // A hundred tokens were in reserve, and ten come each second.
    assert!((secs(90)..secs(91)).contains(&start.elapsed()));
}

#[test]
fn limits_and_marks_cross_ten_thousand_levels() {
    #[resilient(retries = 0, breaker = "deep", timeout = (depth == 10_000).then_some(secs(7)))]
    async fn descend(depth: u32) -> Result<(), Fault> {
        if depth > 0 {
            return Box::pin(descend(depth - 1)).await;
        }
        assert_eq!(attempt::remaining(), Some(secs(7)));
        attempt::mark_effect();
        Ok(())
    }
    #[resilient(retries = 3)]
    async fn top(script: &Script) -> Result<(), Fault> {
        descend(10_000).await?;
        script.call()
    }
    let run = || {
        let (_env, script) = (test_util::isolate(), Script::failing(1));
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(top(&script))
    };
    let thread = std::thread::Builder::new().stack_size(256 << 20).spawn(run).unwrap();
    assert_eq!(thread.join().unwrap(), Err(Fault::Down));
}
