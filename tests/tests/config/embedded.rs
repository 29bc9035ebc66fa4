//! `Config` and `Policy` as fields of an application's settings.

use config::{Environment, File, FileFormat};
use resilience_core::test_util::isolate;
use resilience_core::{Config, Policy};
use resilience_tests::{Fault, Script, ms};

use crate::{read, settings};

#[derive(Debug, serde::Deserialize)]
struct App {
    port: u16,
    resilience: Config,
    uploads: Policy,
}

const YAML: &str = "
port: 8080
resilience:
  breakers:
    payments:
      failure_rate: 25%
      slow_calls: [2s, 0.5]
uploads:
  retries: 1
  backoff: constant
  base_delay: 50 ms
";

fn load(yaml: &str, variables: &[(&str, &str)], parse: bool) -> Result<App, config::ConfigError> {
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let environment = Environment::with_prefix("APP").separator("__").try_parsing(parse);
    config::Config::builder()
        .add_source(File::from_str(yaml, FileFormat::Yaml))
        .add_source(environment.source(Some(variables)))
        .build()?
        .try_deserialize()
}

#[test]
fn yaml_and_json_read_like_toml() {
    let toml = read("[breakers.payments]\nfailure_rate = 0.25\nslow_calls = ['2s', 0.5]");
    let app = load(YAML, &[], false).unwrap();
    assert_eq!((app.port, settings(&app.resilience)), (8080, toml.clone()));
    let json = r#"{"breakers": {"payments": {"failure_rate": 0.25, "slow_calls": ["2s", 0.5]}}}"#;
    assert_eq!(settings(&serde_json::from_str(json).unwrap()), toml);
}

#[tokio::test(start_paused = true)]
async fn environment_overrides_yaml() {
    let variables = [
        ("APP__RESILIENCE__BREAKERS__PAYMENTS__FAILURE_RATE", "0.75"),
        ("APP__RESILIENCE__BULKHEADS__DATABASE__MAX_CONCURRENT", "8"),
        ("APP__RESILIENCE__TRACK_LATENCY", "true"),
        ("APP__UPLOADS__RETRIES", "2"),
    ];
    let toml = "track_latency = true
        bulkheads.database.max_concurrent = 8
        breakers.payments = { failure_rate = 0.75, slow_calls = ['2s', 0.5] }";
    for parse in [false, true] {
        let _env = isolate();
        let app = load(YAML, &variables, parse).unwrap();
        assert_eq!(settings(&app.resilience), read(toml));
        app.resilience.install().unwrap();
        let script = Script::always(Fault::Down);
        assert_eq!(app.uploads.run(|| async { script.call() }).await, Err(Fault::Down));
        assert_eq!(script.times(), [ms(0), ms(50), ms(100)]);
    }
}

#[test]
fn yaml_heading_with_nothing_under_it_is_an_empty_table() {
    for (yaml, toml) in
        [("", ""), ("  breakers:", ""), ("  breakers:\n    a:\n      # probes: 1", "[breakers.a]")]
    {
        let app = load(&format!("port: 1\nuploads:\nresilience:\n{yaml}"), &[], false).unwrap();
        assert_eq!(settings(&app.resilience), read(toml));
    }
}

#[test]
fn mistakes_have_their_key_and_fix() {
    for (name, value, message) in [
        ("APP__UPLOADS__TIMEOUT", "500", r#"`timeout`: 500 has no unit; write "500ms" or "500s""#),
        ("APP__UPLOADS__TIMEOUT", "0s", "`timeout`: expected a duration above zero"),
        ("APP__UPLOADS__RETRIS", "1", "unknown key `retris`; did you mean `retries`?"),
        ("APP__UPLOADS__RETRY_NESTED", "true", "`retry_nested` is a safety rule"),
        ("APP__UPLOADS__BREAKER", "false", r#"`breaker`: "false" would be taken as a name"#),
        ("APP__RESILIENCE__BREAKERS__A__FAILURE_RATE", "50", r#"breaker "a": `failure_rate`: 50"#),
    ] {
        let error = load(YAML, &[(name, value)], false).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn an_empty_document_loads_but_does_not_undo_a_config() {
    let _env = resilience_core::test_util::isolate();
    let empty = || serde_json::from_str::<resilience_core::Config>("null").unwrap();
    empty().install_exact().unwrap();
    crate::support::reload("[budgets.kept]");
    assert!(empty().install_exact().unwrap_err().to_string().contains("the config is empty"));
}
