//! Figures that several instances, keys or threads add to.

use std::thread;

use resilience_core::{
    Breaker, BreakerConfig, BreakerState, Config, GiveUpReason, resilient, snapshot, test_util,
};
use resilience_tests::{Fault, Script};

use crate::page::{Page, recorder};

const TOUCHY: BreakerConfig = BreakerConfig::new().consecutive_failures(1);

#[resilient(name = "query", retries = 0, breaker = breaker)]
async fn query(breaker: &Breaker) -> Result<(), Fault> {
    Err(Fault::Down)
}

#[resilient(name = "fetch", retries = 0, breaker = "hosts", per = host)]
async fn fetch(host: &str, result: Result<(), Fault>) -> Result<(), Fault> {
    result
}

#[resilient(name = "busy", retries = 1, backoff = "none", budget = false)]
async fn busy(script: &Script) -> Result<(), Fault> {
    script.call()
}

#[tokio::test(start_paused = true)]
async fn instances_are_listed_while_they_live_and_an_open_one_shows_in_the_metrics() {
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    let count = |state| {
        snapshot().breakers.iter().filter(|one| one.name == "db" && one.state == state).count()
    };
    let [_first, broken, _last] = [(); 3].map(|()| Breaker::new("db", TOUCHY));
    query(&broken).await.unwrap_err();
    assert_eq!((count(BreakerState::Closed), count(BreakerState::Open)), (2, 1));
    Page::render(&recorder.handle()).assert_has(r#"breaker_state{breaker="db",state="open"} 1"#);
    drop(broken);
    assert_eq!((count(BreakerState::Closed), count(BreakerState::Open)), (2, 0));
    Page::render(&recorder.handle()).assert_has(r#"breaker_state{breaker="db",state="open"} 0"#);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_instance_does_not_stay_open_in_the_metrics() {
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    let breaker = Breaker::new("db", TOUCHY);
    query(&breaker).await.unwrap_err();
    Page::render(&recorder.handle()).assert_has(r#"breaker_state{breaker="db",state="open"} 1"#);
    drop(breaker);
    assert!(snapshot().breaker("db").is_none());
    Page::render(&recorder.handle()).assert_has(r#"breaker_state{breaker="db",state="open"} 0"#);
}

#[tokio::test(start_paused = true)]
async fn keys_are_named_in_the_snapshot_but_never_in_metrics() {
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    Config::new().breaker("hosts", TOUCHY).install().unwrap();
    for n in 0..50 {
        let result = if n < 20 { Err(Fault::Down) } else { Ok(()) };
        assert_eq!(fetch(&format!("tenant-{n}"), result.clone()).await, result);
    }
    let (now, page) = (snapshot(), Page::render(&recorder.handle()));
    let hosts = now.breaker("hosts").unwrap();
    assert_eq!((hosts.keys, hosts.open_keys, hosts.times_opened), (50, 20, 20));
    assert!(now.to_string().contains("closed, 20 of 50 keys open"), "{now}");
    page.assert_has(
        r#"breaker_open_keys{breaker="hosts"} 20
        breaker_opened_total{breaker="hosts"} 20
        breaker_state{breaker="hosts",state="closed"} 1"#,
    );
    assert!(!page.0.contains("tenant"), "{}", page.0);
    assert_eq!((hosts.troubled_keys.len(), &*hosts.troubled_keys[0].key), (20, "tenant-0"));
}

/// The only test here on the process's own registry, since a private one belongs to one thread.
#[test]
fn counters_stay_exact_across_threads() {
    let recorder = recorder();
    let work = || {
        let _recording = metrics::set_default_local_recorder(&recorder);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            for failures in (0..3).cycle().take(3_000) {
                assert_eq!(busy(&Script::failing(failures)).await.is_ok(), failures < 2);
            }
        });
    };
    thread::scope(|scope| {
        let workers = [(); 8].map(|()| scope.spawn(work));
        while !workers.iter().all(|worker| worker.is_finished()) {
            let busy = snapshot().function("busy").unwrap().clone();
            assert!(busy.successes + busy.give_ups.values().sum::<u64>() <= busy.calls);
        }
    });
    let busy = snapshot().function("busy").unwrap().clone();
    assert_eq!((busy.calls, busy.attempts, busy.retries), (24_000, 40_000, 16_000));
    assert_eq!((busy.successes, busy.saved_by_retry, busy.cancelled), (16_000, 8_000, 0));
    assert_eq!(busy.give_ups, [(GiveUpReason::RetriesExhausted, 8_000)].into());
    // Counters need no `publish_metrics`.
    Page(recorder.handle().render()).assert_has(
        r#"calls_total{function="busy"} 24000
        attempts_total{function="busy",kind="first"} 24000
        attempts_total{function="busy",kind="retry"} 16000
        successes_total{function="busy"} 16000
        saved_by_retry_total{function="busy"} 8000
        give_ups_total{function="busy",reason="retries_exhausted"} 8000"#,
    );
}
