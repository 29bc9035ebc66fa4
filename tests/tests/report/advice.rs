//! Each incident's cause and fix is the first advice.

use resilience_core::test_util::isolate;
use resilience_core::{Config, snapshot};

use crate::incidents::{Incident, run};

async fn first_advice(incident: Incident) -> String {
    run(90, &[]).await;
    run(20, &[incident]).await;
    snapshot().advice.remove(0)
}

#[tokio::test(start_paused = true)]
async fn each_incident_is_named_with_its_fix() {
    for (incident, words) in [
        (Incident::ExpiredKey, ["`geocode`: every call fails permanently", "http_401", "renew it"]),
        (
            Incident::DeadCustomer,
            [
                "breaker `webhooks`",
                "1 of its 8 hosts or `per` values (shop3.example is open)",
                "repair or remove",
            ],
        ),
        (
            Incident::ShortTimeout,
            [
                "`search`",
                "timeout of 100ms",
                "`timeout = \"300ms\"` under `[functions.\"search\"]`",
            ],
        ),
        (
            Incident::InnerTimeout,
            ["`prices`: its timeout of 2s cannot fit", "caller `basket`", "well below 500ms"],
        ),
        (Incident::UndeclaredRead, ["`profile`", "got no retry", "`idempotent = true`"]),
    ] {
        let _env = isolate();
        let advice = first_advice(incident).await;
        assert!(words.iter().all(|words| advice.contains(words)), "{advice}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_ends_when_its_fix_is_made() {
    let (_env, about) =
        (isolate(), |name: &str| snapshot().advice.iter().any(|it| it.starts_with(name)));
    run(20, &[Incident::ExpiredKey, Incident::ShortTimeout]).await;
    assert_eq!(["`geocode`", "`search`", "`prices`"].map(about), [true; 3]);
    Config::from_toml("[functions]\nsearch.timeout = '1s'\nprices.timeout = '150ms'")
        .unwrap()
        .install()
        .unwrap();
    run(20, &[Incident::ShortTimeout]).await;
    assert_eq!(["`geocode`", "`search`", "`prices`"].map(about), [false; 3]);
}

#[tokio::test(start_paused = true)]
async fn an_expired_key_is_logged_once_and_counted_by_its_status() {
    let (_env, log) = (isolate(), resilience_tests::log::capture());
    run(5, &[Incident::ExpiredKey]).await;
    assert_eq!(log.text().matches("every call fails permanently").count(), 1);
    assert_eq!(
        snapshot().function("geocode").unwrap().failures,
        [("http_401".to_owned(), 50)].into()
    );
    assert_eq!(snapshot().function("prices").unwrap().callers, ["basket"]);
}
