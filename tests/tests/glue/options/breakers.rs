//! Breakers and budgets that belong to an instance or to a key.

use resilience_core::{
    Breaker, BreakerConfig, BreakerState, BudgetConfig, Config, ErrorKind, Event, resilient,
    test_util,
};
use resilience_tests::{Fault, Script, ms, secs};

const TOUCHY: BreakerConfig = BreakerConfig::new().consecutive_failures(1);

struct Client(Breaker);

impl Client {
    #[resilient(retries = 1000, backoff = "none", breaker = self.0)]
    async fn call(&self, script: &Script) -> Result<(), Fault> {
        script.call()
    }

    async fn attempts_while_down(&self) -> usize {
        let script = Script::always(Fault::Down);
        self.call(&script).await.unwrap_err();
        script.calls()
    }
}

#[resilient(retries = 0, breaker = "hosts", per = host)]
async fn fetch(host: &str, result: Result<(), Fault>) -> Result<(), Fault> {
    result
}

async fn fail(host: &str) {
    assert_eq!(fetch(host, Err(Fault::Down)).await, Err(Fault::Down));
}

async fn refuses(host: &str) -> bool {
    fetch(host, Ok(())).await.is_err_and(|error| error.kind() == Some(ErrorKind::BreakerOpen))
}

fn install(config: BreakerConfig) {
    Config::new().breaker("hosts", config).install().unwrap();
}

#[tokio::test(start_paused = true)]
async fn instances_share_state_with_clones_but_not_namesakes() {
    let _env = test_util::isolate();
    let [first, second] = [(); 2].map(|()| Client(Breaker::new("db", TOUCHY)));
    assert_eq!(first.attempts_while_down().await, 1);
    assert_eq!(Client(first.0.clone()).attempts_while_down().await, 0);
    assert_eq!(Breaker::named("db").state(), BreakerState::Closed);
    assert_eq!(second.attempts_while_down().await, 1);
}

#[tokio::test(start_paused = true)]
async fn each_instance_has_its_own_budget() {
    let _env = test_util::isolate();
    for _ in 0..2 {
        let client = Client(Breaker::new("db", BreakerConfig::new()));
        client.0.force_closed();
        assert_eq!(client.attempts_while_down().await, 101);
        assert_eq!(client.attempts_while_down().await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn invalid_instance_settings_take_their_defaults() {
    let _env = test_util::isolate();
    let base = BreakerConfig::new;
    for (config, attempts) in [
        (base().failure_rate(f64::NAN), 20),
        (base().failure_rate(7.0).window(0).probes(0).max_keys(0), 20),
        (base().time_window(ms(0)).consecutive_failures(0).open_for(ms(0)), 20),
        (base().failure_rate(-1.0).min_calls(4), 4),
    ] {
        let client = Client(Breaker::new("db", config));
        assert_eq!(client.attempts_while_down().await, attempts);
        tokio::time::sleep(ms(4999)).await;
        assert_eq!(client.0.state(), BreakerState::Open);
        tokio::time::sleep(ms(1)).await;
        assert_eq!(client.0.state(), BreakerState::HalfOpen);
    }
}

#[tokio::test(start_paused = true)]
async fn each_key_has_its_own_breaker_and_names_it_in_transitions() {
    let env = test_util::isolate();
    install(TOUCHY);
    fail("a").await;
    assert_eq!((refuses("a").await, refuses("b").await), (true, false));
    assert_eq!(Breaker::named("hosts").state(), BreakerState::Closed);
    let transitions: Vec<_> = env
        .events()
        .into_iter()
        .filter_map(|event| match event {
            Event::BreakerTransition { breaker, key, to, .. } => {
                Some(format!("{breaker} {} {to:?}", key.unwrap()))
            }
            _ => None,
        })
        .collect();
    assert_eq!(transitions, ["hosts a Open"]);
}

#[tokio::test(start_paused = true)]
async fn each_key_has_its_own_budget_with_the_named_settings() {
    #[resilient(retries = 9, backoff = "none", budget = "tenants", per = format!("t{tenant}"))]
    async fn call(script: &Script, tenant: u8) -> Result<(), Fault> {
        script.call()
    }
    let _env = test_util::isolate();
    Config::new().budget("tenants", BudgetConfig::new().burst(2)).install().unwrap();
    for (tenant, attempts) in [(1, 3), (1, 1), (2, 3)] {
        let script = Script::always(Fault::Down);
        call(&script, tenant).await.unwrap_err();
        assert_eq!(script.calls(), attempts);
    }
}

#[tokio::test(start_paused = true)]
async fn least_recently_used_key_is_forgotten_at_max_keys() {
    let _env = test_util::isolate();
    install(TOUCHY.max_keys(2));
    fail("a").await;
    fail("b").await;
    assert!(refuses("a").await);
    fail("c").await;
    assert_eq!([refuses("a").await, refuses("c").await, refuses("b").await], [true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn reinstall_reaches_existing_keys_and_keeps_their_state() {
    let _env = test_util::isolate();
    install(TOUCHY);
    fail("open").await;
    assert!(!refuses("closed").await);
    install(BreakerConfig::new().consecutive_failures(2).open_for(secs(60)));
    assert!(refuses("open").await);
    fail("closed").await;
    fail("closed").await;
    tokio::time::sleep(ms(59_999)).await;
    assert!(refuses("closed").await);
    tokio::time::sleep(ms(1)).await;
    assert!(!refuses("closed").await);
}

#[tokio::test(start_paused = true)]
async fn manual_control_reaches_old_and_new_keys() {
    let _env = test_util::isolate();
    assert!(!refuses("old").await);
    Breaker::named("hosts").force_open();
    assert_eq!((refuses("old").await, refuses("new").await), (true, true));
    Breaker::named("hosts").reset();
    assert_eq!((refuses("old").await, refuses("new").await), (false, false));
}
