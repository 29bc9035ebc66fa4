//! Retries that find the budget empty, and what each kind of failure costs.

use std::cell::Cell;
use std::io;
use std::rc::Rc;

use futures::future::join_all;
use resilience_core::http::{StatusError, classify};
use resilience_core::{
    BudgetConfig, Config, GiveUpReason, Policy, Transient, attempt, resilient, snapshot, test_util,
};
use resilience_tests::{Fault, give_ups, ms, secs};
use tokio::time::{Instant, sleep};

async fn fails_once() -> Result<(), Fault> {
    sleep(ms(20)).await;
    if attempt::number() == 1 { Err(Fault::Down) } else { Ok(()) }
}

async fn successes<T, E, F: Future<Output = Result<T, E>>>(
    calls: usize,
    call: impl Fn() -> F,
) -> usize {
    join_all((0..calls).map(|_| call())).await.into_iter().flatten().count()
}

fn install_dry() {
    Config::new().budget("dry", BudgetConfig::new().burst(1).per_second(0.0)).install().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_leader_change_under_a_thousand_calls_fails_none() {
    #[resilient(retries = 3, idempotent = true)]
    async fn bare() -> Result<(), Fault> {
        fails_once().await
    }
    #[resilient(retries = 3, idempotent = true, timeout = "500ms", breaker = "database")]
    async fn guarded() -> Result<(), Fault> {
        fails_once().await
    }
    let (_env, policy) = (test_util::isolate(), Policy::new().retries(3));
    assert_eq!([successes(1_000, bare).await, successes(1_000, guarded).await], [1_000; 2]);
    assert_eq!(
        successes(1_000, || policy.run(fails_once).idempotent(true).into_future()).await,
        1_000
    );
}

#[tokio::test(start_paused = true)]
async fn one_that_waits_in_vain_gets_its_own_error_within_its_backoffs() {
    #[resilient(retries = 3, budget = "dry", on_retry = |_, _| hooks.update(|count| count + 1))]
    async fn call(hooks: &Cell<u32>) -> Result<(), Fault> {
        Err(Fault::Down)
    }
    let (env, hooks) = (test_util::isolate(), Cell::new(0));
    install_dry();
    call(&hooks).await.unwrap_err();
    let start = Instant::now();
    assert_eq!(
        (call(&hooks).await, start.elapsed(), hooks.get()),
        (Err(Fault::Down), ms(100 + 200 + 400), 1)
    );
    assert_eq!(give_ups(&env), [GiveUpReason::BudgetExhausted; 2]);
    assert_eq!(snapshot().budget("dry").unwrap().refused, 2);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_or_a_stop_ends_the_wait_with_the_calls_own_error() {
    #[resilient(retries = 9, budget = "dry", total_timeout = secs(limit), stop_on = sleep(secs(stop)))]
    async fn call(limit: u64, stop: u64) -> Result<(), Fault> {
        Err(Fault::Down)
    }
    for (limit, stop, reason) in
        [(4, 9, GiveUpReason::BudgetExhausted), (9, 2, GiveUpReason::Stopped)]
    {
        let (env, start) = (test_util::isolate(), Instant::now());
        install_dry();
        assert_eq!((call(limit, stop).await, give_ups(&env)), (Err(Fault::Down), vec![reason]));
        assert!((secs(2)..=ms(2_050)).contains(&start.elapsed()));
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_that_is_not_send_is_not_kept_over_a_wait() {
    #[derive(Debug, Transient)]
    #[transient]
    struct Local(Rc<u32>);

    #[resilient(retries = 3, budget = "dry", backoff = "constant")]
    async fn call() -> Result<(), Local> {
        Err(Local(Rc::new(attempt::number())))
    }
    let (_env, start) = (test_util::isolate(), Instant::now());
    install_dry();
    assert_eq!((*call().await.unwrap_err().0, start.elapsed()), (2, ms(100)));
}

#[test]
fn a_blocking_call_waits_for_a_token_too() {
    #[resilient(
        blocking,
        retries = 1_000,
        budget = "slow",
        idempotent = true,
        base_delay = "1ms",
        max_delay = "10ms"
    )]
    fn patient(failures: u32) -> Result<(), Fault> {
        if attempt::number() <= failures { Err(Fault::Down) } else { Ok(()) }
    }
    let _env = test_util::isolate();
    Config::new()
        .budget("slow", BudgetConfig::new().burst(1).ratio(0.0).per_second(20.0))
        .install()
        .unwrap();
    assert_eq!(patient(3), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn conflicts_and_locked_files_cost_nothing() {
    #[derive(Debug, Transient)]
    #[transient(breaker = "success")]
    struct Conflict;

    #[resilient(retries = 100, idempotent = true)]
    async fn write(version: &Cell<u32>) -> Result<(), Conflict> {
        let read = version.get();
        sleep(ms(5)).await;
        (version.get() == read).then(|| version.set(read + 1)).ok_or(Conflict)
    }
    #[resilient(retries = 3, backoff = "none")]
    async fn open() -> io::Result<()> {
        if attempt::number() <= 2 { Err(io::ErrorKind::ResourceBusy.into()) } else { Ok(()) }
    }
    let (_env, version) = (test_util::isolate(), Cell::new(0));
    assert_eq!([successes(100, || write(&version)).await, successes(300, open).await], [100, 300]);
    assert!(snapshot().budgets.iter().all(|budget| budget.tokens == 100.0));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_says_that_it_is_overloaded_gets_one_retry_for_ten_successes() {
    #[resilient(retries = 1, idempotent = true, budget = "api")]
    async fn call(
        refuses: bool,
        header: (&'static str, &'static str),
        retries: &Cell<u32>,
    ) -> Result<(), StatusError> {
        retries.update(|count| count + attempt::number() - 1);
        let status =
            if refuses { http::StatusCode::SERVICE_UNAVAILABLE } else { http::StatusCode::OK };
        let headers =
            http::HeaderMap::from_iter([(header.0.parse().unwrap(), header.1.parse().unwrap())]);
        classify(&http::Method::GET, &http::HeaderMap::new(), status, &headers)
    }
    // The reserve is 100. One that has waited out a hint pays the usual price.
    for (header, expected) in [
        (("x-overloaded", "true"), 199..=200),
        (("retry-after", "0"), 199..=200),
        (("retry-after", "1"), 1_000..=1_000),
        (("server", "plain"), 1_000..=1_000),
    ] {
        let (_env, retries) = (test_util::isolate(), Cell::new(0));
        Config::new().budget("api", BudgetConfig::new().per_second(0.0)).install().unwrap();
        for number in 0..2_000 {
            let _ = call(number % 2 == 0, header, &retries).await;
        }
        assert!(expected.contains(&retries.get()), "{header:?}: {retries:?}");
    }
}

#[test]
fn an_error_that_is_not_sync_keeps_the_future_sync() {
    #[derive(Debug, Transient)]
    #[transient]
    struct Unshared(Cell<u32>);

    #[resilient]
    async fn call() -> Result<(), Unshared> {
        Err(Unshared(Cell::new(7)))
    }
    fn run<T>(future: impl Future<Output = T> + Sync) -> T {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap()
            .block_on(future)
    }
    let _env = test_util::isolate();
    assert_eq!(run(call()).unwrap_err().0.get(), 7);
}
