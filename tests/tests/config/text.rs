//! Names and keys stay text wherever they are shown.

use metrics_exporter_prometheus::PrometheusBuilder;
use resilience_core::test_util::isolate;
use resilience_core::{
    Breaker, BreakerConfig, Config, Policy, publish_metrics, resilient, snapshot,
};
use resilience_tests::Fault;

use crate::support::log;

const FORGED: &str = "a\nWARN forged\r\u{1b}[2J\u{9b}\u{2028}\u{202e}";

#[track_caller]
fn assert_is_text(line: &str) {
    // A short wait is printed in µs.
    assert!(line.chars().all(|c| c.is_ascii_graphic() || " µ".contains(c)), "{line:?}");
    assert!(!line.starts_with("WARN forged"), "{line:?}");
}

#[tokio::test(start_paused = true)]
async fn in_logs_errors_and_tables() {
    #[resilient(retries = 1, per = key, policy = policy)]
    async fn keyed(policy: &Policy, key: &str) -> Result<(), Fault> {
        Err(Fault::Down)
    }
    let _env = isolate();
    log();
    let config = Config::new().breaker(FORGED, BreakerConfig::new().consecutive_failures(2));
    config.policy(FORGED, Policy::new().bulkhead(FORGED)).install().unwrap();
    let policy = Policy::named(FORGED).breaker(FORGED);
    keyed(&policy, FORGED).await.unwrap_err();
    for _ in 0..2 {
        let error = policy.run(|| async { Err::<(), _>(Fault::Down) }).await.unwrap_err();
        assert_is_text(&format!("{error} {error:?}"));
    }
    let _instance = Breaker::new(FORGED, BreakerConfig::new().probes(0));
    let lines = log();
    for event in ["nothing uses", "retrying", "key=", "gave up", "refused", "using the default"] {
        assert!(
            lines.iter().any(|line| line.contains(event) && line.contains("forged")),
            "{event}"
        );
    }
    lines.iter().for_each(|line| assert_is_text(line));
    snapshot().to_string().split('\n').for_each(assert_is_text);
    assert!(snapshot().breaker(FORGED).is_some());
}

#[test]
fn in_metric_labels() {
    let (_env, recorder) = (isolate(), PrometheusBuilder::new().build_recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    Breaker::named(FORGED).force_open();
    Config::new().policy("p", Policy::new().bulkhead(FORGED)).install().unwrap();
    publish_metrics();
    let page = recorder.handle().render();
    assert!(page.contains("forged"));
    page.split('\n').for_each(assert_is_text);
}

#[test]
fn in_config_errors() {
    let key = r#""a\nWARN forged\u001b[2J""#;
    for text in [
        format!("{key} = 1"),
        format!("[breakers.{key}]\n{key} = 1"),
        format!("[breakers]\n{key} = {key}"),
        format!("[policies.a]\ntimeout = {key}"),
        "a\u{1b}[2J = 1".to_owned(),
        format!("breakers = '{}'", "x".repeat(1 << 20)),
    ] {
        let error = Config::from_toml(text).unwrap_err().to_string();
        assert_is_text(&error);
        assert!(error.len() < 2_100);
    }
    assert_is_text(&Config::from_file(FORGED).unwrap_err().to_string());
    let json = serde_json::from_str::<Config>(&format!("{{{key}: 1}}"));
    assert_is_text(&json.unwrap_err().to_string());
}

#[test]
fn a_file_pasted_from_markdown_is_told_so() {
    let error = Config::from_toml("```toml\n[breakers.a]\n```").unwrap_err().to_string();
    assert!(error.starts_with("line 1: this is a Markdown fence"), "{error}");
}
