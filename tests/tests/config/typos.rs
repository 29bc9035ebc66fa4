use resilience_core::{Config, Policy, resilient, test_util};
use resilience_tests::Fault;

fn install(text: &str) -> Result<(), String> {
    Config::from_toml(text).unwrap().install().map_err(|error| error.to_string())
}

#[tokio::test]
async fn a_policy_cannot_move_a_function_to_a_misspelt_breaker() {
    #[resilient(breaker = "ledger", policy = "posting")]
    async fn post() -> Result<(), Fault> {
        Ok(())
    }
    let _env = test_util::isolate();
    post().await.unwrap();
    let error = install("[breakers.ledger]\n[policies.posting]\nbreaker = 'legder'").unwrap_err();
    assert!(
        error.starts_with("line 1: breaker \"ledger\"") && error.contains("\"legder\""),
        "{error}"
    );
}

#[tokio::test]
async fn a_named_policy_that_has_run_counts_as_a_use() {
    let _env = test_util::isolate();
    Policy::named("sweep").run(|| async { Ok::<_, Fault>(()) }).await.unwrap();
    assert!(install("[policies.Sweep]").unwrap_err().contains("`Policy::named` uses \"sweep\""));
    assert_eq!(install("[policies.sweep]"), Ok(()));
}
