//! A real server with a quota.

use axum::Router;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::get;
use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::{Breaker, BreakerConfig, BreakerState};

use crate::rate_limits::*;

/// It notes each request, and refuses with `code` those for which `is_over` holds.
async fn serve(log: &Log, code: StatusCode, is_over: fn(&[Duration]) -> bool) -> String {
    let log = log.clone();
    let answer = async move || {
        log.note(0);
        if is_over(&log.times()) {
            (code, [("retry-after-ms", "300"), ("x-ratelimit-remaining", "0")]).into_response()
        } else {
            StatusCode::OK.into_response()
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/", get(answer))).into_future());
    url
}

#[resilient(rate_limit = "api", breaker = "api", retries = 0)]
async fn fetch(client: &reqwest::Client, url: &str) -> Result<(), Error> {
    client.get(url).send_checked().await.map(drop)
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

#[tokio::test]
async fn a_crowd_draws_no_429() {
    let (client, (_env, log)) = (client(), limited(per_second(50)));
    // A bucket that starts with one request, and gains 50 a second. A limit may run 2ms ahead.
    let is_over =
        |times: &[Duration]| ms(20) * (times.len() as u32 - 1) > times[times.len() - 1] + ms(2);
    let url = serve(&log, StatusCode::TOO_MANY_REQUESTS, is_over).await;
    let results = futures::future::join_all((0..100).map(|_| fetch(&client, &url))).await;
    assert!(results.iter().all(Result::is_ok), "{results:?} at {:?}", log.times());
    println!("100 requests at 50/s spanned {:?}", log.times()[99] - log.times()[0]);
}

#[tokio::test]
async fn a_429_or_a_quota_403_pauses_other_callers() {
    for code in [StatusCode::TOO_MANY_REQUESTS, StatusCode::FORBIDDEN] {
        let (client, (_env, log)) = (client(), limited(per_second(1_000)));
        let touchy = BreakerConfig::new().consecutive_failures(1);
        Config::new().breaker("api", touchy).install().unwrap();
        let url = serve(&log, code, |times| times.len() == 1).await;
        fetch(&client, &url).await.unwrap_err();
        let results = futures::future::join_all((0..5).map(|_| fetch(&client, &url))).await;
        assert!(results.iter().all(Result::is_ok));
        assert!(log.times()[1] - log.times()[0] >= ms(300));
        assert_eq!(Breaker::named("api").state(), BreakerState::Closed);
    }
}
