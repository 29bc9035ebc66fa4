//! What an operator does in an incident: force a breaker, find one, lift a timeout.

use std::io::ErrorKind::NotFound;

use metrics_exporter_prometheus::PrometheusBuilder;
use resilience_core::BreakerState::{self, Closed, Open};
use resilience_core::test_util::isolate;
use resilience_core::{
    Breaker, BreakerConfig, Config, Policy, attempt, publish_metrics, resilient, snapshot,
};
use resilience_tests::{Fault, secs, transitions};

use crate::support::{failures_to_open, install, reload, warnings};

const OPEN: &str = "breakers.tenants.force = 'open'";

#[resilient(retries = 0, breaker = "tenants", per = tenant, policy = "tenants")]
async fn visit(tenant: &str) -> Result<(), Fault> {
    Ok(())
}

fn status() -> (BreakerState, bool) {
    snapshot().breaker("tenants").map(|it| (it.state, it.forced)).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_force_in_a_file_reaches_every_key_until_the_file_drops_it() {
    for lift in [
        || install("[breakers.tenants]"),
        || reload("[defaults]"),
        || reload("breakers.tenants.force = 'none'"),
    ] {
        let _env = isolate();
        visit("old").await.unwrap();
        install(OPEN);
        tokio::time::advance(secs(3_600)).await;
        assert!(visit("old").await.is_err() && visit("new").await.is_err());
        lift();
        assert!(visit("old").await.is_ok() && visit("new").await.is_ok());
        assert_eq!(status(), (Closed, false));
    }
}

#[tokio::test(start_paused = true)]
async fn a_force_that_stays_is_no_new_transition() {
    let env = isolate();
    install("breakers.tenants.consecutive_failures = 1");
    failures_to_open("tenants").await;
    for _ in 0..2 {
        reload("breakers.tenants.force = 'closed'");
    }
    assert_eq!((status(), transitions(&env)), ((Closed, true), vec![Open, Closed]));
}

#[test]
fn code_wins_over_the_file_and_each_lifts_only_its_own() {
    let _env = isolate();
    let breaker = Breaker::named("tenants");
    breaker.force_closed();
    assert!(warnings(|| reload(OPEN)).iter().any(|line| line.contains("`force` waits")));
    assert_eq!(status(), (Closed, true));
    assert!(warnings(|| breaker.reset()).iter().any(|line| line.contains("stays forced")));
    assert_eq!(status(), (Open, true));
    breaker.force_open();
    reload("[defaults]");
    assert_eq!(status(), (Open, true));
    assert_eq!(warnings(|| breaker.reset()), [""; 0]);
    assert_eq!(status(), (Closed, false));
}

#[test]
fn the_gauge_follows_any_force() {
    let (_env, recorder) = (isolate(), PrometheusBuilder::new().build_recorder());
    let _recording = metrics::set_default_local_recorder(&recorder);
    let gauge = || {
        publish_metrics();
        let prefix = r#"resilience_breaker_forced{breaker="tenants"} "#;
        recorder.handle().render().lines().find_map(|line| line.strip_prefix(prefix)?.parse().ok())
    };
    assert_eq!(gauge(), Some(0));
    reload(OPEN);
    assert_eq!(gauge(), Some(1));
    reload("[defaults]");
    assert_eq!(gauge(), Some(0));
    Breaker::named("tenants").force_closed();
    assert_eq!(gauge(), Some(1));
}

#[tokio::test(start_paused = true)]
async fn find_gives_only_a_breaker_that_is_used() {
    let _env = isolate();
    Breaker::find("tenants").expect("an attribute that has not run").force_open();
    assert!(visit("a").await.is_err());

    install("[breakers.only-listed]\n[policies.p]\nbreaker = 'in-policy'");
    let _instance = Breaker::new("label", BreakerConfig::new());
    Breaker::named("handle");
    let policy = Policy::new().breaker("in-code");
    for name in ["tenatns", "only-listed", "label", "in-code"] {
        assert!(Breaker::find(name).is_none(), "{name}");
    }
    assert!(snapshot().breaker("tenatns").is_none());
    policy.run(|| async { Ok::<_, Fault>(()) }).await.unwrap();
    for name in ["in-policy", "handle", "in-code"] {
        assert!(Breaker::find(name).is_some(), "{name}");
    }
    reload("policies.tenants.breaker = 'moved'");
    assert!(Breaker::find("in-policy").is_none() && Breaker::find("tenants").is_none());
}

#[test]
fn try_new_refuses_what_new_repairs() {
    let _env = isolate();
    let error = Breaker::try_new("db", BreakerConfig::new().probes(0)).unwrap_err().to_string();
    assert!(error.starts_with("breaker \"db\": `probes`: expected a whole number"), "{error}");
    assert!(Breaker::try_new("d".repeat(1_025), BreakerConfig::new()).is_err());
    assert!(snapshot().breaker("db").is_none());
    assert_eq!(Breaker::try_new("db", BreakerConfig::new()).unwrap().state(), Closed);
}

#[test]
fn io_kind_tells_a_missing_file_from_a_bad_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.toml");
    assert_eq!(Config::from_file(&path).unwrap_err().io_kind(), Some(NotFound));
    for bad in [&b"[breakers"[..], b"\xFF"] {
        std::fs::write(&path, bad).unwrap();
        assert_eq!(Config::from_file(&path).unwrap_err().io_kind(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_lifts_each_timeout() {
    #[resilient(name = "dump", retries = 0, timeout = "1s", total_timeout = "2s", policy = "dump")]
    async fn dump() -> Result<Option<std::time::Duration>, Fault> {
        Ok(attempt::remaining())
    }
    let _env = isolate();
    let both = Policy::new().no_timeout().no_total_timeout();
    for (policy, text, left) in [
        (Policy::new().no_timeout(), "timeout = 'none'", Some(secs(2))),
        (Policy::new().no_total_timeout(), "total_timeout = 'None'", Some(secs(1))),
        (both, "timeout = 'none'\ntotal_timeout = 'none'", None),
    ] {
        let file = Config::from_toml(format!("[policies.dump]\n{text}")).unwrap();
        for config in [Config::new().policy("dump", policy), file] {
            let lines = warnings(|| config.install_exact().unwrap());
            assert!(!lines.iter().any(|line| line.contains("dump")), "{lines:?}");
            assert_eq!(dump().await, Ok(left));
            let shown = snapshot().function("dump").unwrap().settings.clone().unwrap();
            assert_eq!(shown.timeout.xor(shown.total_timeout), left);
        }
    }
}

#[test]
fn an_entry_from_code_lifts_a_force_only_under_install_exact() {
    let _env = isolate();
    let code = Config::new().breaker("tenants", BreakerConfig::new().probes(2));
    for lift in
        [&(|| install("[breakers.tenants]")) as &dyn Fn(), &|| code.install_exact().unwrap()]
    {
        install(OPEN);
        for _ in 0..2 {
            code.install().unwrap();
            assert_eq!(status(), (Open, true));
        }
        lift();
        assert_eq!(status(), (Closed, false));
    }
}

#[test]
fn a_breaker_is_found_until_the_last_policy_drops_it() {
    let _env = isolate();
    install("policies = { a.breaker = 'both', b.breaker = 'both' }");
    for (text, found) in
        [("[policies.a]", true), ("policies.b.breaker = 'both'", true), ("[policies.b]", false)]
    {
        install(text);
        assert_eq!(Breaker::find("both").is_some(), found, "{text}");
    }
}
