//! Unlimited calls that are held up, and calls with no time.

use std::time::Duration;

use resilience_core::{Breaker, BreakerConfig, BudgetConfig, BulkheadConfig, Config, ErrorKind};
use resilience_core::{GiveUpReason, Policy, resilient, test_util};
use resilience_tests::{Fault, Script, ms, secs};
use tokio::join;
use tokio::time::{Instant, sleep, timeout};

fn install(per_second: f64) {
    let budget = BudgetConfig::new().burst(1).ratio(0.0).per_second(per_second);
    Config::new().budget("scarce", budget).install().unwrap();
}

#[resilient(
    retries = "unlimited",
    backoff = "none",
    budget = "scarce",
    fallback = async |_, why| {
        sleep(ms(10)).await;
        Ok(Some(why.reason()))
    }
)]
async fn persist(script: &Script) -> Result<Option<GiveUpReason>, Fault> {
    script.call().map(|()| None)
}

async fn within<T>(limit: Duration, call: impl AsyncFn() -> Result<T, Fault>) -> Result<T, Fault> {
    Policy::new().retries(0).timeout(limit).run(|| call()).await
}

#[tokio::test(start_paused = true)]
async fn a_token_that_would_come_after_an_inherited_deadline_is_not_awaited() {
    let _env = test_util::isolate();
    install(1.0);
    let script = Script::always(Fault::Down);
    let reply = within(ms(2_500), async || persist(&script).await).await;
    assert_eq!(reply, Ok(Some(GiveUpReason::OutOfTime)));
    assert_eq!(script.times(), [0, 0, 1, 2].map(secs));
}

#[tokio::test(start_paused = true)]
async fn a_promised_token_that_does_not_come_is_borrowed_and_paid_back() {
    let _env = test_util::isolate();
    install(1.0);
    let waiter = Script::failing(2);
    let halve = async {
        sleep(ms(600)).await;
        install(0.5);
    };
    let (reply, ()) = join!(within(ms(1_200), async || persist(&waiter).await), halve);
    assert_eq!((reply, waiter.times()), (Ok(None), [0, 0, 1].map(secs).to_vec()));
    // Time has earned 1.5 tokens by then, and one was borrowed.
    sleep(ms(1_400)).await;
    assert_eq!(resilience_core::snapshot().budget("scarce").unwrap().tokens, 0.5);
}

#[tokio::test(start_paused = true)]
async fn a_full_bulkhead_is_not_awaited_past_an_inherited_deadline() {
    #[resilient(retries = "unlimited", bulkhead = "one", fallback = async |_, why| Ok(Some(why.reason())))]
    async fn hold() -> Result<Option<GiveUpReason>, Fault> {
        sleep(secs(5)).await;
        Ok(None)
    }
    let _env = test_util::isolate();
    Config::new().bulkhead("one", BulkheadConfig::new().max_concurrent(1)).install().unwrap();
    let (_, late) = join!(hold(), within(ms(450), async || hold().await));
    assert_eq!(late, Ok(Some(GiveUpReason::OutOfTime)));
}

#[tokio::test(start_paused = true)]
async fn manual_control_reaches_a_call_whose_key_was_evicted() {
    #[resilient(retries = "unlimited", breaker = "hosts", per = host)]
    async fn fetch(host: &str) -> Result<(), Fault> {
        Ok(())
    }
    let _env = test_util::isolate();
    Config::new().breaker("hosts", BreakerConfig::new().max_keys(10)).install().unwrap();
    Breaker::named("hosts").force_open();
    let operator = async {
        for host in 0..1_000 {
            timeout(ms(1), fetch(&host.to_string())).await.unwrap_err();
        }
        Breaker::named("hosts").reset();
        Instant::now()
    };
    let (reply, reset) = join!(timeout(secs(60), fetch("first")), operator);
    assert_eq!(reply, Ok(Ok(())));
    assert!(reset.elapsed() <= ms(1_200));
}

#[tokio::test]
async fn a_timeout_of_zero_allows_one_poll_on_a_real_clock() {
    #[resilient(retries = 0, timeout = each, total_timeout = total)]
    async fn call(
        each: Option<Duration>,
        total: Option<Duration>,
        yields: bool,
    ) -> Result<(), Fault> {
        if yields {
            tokio::task::yield_now().await;
        }
        Ok(())
    }
    let zero = Some(Duration::ZERO);
    for (each, total, kind) in
        [(zero, None, ErrorKind::Timeout), (None, zero, ErrorKind::TotalTimeout)]
    {
        for _ in 0..50 {
            assert_eq!(call(each, total, false).await, Ok(()));
            assert_eq!(call(each, total, true).await.unwrap_err().kind(), Some(kind));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_no_longer_polled_does_not_block_the_line() {
    let _env = test_util::isolate();
    install(1.0);
    let (first, second) = (Script::always(Fault::Down), Script::failing(1));
    let mut parked = std::pin::pin!(persist(&first));
    timeout(ms(100), &mut parked).await.unwrap_err();
    assert_eq!(timeout(secs(60), persist(&second)).await, Ok(Ok(None)));
    assert_eq!(second.times(), [100, 2_000].map(ms));
}
