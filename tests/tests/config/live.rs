//! Installing again in a running process. Threads need the global registry, so each test here
//! has names of its own.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use resilience_core::BreakerState::{Closed, HalfOpen, Open};
use resilience_core::{Breaker, Config, ErrorKind, Event, Policy, resilient, snapshot, subscribe};
use resilience_tests::{Fault, Script, ms};

fn install(text: &str) {
    Config::from_toml(text).unwrap().install().unwrap();
}

/// Runs `call` on four tasks, with 200 installs spread among the calls, and counts the calls.
async fn under_load<F>(texts: [&str; 2], call: fn() -> F) -> u64
where
    F: Future<Output = ()> + Send + 'static,
{
    let (calls, installs) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let workers = [(); 4].map(|()| {
        let (calls, installs) = (Arc::clone(&calls), Arc::clone(&installs));
        tokio::spawn(async move {
            while installs.load(SeqCst) < 200 {
                call().await;
                calls.fetch_add(1, SeqCst);
                tokio::task::yield_now().await;
            }
        })
    });
    for text in texts.iter().cycle().take(200) {
        let before = calls.load(SeqCst);
        install(text);
        while calls.load(SeqCst) == before && !workers.iter().any(|worker| worker.is_finished()) {
            std::thread::yield_now();
        }
        installs.fetch_add(1, SeqCst);
    }
    for worker in workers {
        worker.await.unwrap();
    }
    calls.load(SeqCst)
}

#[resilient(name = "busy", policy = "busy")]
async fn busy(script: &Script) -> Result<(), Fault> {
    tokio::task::yield_now().await;
    script.call()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn reinstall_under_load_loses_no_call() {
    let text = |retries, window, slots| {
        format!(
            "breakers.busy = {{ failure_rate = 1, {window} }}
            bulkheads.busy = {{ max_concurrent = {slots}, max_waiting = 8 }}
            [policies.busy]
            retries = {retries}
            base_delay = '0ms'
            breaker = 'busy'
            bulkhead = 'busy'
            budget = false"
        )
    };
    let texts = [&*text(1, "window = 50", 1), &*text(3, "window = 80", 3)];
    install(texts[0]);
    let calls = under_load(texts, || async { busy(&Script::failing(1)).await.unwrap() }).await;
    let now = snapshot();
    let busy = now.function("busy").unwrap();
    assert_eq!((busy.calls, busy.saved_by_retry, busy.attempts), (calls, calls, 2 * calls));
    let bulkhead = now.bulkhead("busy").unwrap();
    assert_eq!((bulkhead.available, bulkhead.waiting, bulkhead.refused), (3, 0, 0));
}

#[resilient(name = "outage", breaker = "outage", retries = 0)]
async fn outage() -> Result<(), Fault> {
    Err(Fault::Down)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn reinstall_under_load_keeps_an_open_breaker_open() {
    install("breakers.outage = { consecutive_failures = 1, open_for = '1h' }");
    assert_eq!(outage().await, Err(Fault::Down));
    let texts = [
        "breakers.outage = { window = 10, open_for = '2h' }",
        "breakers.outage = { time_window = '1m', open_for = '1h' }",
    ];
    under_load(texts, || async {
        assert_eq!(outage().await.unwrap_err().kind(), Some(ErrorKind::BreakerOpen));
    })
    .await;
    let now = snapshot();
    let breaker = now.breaker("outage").unwrap();
    assert_eq!((breaker.state, breaker.times_opened), (Open, 1));
    assert_eq!(now.function("outage").unwrap().attempts, 1);
}

#[resilient(policy = "cached")]
async fn cached(script: &Script) -> Result<(), Fault> {
    script.call()
}

#[tokio::test(start_paused = true)]
async fn reinstall_reaches_a_cached_policy_and_a_function_that_ran() {
    let policy = Policy::named("cached");
    for retries in [1, 4, 0] {
        install(&format!("policies.cached.retries = {retries}"));
        let (function, handle) = (Script::always(Fault::Down), Script::always(Fault::Down));
        cached(&function).await.unwrap_err();
        policy.run(|| async { handle.call() }).await.unwrap_err();
        assert_eq!((function.calls(), handle.calls()), (retries + 1, retries + 1));
    }
}

#[tokio::test]
async fn reinstall_reaches_a_cached_breaker_and_an_earlier_listener() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&heard);
    let subscription = subscribe(move |event| match event {
        Event::BreakerTransition { breaker, to, .. } if &**breaker == "watched" => {
            sink.lock().unwrap().push(*to);
        }
        _ => {}
    });
    let breaker = Breaker::named("watched");
    let policy = Policy::new().retries(0).breaker(breaker.clone());
    let script = Script::failing(2);
    policy.run(|| async { script.call() }).await.unwrap_err();
    assert_eq!(breaker.state(), Closed);

    install("breakers.watched = { consecutive_failures = 1, open_for = '1h' }");
    policy.run(|| async { script.call() }).await.unwrap_err();
    assert_eq!(breaker.state(), Open);

    install("breakers.watched = { probes = 1, open_for = '1ms' }");
    tokio::time::sleep(ms(20)).await;
    policy.run(|| async { script.call() }).await.unwrap();
    assert_eq!(*heard.lock().unwrap(), [Open, HalfOpen, Closed]);
    subscription.unsubscribe();
}
