//! Files, warnings, the snapshot and the metrics.

use metrics_exporter_prometheus::PrometheusBuilder;

use crate::rate_limits::*;

fn load(text: &str) -> Result<(), String> {
    Config::from_toml(text).and_then(|config| config.install()).map_err(|error| error.to_string())
}

#[test]
fn a_file_gives_a_rate_in_any_unit() {
    for (rate, seconds) in
        [("50/s", 1.0), ("50 / min", 60.0), ("50/h", 3_600.0), ("50/d", 86_400.0), ("50/2s", 2.0)]
    {
        let _env = test_util::isolate();
        let text = format!(
            "[defaults.rate_limit]\nmax_wait = '5s'\n[rate_limits.api]\nrate = '{rate}'\nburst = 4"
        );
        load(&text).unwrap();
        let found = status();
        assert_eq!((found.per_second, found.burst), (Some(50.0 / seconds), 4));
        assert_eq!(found.max_wait, secs(5));
    }
}

#[test]
fn a_rate_is_read_as_people_write_it() {
    for (rate, per_second) in
        [("120 per minute", 2.0), ("120/Min", 2.0), ("0.5/s", 0.5), ("1 per 500 milliseconds", 2.0)]
    {
        let _env = test_util::isolate();
        load(&format!("rate_limits.api.rate = '{rate}'")).unwrap();
        assert_eq!(status().per_second, Some(per_second), "{rate}");
    }
}

#[test]
fn a_mistake_says_what_was_expected() {
    let _env = test_util::isolate();
    for (line, expected) in [
        ("rate = 50", "such as \"50/s\""),
        ("rate = '-1/s'", "such as \"50/s\""),
        ("rate = '5/fortnight'", "found \"5/fortnight\""),
        ("rate = '0/s'", "at least one attempt"),
        ("rate = '5/0s'", "a period above zero"),
        ("burst = 0", "`burst`: expected a whole number from 1"),
        ("rate = '1/d'\nburst = 1000000", "over 100 years"),
    ] {
        let error = load(&format!("[rate_limits.api]\n{line}")).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    let error = load("[rate_limits.apii]\nrate = '5/s'").unwrap_err();
    assert!(error.contains("\"api\""), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_policy_in_a_file_adds_a_limit() {
    #[resilient(policy = "tuned")]
    async fn tuned(log: &Log) -> Result<(), Fault> {
        log.note(0);
        Ok(())
    }
    let (_env, log) = limited(per_second(2));
    load("[policies.tuned]\nrate_limit = 'api'").unwrap();
    futures::future::join_all([tuned(&log), tuned(&log)]).await;
    assert_eq!(log.millis(), [0, 500]);
}

#[test]
fn an_install_warns_of_a_name_in_use_that_has_no_rate() {
    let warns = |config: Config| {
        let (_env, log) = (test_util::isolate(), resilience_tests::log::capture());
        config.install().unwrap();
        log.text().contains("rate_limit \"api\": it has no `rate`")
    };
    assert!(warns(Config::new()));
    assert!(!warns(Config::new().default_rate_limit(per_second(1))));
    assert!(!warns(Config::new().rate_limit("api", per_second(1))));
}

#[tokio::test(start_paused = true)]
async fn the_snapshot_and_the_metrics_show_the_line() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _recording = metrics::set_default_local_recorder(&recorder);
    let (_env, log) = limited(RateLimitConfig::new().rate(6, secs(60)));
    let _calls = log.spawn(0..6);
    sleep(ms(1)).await;

    let (all, text) = (snapshot(), snapshot().to_string());
    let row = text.lines().skip_while(|line| !line.starts_with("RATE LIMIT")).nth(1).unwrap();
    assert!(row.split_whitespace().eq("api 6/m 1 3 2 0 -".split(' ')), "{row}");
    assert_eq!(serde_json::to_value(&all).unwrap()["rate_limits"][0]["max_wait_seconds"], 30.0);
    let settings = all.function("send").unwrap().settings.as_ref().unwrap();
    assert_eq!(settings.rate_limit.as_deref(), Some("api"));

    resilience_core::publish_metrics();
    let page = recorder.handle().render();
    for sample in [
        r#"resilience_rate_limit_waiting{rate_limit="api"} 3"#,
        r#"resilience_rate_limit_refused_total{rate_limit="api"} 2"#,
        r#"resilience_rate_limit_pauses_total{rate_limit="api"} 0"#,
        r#"resilience_give_ups_total{function="send",reason="rate_limited"} 2"#,
    ] {
        assert!(page.lines().any(|line| line == sample), "{sample}\n{page}");
    }
}
