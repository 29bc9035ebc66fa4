//! The token bucket that limits retries.

use std::cell::RefCell;
use std::io;

use resilience_core::test_util::{Isolated, isolate};
use resilience_core::{
    Breaker, BreakerConfig, BreakerState, BudgetConfig, Config, GiveUpReason, resilient,
};
use resilience_tests::{Fault, Script, give_ups, ms, secs};
use tokio::time::{Instant, advance};

use crate::shared_state::payments::{DOWN, state};

/// Declares a function that would retry a thousand times without waiting.
macro_rules! eager {
    ($name:ident $(, $($options:tt)*)?) => {
        #[resilient(retries = 1_000, backoff = "none", $($($options)*)?)]
        async fn $name(script: &Script) -> Result<(), Fault> {
            script.call()
        }
    };
}

eager!(own);
eager!(own_too);
eager!(import, budget = "batch");
eager!(export, budget = "batch");
eager!(charge, breaker = "payments");
eager!(refund, breaker = "payments");
eager!(settle, breaker = "payments", budget = "batch");
eager!(unbudgeted, budget = false);

/// The retries that one call gets from a dependency that is down.
async fn granted(call: impl AsyncFn(&Script) -> Result<(), Fault>) -> usize {
    let script = Script::always(Fault::Down);
    assert_eq!(call(&script).await, DOWN);
    script.calls() - 1
}

async fn earn(successes: u32) {
    for _ in 0..successes {
        import(&Script::failing(0)).await.unwrap();
    }
}

fn fixed(burst: u32) -> BudgetConfig {
    BudgetConfig::new().ratio(0.0).per_second(0.0).burst(burst)
}

fn isolate_with(name: &str, budget: BudgetConfig) -> Isolated {
    let env = isolate();
    Config::new().budget(name, budget).install().unwrap();
    env
}

#[tokio::test(start_paused = true)]
async fn default_holds_a_hundred_and_earns_ten_a_second() {
    let env = isolate();
    assert_eq!(granted(own).await, 100);
    assert_eq!(give_ups(&env), [GiveUpReason::BudgetExhausted]);
    for (pause, retries) in [(99, 0), (1, 1), (1_000, 10), (3_600_000, 100)] {
        advance(ms(pause)).await;
        assert_eq!(granted(own).await, retries, "after {pause}ms");
    }
}

#[tokio::test(start_paused = true)]
async fn default_earns_one_retry_for_each_success_up_to_the_burst() {
    let _env = isolate();
    for (successes, retries) in [(50, 100), (0, 0), (1, 1), (50, 50), (1_000, 100)] {
        earn(successes).await;
        assert_eq!(granted(import).await, retries, "after {successes} successes");
    }
}

#[tokio::test(start_paused = true)]
async fn ten_successes_at_ratio_point_six_earn_six_retries() {
    let _env = isolate_with("batch", fixed(10).ratio(0.6));
    assert_eq!(granted(import).await, 10);
    earn(10).await;
    assert_eq!(granted(import).await, 6);
}

#[tokio::test(start_paused = true)]
async fn fractional_refill_adds_up() {
    let _env = isolate_with("batch", fixed(1).per_second(0.1));
    let mut seconds_with_a_retry = Vec::new();
    for second in 0..=30 {
        if granted(import).await == 1 {
            seconds_with_a_retry.push(second);
        }
        advance(secs(1)).await;
    }
    assert_eq!(seconds_with_a_retry, [0, 10, 20, 30]);
}

#[tokio::test(start_paused = true)]
async fn functions_with_one_breaker_drain_one_budget() {
    let _env = isolate_with("payments", fixed(5));
    charge(&Script::failing(3)).await.unwrap();
    assert_eq!(granted(refund).await, 2);
    assert_eq!(granted(charge).await, 0);
}

#[tokio::test(start_paused = true)]
async fn named_budget_is_shared_and_replaces_the_breakers() {
    let _env = isolate();
    Config::new().budget("batch", fixed(5)).budget("payments", fixed(7)).install().unwrap();
    import(&Script::failing(1)).await.unwrap();
    export(&Script::failing(1)).await.unwrap();
    assert_eq!(granted(settle).await, 3);
    assert_eq!(granted(charge).await, 7);
}

#[tokio::test(start_paused = true)]
async fn own_budget_goes_by_the_name_of_the_function() {
    eager!(labelled, name = "nightly");
    let _env = isolate_with("guard::shared_state::budget::own", fixed(3));
    Config::new().budget("nightly", fixed(4)).install().unwrap();
    assert_eq!(granted(own).await, 3);
    assert_eq!(granted(labelled).await, 4);
    assert_eq!(granted(own_too).await, 100);
}

