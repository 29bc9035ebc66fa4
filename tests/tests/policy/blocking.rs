//! `#[resilient(blocking)]` and `Policy::blocking`, with no runtime unless a test says so.

use std::io::{self, Read};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use resilience_core::{
    Breaker, BreakerConfig, BudgetConfig, BulkheadConfig, Config, ErrorKind, GiveUpReason, Policy,
    attempt, resilient, test_util,
};
use resilience_tests::{Fault, Script, give_ups, ms, secs, waits};
use tokio_util::sync::CancellationToken;

#[resilient(blocking, backoff = "exponential", base_delay = "2ms", policy = policy)]
fn call(script: &Script, policy: &Policy) -> Result<u32, Fault> {
    script.call()?;
    Ok(attempt::number())
}

#[test]
fn it_retries_and_really_waits() {
    let (env, start) = (test_util::isolate(), Instant::now());
    assert_eq!(call(&Script::failing(2), &Policy::new()), Ok(3));
    assert_eq!(waits(&env), [ms(2), ms(4)]);
    assert!(start.elapsed() >= ms(6));
}

#[test]
fn it_shares_breakers_with_async_code() {
    let _env = test_util::isolate();
    let breaker = Breaker::new("both", BreakerConfig::new().consecutive_failures(2));
    let (policy, script) = (Policy::new().breaker(breaker), Script::always(Fault::Down));
    call(&script, &policy).unwrap_err();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let refused = runtime.block_on(policy.run(|| async { script.call() }).into_future());
    assert_eq!((refused.unwrap_err().kind(), script.calls()), (Some(ErrorKind::BreakerOpen), 2));
}

#[test]
fn an_unlimited_call_waits_for_tokens() {
    let _env = test_util::isolate();
    Config::new().budget("slow", BudgetConfig::new().burst(1).per_second(100.0)).install().unwrap();
    let (policy, start) =
        (Policy::new().retries(u32::MAX).budget("slow").max_delay(ms(0)), Instant::now());
    assert_eq!(call(&Script::failing(4), &policy), Ok(5));
    assert!(start.elapsed() >= ms(29));
}

#[test]
fn a_policys_limits_bound_waits_and_remaining_and_a_late_success_is_returned() {
    let env = test_util::isolate();
    let late = Policy::new().timeout(ms(1)).blocking(|| {
        assert!(attempt::remaining().unwrap() <= ms(1));
        std::thread::sleep(ms(5));
        Ok::<_, Fault>(attempt::remaining())
    });
    assert_eq!(late.call(), Ok(Some(Duration::ZERO)));
    let script = Script::always(Fault::Busy(secs(50)));
    assert_eq!(call(&script, &Policy::new().total_timeout(secs(40))), Err(Fault::Busy(secs(50))));
    assert_eq!(give_ups(&env), [GiveUpReason::OutOfTime]);
}

#[test]
fn arguments_hooks_and_the_fallback_work_as_in_async_code() {
    struct Reader(Vec<u32>);
    impl Reader {
        #[resilient(
            blocking,
            idempotent = true,
            delay = |_| Duration::ZERO,
            on_retry = |_, retry| self.0.push(retry.attempt()),
            fallback = |error, why| if why.attempts() == 3 { Ok(name) } else { Err(error) },
        )]
        fn read(&mut self, mut bytes: &[u8], name: String) -> io::Result<String> {
            assert_eq!(bytes.read(&mut [0; 9])?, name.into_bytes().len());
            if self.0.len() > 5 {
                return Ok(String::new());
            }
            Err(io::ErrorKind::TimedOut.into())
        }
    }
    let mut reader = Reader(Vec::new());
    assert_eq!(reader.read(b"four", "name".into()).unwrap(), "name");
    assert_eq!(reader.0, [1, 2]);
}

#[test]
fn nested_calls_retry_in_one_layer_and_never_repeat_a_write() {
    #[resilient(blocking, backoff = "none")]
    fn outer(script: &Script, writes: bool) -> Result<u32, Fault> {
        let write = Policy::new().retries(0).blocking(|| script.call()).idempotent(false);
        if writes { write.call().and(Err(Fault::Down)) } else { call(script, &Policy::new()) }
    }
    let _env = test_util::isolate();
    for (script, writes, calls) in
        [(Script::always(Fault::Down), false, 3), (Script::failing(0), true, 1)]
    {
        outer(&script, writes).unwrap_err();
        assert_eq!(script.calls(), calls);
    }
}

