//! The status page, as a service.

use http::{Request, Response, StatusCode};
use resilience_core::test_util::isolate;
use resilience_core::tower::StatusPage;
use resilience_core::{Breaker, Policy};
use resilience_tests::Fault;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::incidents;

pub const HOSTILE: &str =
    "<img src=x onerror=\"document.title='run'\">`</code><script>document.title='run'</script>";

async fn get(page: &StatusPage, path: &str) -> Response<String> {
    page.clone().oneshot(Request::get(path).body(()).unwrap()).await.unwrap()
}

pub async fn fail_under_hostile_names() {
    Breaker::named(HOSTILE).key("<b id=key>").force_open();
    Policy::named(HOSTILE).run(|| async { Err::<(), _>(Fault::Down) }).await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn it_shows_no_markup_secret_or_error_text_of_the_users() {
    let (_env, page) = (isolate(), StatusPage::new());
    incidents::run(10, &incidents::ALL).await;
    fail_under_hostile_names().await;
    Breaker::named("webhooks").key("https://example.com/hooks/hunter2").force_open();
    let html = get(&page, "/?all").await.into_body();
    assert!(html.contains("&#60;img") && html.contains("&#60;b id=key"));
    assert!(!html.contains("<img") && !html.contains("<script") && !html.contains("<b id"));
    for text in [html, get(&page, "/?format=json").await.into_body()] {
        assert!(!text.contains("hunter2") && !text.contains("example.com"), "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn its_json_has_the_snapshot_and_five_minutes() {
    let (_env, page) = (isolate(), StatusPage::new());
    incidents::run(400, &[]).await;
    incidents::run(12, &[incidents::Incident::ExpiredKey]).await;
    let request = Request::get("/").header("accept", "application/json").body(()).unwrap();
    let all: Value =
        serde_json::from_str(page.clone().oneshot(request).await.unwrap().body()).unwrap();
    assert!(all["advice"][0].as_str().unwrap().contains("http_401"));
    let steps = all["history"]["geocode"].as_array().unwrap();
    assert_eq!(steps.len(), 60);
    assert_eq!(
        [&steps[0], &steps[58]],
        [
            &json!({ "succeeded": 50, "saved_by_retry": 0, "failed": 0 }),
            &json!({ "succeeded": 0, "saved_by_retry": 0, "failed": 50 }),
        ]
    );
    let refused = page.oneshot(Request::post("/").body(()).unwrap()).await.unwrap();
    assert_eq!(refused.status(), StatusCode::METHOD_NOT_ALLOWED);
}

#[tokio::test(start_paused = true)]
async fn it_stays_short_with_a_thousand_functions_and_ten_thousand_keys() {
    let (_env, page) = (isolate(), StatusPage::new());
    #[resilience_core::resilient(retries = 0, breaker = "hosts", per = host)]
    async fn visit(host: &str) -> Result<(), Fault> {
        Err(Fault::Down)
    }
    let at_once = resilience_core::BreakerConfig::new().consecutive_failures(1);
    resilience_core::Config::new().breaker("hosts", at_once).install().unwrap();
    for number in 0..10_000 {
        visit(&format!("host{number}.example")).await.unwrap_err();
    }
    for number in 0..1_000 {
        let result = if number == 777 { Err(Fault::Rejected) } else { Ok(()) };
        let _ = Policy::named(format!("job{number}")).run(|| async { result.clone() }).await;
    }
    let html = get(&page, "/").await.into_body();
    assert!(
        html.len() < 30_000 && html.contains("job777") && html.contains("and 9992 more"),
        "{html}"
    );
    assert!(get(&page, "/?all").await.body().contains("job999"));
}