#[tokio::test(start_paused = true)]
async fn each_own_breaker_has_its_own_budget() {
    #[resilient(retries = 1_000, backoff = "none", breaker = breaker.clone())]
    async fn guarded(breaker: &Breaker, script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let _env = isolate();
    for _ in 0..2 {
        let breaker = Breaker::new("replica", BreakerConfig::new());
        breaker.force_closed();
        assert_eq!(granted(async |script| guarded(&breaker, script).await).await, 100);
    }
}

#[tokio::test(start_paused = true)]
async fn budget_can_be_switched_off() {
    let env = isolate();
    assert_eq!(granted(unbudgeted).await, 1_000);
    assert_eq!(give_ups(&env), [GiveUpReason::RetriesExhausted]);
}

#[tokio::test(start_paused = true)]
async fn reinstall_keeps_the_tokens_up_to_the_new_burst() {
    for (burst, left) in [(10, 4), (50, 4), (2, 2)] {
        let _env = isolate_with("batch", fixed(10));
        import(&Script::failing(6)).await.unwrap();
        Config::new().budget("batch", fixed(burst)).install().unwrap();
        assert_eq!(granted(import).await, left, "with a burst of {burst}");
    }
}

/// Threads cannot share an isolated registry, so this uses a global name of its own.
#[test]
fn tokens_are_exact_across_threads() {
    eager!(contended, budget = "contended");
    fn on_four_threads(work: impl AsyncFn() -> usize + Sync) -> usize {
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            runtime.unwrap().block_on(work())
        };
        std::thread::scope(|scope| {
            [(); 4]
                .map(|()| scope.spawn(run))
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .sum()
        })
    }
    Config::new().budget("contended", fixed(900).ratio(0.3)).install().unwrap();
    assert_eq!(on_four_threads(async || granted(contended).await), 900);
    let successes = on_four_threads(async || {
        let script = Script::failing(0);
        for _ in 0..500 {
            contended(&script).await.unwrap();
        }
        script.calls()
    });
    assert_eq!(successes, 2_000);
    assert_eq!(on_four_threads(async || granted(contended).await), 600);
}

#[tokio::test(start_paused = true)]
async fn unlimited_waits_for_a_token() {
    #[resilient(retries = "unlimited", backoff = "none", budget = "batch")]
    async fn persist(script: &Script) -> Result<(), Fault> {
        script.call()
    }
    let _env = isolate_with("batch", fixed(2).per_second(0.5));
    let script = Script::failing(4);
    persist(&script).await.unwrap();
    assert_eq!(script.times(), [0, 0, 0, 2, 4].map(secs));
}

#[tokio::test(start_paused = true)]
async fn unlimited_outlasts_an_hour_of_outage() {
    #[resilient(retries = "unlimited", breaker = "payments")]
    async fn reconnect(recovery: Instant) -> Result<(), Fault> {
        if Instant::now() < recovery { DOWN } else { Ok(()) }
    }
    let env = crate::shared_state::payments::isolate_with(crate::shared_state::payments::classic());
    env.seed(1);
    let recovery = Instant::now() + secs(3_600);
    assert_eq!(reconnect(recovery).await, Ok(()));
    // At worst one `open_for` and one `max_delay` late.
    assert!(recovery.elapsed() <= secs(7), "{:?} late", recovery.elapsed());
    assert_eq!(state(), BreakerState::HalfOpen);
    assert_eq!(give_ups(&env), []);
}

thread_local!(static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

struct ThreadLog;

impl io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The warnings since the last look that say how to raise a budget.
fn advice() -> Vec<String> {
    let log = String::from_utf8(LOG.take()).unwrap();
    log.lines().filter(|line| line.contains("burst")).map(str::to_owned).collect()
}

#[tokio::test(start_paused = true)]
async fn running_dry_warns_rarely_and_says_how_to_raise_the_limit() {
    // Global, since `tracing` caches a lack of interest across threads.
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(|| ThreadLog).init();
    let _env = isolate_with("batch", fixed(1));
    import(&Script::failing(1)).await.unwrap();
    assert_eq!(advice(), [""; 0]);
    for _ in 0..2 {
        for _ in 0..50 {
            assert_eq!(granted(import).await, 0);
            advance(ms(10)).await;
        }
        let warnings = advice();
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert!(warnings[0].contains("batch") && warnings[0].contains("Config"), "{warnings:?}");
        advance(secs(3_600)).await;
    }
}