#[test]
fn another_thread_can_stop_a_wait() {
    #[resilient(blocking, delay = |_| secs(3_600), stop_on = token.cancelled(), on_retry = |_, _| waiting.send(()).unwrap())]
    fn patient(token: &CancellationToken, waiting: &mpsc::Sender<()>) -> Result<(), Fault> {
        Err(Fault::Down)
    }
    let (token, (waiting, is_waiting)) = (CancellationToken::new(), mpsc::channel());
    std::thread::scope(|scope| {
        let call = scope.spawn(|| patient(&token, &waiting));
        is_waiting.recv().unwrap();
        token.cancel();
        assert_eq!(call.join().unwrap().unwrap_err().kind(), Some(ErrorKind::Stopped));
    });
}

#[test]
fn a_queue_is_left_at_a_slot_or_at_any_deadline() {
    let config = BulkheadConfig::new().max_concurrent(1).max_waiting(5);
    Config::new().bulkhead("blocking_queue", config).install().unwrap();
    let policy = Policy::new().bulkhead("blocking_queue").retries(0);
    let (script, (entered, has_entered), (leave, may_leave)) =
        (Script::failing(0), mpsc::channel(), mpsc::channel());
    std::thread::scope(|scope| {
        let holding = policy.clone();
        scope.spawn(move || {
            let hold = || entered.send(()).map_err(io::Error::other).map(|()| may_leave.recv());
            holding.blocking(hold).call().unwrap().unwrap()
        });
        has_entered.recv().unwrap();
        let own = call(&script, &policy.clone().timeout(ms(5)));
        assert_eq!(own.unwrap_err().kind(), Some(ErrorKind::Timeout));
        let inherited = Policy::new().retries(0).timeout(ms(5)).blocking(|| call(&script, &policy));
        assert_eq!(inherited.call().unwrap_err().kind(), Some(ErrorKind::BulkheadFull));

        let queued = scope.spawn(|| call(&script, &policy));
        leave.send(()).unwrap();
        assert_eq!(queued.join().unwrap(), Ok(1));
    });
}

#[tokio::test]
async fn a_task_that_has_spent_its_budget_can_still_block() {
    let _env = test_util::isolate();
    Config::new()
        .budget("slow", BudgetConfig::new().burst(1).per_second(1_000.0))
        .install()
        .unwrap();
    while tokio::task::coop::has_budget_remaining() {
        tokio::task::coop::consume_budget().await;
    }
    let policy = Policy::new().retries(u32::MAX).budget("slow").max_delay(ms(0));
    assert_eq!(call(&Script::failing(3), &policy), Ok(4));
}

#[test]
fn a_panic_hands_back_the_slot() {
    let _env = test_util::isolate();
    Config::new().bulkhead("one", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    let policy = Policy::new().bulkhead("one");
    let run = std::panic::AssertUnwindSafe(|| {
        policy.blocking(|| -> Result<(), Fault> { panic!("bug") }).call()
    });
    assert!(std::panic::catch_unwind(run).is_err());
    assert_eq!((call(&Script::failing(0), &policy), attempt::number()), (Ok(1), 0));
}

#[test]
fn a_write_on_a_carried_thread_is_not_repeated() {
    #[resilient(blocking, backoff = "none")]
    fn write(script: &Script) -> Result<(), Fault> {
        let write = attempt::carry_blocking(|| {
            attempt::mark_effect();
            script.call()
        });
        std::thread::scope(|scope| scope.spawn(write).join().unwrap())
    }
    assert_eq!(write(&Script::failing(1)), Err(Fault::Down));
}

#[test]
fn instrument_may_be_above_or_below() {
    struct Counter(u32);
    impl Counter {
        #[tracing::instrument(skip_all, err)]
        #[resilient(blocking, backoff = "none")]
        fn above(&mut self, script: Script) -> Result<u32, Fault> {
            self.0 += 1;
            script.call().map(|()| self.0)
        }

        #[resilient(blocking, backoff = "none")]
        #[tracing::instrument(skip_all, err)]
        fn below(&mut self, script: Script) -> Result<u32, Fault> {
            self.0 += 1;
            script.call().map(|()| self.0)
        }
    }
    assert_eq!(
        [Counter(0).above(Script::failing(1)), Counter(0).below(Script::failing(2))],
        [Ok(2), Ok(3)]
    );
}
