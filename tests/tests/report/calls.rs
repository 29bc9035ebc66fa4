//! The time of whole calls, and errors of no known type.

use resilience_core::{Config, resilient, snapshot, test_util};
use resilience_tests::{Fault, Script, ms};
use tokio::time::{sleep, timeout};

use crate::logs::take_lines;
use crate::page::{Page, recorder};

#[tokio::test(start_paused = true)]
async fn whole_calls_are_timed_while_latency_is_tracked() {
    #[resilient(name = "slow", retries = 1, backoff = "constant", base_delay = "250ms")]
    async fn call(script: &Script) -> Result<(), Fault> {
        sleep(ms(125)).await;
        script.call()
    }
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    call(&Script::failing(0)).await.unwrap();
    Config::new().track_latency(true).install().unwrap();
    call(&Script::failing(1)).await.unwrap();
    call(&Script::always(Fault::Rejected)).await.unwrap_err();
    timeout(ms(250), call(&Script::failing(1))).await.unwrap_err();
    Page::render(&recorder.handle()).assert_has(
        r#"call_duration_seconds_count{function="slow",outcome="success"} 1
        call_duration_seconds_sum{function="slow",outcome="success"} 0.5
        call_duration_seconds_sum{function="slow",outcome="give_up"} 0.125
        call_duration_seconds_sum{function="slow",outcome="cancelled"} 0.25"#,
    );
}

#[tokio::test(start_paused = true)]
async fn an_unrecognised_error_is_counted_and_warned_of_once() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Hides(Fault);

    #[resilient(name = "hidden")]
    async fn call(hidden: bool) -> anyhow::Result<()> {
        Err(if hidden { Hides(Fault::Down).into() } else { Fault::Rejected.into() })
    }
    #[resilient(retry_if = |_| false)]
    async fn decided() -> anyhow::Result<()> {
        Err(Hides(Fault::Down).into())
    }
    let (_env, recorder) = (test_util::isolate(), recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    take_lines();
    decided().await.unwrap_err();
    for hidden in [true, false, true] {
        call(hidden).await.unwrap_err();
    }
    let warnings: Vec<_> =
        take_lines().into_iter().filter(|line| line.starts_with("WARN")).collect();
    assert!(
        matches!(&warnings[..], [one] if one.contains("derive `Transient`") && one.contains("function=hidden")),
        "{warnings:?}"
    );
    assert_eq!(snapshot().function("hidden").unwrap().unrecognised_errors, 2);
    Page::render(&recorder.handle())
        .assert_has(r#"unrecognised_errors_total{function="hidden"} 2"#);
}
