//! A URL may hold a password or a token, so nothing of ours repeats it.

use std::fmt::Write;

use resilience_tests::ms;

use crate::http::peers::*;
use crate::http::*;

const SECRET: &str = "hunter2";

fn with_secrets(url: &str) -> String {
    format!("{}{SECRET}?token={SECRET}", url.replace("://", &format!("://user:{SECRET}@")))
}

async fn assert_silent(client: ClientBuilder, url: &str) {
    let (env, client) = (isolate(), client.build().unwrap());
    let (_, error) = failure(|| client.get(with_secrets(url)).bearer_auth(SECRET)).await;
    assert!(!env.events().is_empty());
    let mut text = format!("{:?} {}", env.events(), error.label());
    for link in anyhow::Error::new(error).chain() {
        write!(text, "\n{link} {link:?} {link:#?}").unwrap();
    }
    assert!(!text.contains(SECRET), "{text}");
}

#[tokio::test]
async fn status_error_shows_no_url_or_header() {
    for code in [401, 503] {
        assert_silent(builder(), &Server::new([with(code, "set-cookie", SECRET)]).await.url).await;
    }
}

#[tokio::test]
async fn transport_error_shows_no_url() {
    for url in [
        closed_port(),
        closed_port().replace("http", "ftp"),
        "http://127.0.0.1:99999/".to_owned(),
        "http://orders.invalid/".to_owned(),
        self_signed(String::new()).await,
        raw("").await,
        raw(HALF_A_BODY).await,
    ] {
        assert_silent(builder().dns_resolver(NoNames), &url).await;
    }
    assert_silent(builder().timeout(ms(50)), &Server::new([Reply::Stall]).await.url).await;
}

#[tokio::test]
async fn failed_redirect_shows_neither_url() {
    let closed = with_secrets(&closed_port());
    for target in [&format!("/?token={SECRET}"), &closed, &closed.replace("http", "ftp")] {
        assert_silent(builder(), &Server::new([with(302, "location", target)]).await.url).await;
    }
}

/// Here reqwest wraps one error that has a URL in another.
#[tokio::test]
async fn refused_redirect_from_https_to_http_shows_neither_url() {
    let target = with_secrets(&closed_port());
    let url = self_signed(format!("HTTP/1.1 302 Found\r\nlocation: {target}\r\n\r\n")).await;
    let client = Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
    assert_silent(client.https_only(true), &url).await;
}

#[tokio::test]
async fn a_secret_in_per_or_in_an_endpoint_is_not_logged() {
    const SECRET: &str = "sk_live_0123456789abcdef";

    #[resilience_core::resilient(breaker = "secret", per = SECRET)]
    async fn by_token() -> Result<(), resilience_tests::Fault> {
        Err(resilience_tests::Fault::Down)
    }
    #[resilience_core::resilient(breaker = "secret", endpoints = [format!("https://rpc.node.example/v2/{SECRET}")])]
    async fn by_endpoint() -> Result<(), resilience_tests::Fault> {
        Err(resilience_tests::Fault::Down)
    }
    let (env, log) = (isolate(), resilience_tests::log::capture());
    let frail = resilience_core::BreakerConfig::new().consecutive_failures(1);
    resilience_core::Config::new().breaker("secret", frail).install().unwrap();
    let _ = (by_token().await, by_endpoint().await);
    let log = log.text();
    assert!(log.contains("sk_l...#") && log.contains("https://rpc.node.example"), "{log}");
    assert!(!log.contains(SECRET) && format!("{:?}", env.events()).contains(SECRET), "{log}");
}
