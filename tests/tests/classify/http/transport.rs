//! Failures that have no status.

use resilience_core::{Outcome, Transient};
use resilience_tests::ms;

use crate::http::peers::*;
use crate::http::*;

/// Checks the retries, and the class of both our error and reqwest's. Gives the latter.
async fn check(expected: Class, request: impl Fn() -> RequestBuilder) -> reqwest::Error {
    let _env = isolate();
    let plain = async { request().send().await?.text().await }.await.unwrap_err();
    assert_eq!(class(&plain), expected.unproven(), "{plain:?}");
    let (attempts, error) = failure(request).await;
    assert_eq!((class(&error), error.status()), (expected, None), "{plain:?}");
    assert_eq!(attempts, if expected == Class::Permanent { 1 } else { 4 }, "{plain:?}");
    plain
}

#[tokio::test]
async fn refused_connection_had_no_effect() {
    let url = closed_port();
    assert!(check(Class::NoEffect, || client().post(&url).body("order")).await.is_connect());
}

#[tokio::test]
async fn dns_failure_had_no_effect() {
    let client = builder().dns_resolver(NoNames).build().unwrap();
    let error = check(Class::NoEffect, || client.post("http://orders.invalid/")).await;
    assert!(error.is_connect() && error.is_dns());
}

#[tokio::test]
async fn untrusted_certificate_is_permanent() {
    let url = self_signed(String::new()).await;
    let error = check(Class::Permanent, || client().get(&url)).await;
    assert!(error.is_connect() && format!("{error:?}").contains("InvalidCertificate"));
}

#[tokio::test]
async fn bad_url_is_permanent_and_says_nothing_of_the_server() {
    for url in
        ["not a url", "http://", "http://127.0.0.1:99999/", &closed_port().replace("http", "ftp")]
    {
        let error = check(Class::Permanent, || client().get(url)).await;
        assert_eq!(error.breaker_outcome(), Outcome::Ignore, "{url}");
    }
}

#[tokio::test]
async fn redirect_loop_is_permanent() {
    let server = Server::new([with(302, "location", "/")]).await;
    assert!(check(Class::Permanent, || client().get(&server.url)).await.is_redirect());
}

#[tokio::test]
async fn timeout_of_the_client_is_transient() {
    let server = Server::new([Reply::Stall]).await;
    assert!(
        check(Class::Transient, || client().get(&server.url).timeout(ms(50))).await.is_timeout()
    );
}

#[tokio::test]
async fn socket_cut_at_any_point_is_transient() {
    let chunked = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";
    let half_a_chunk = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n10\r\nhalf";
    for text in ["", "HTTP/1.1 200 OK\r\ncontent-le", HALF_A_BODY, chunked, half_a_chunk] {
        let url = raw(text).await;
        check(Class::Transient, || client().get(&url)).await;
    }
}

#[tokio::test]
async fn cut_off_body_is_told_from_an_undecodable_one() {
    let undecodable = "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\n[1, 2";
    for (text, expected) in [(HALF_A_BODY, Class::Transient), (undecodable, Class::Permanent)] {
        let response = client().get(raw(text).await).send_checked().await.unwrap();
        let error = response.json::<Vec<u8>>().await.unwrap_err();
        assert!(error.is_decode());
        assert_eq!((class(&error), class(&Error::from(error))), (expected, expected));
    }
}

#[tokio::test]
async fn answer_that_is_not_http_is_permanent() {
    let url = raw("220 mail ready\r\n\r\n").await;
    check(Class::Permanent, || client().get(&url)).await;
}

#[tokio::test]
async fn tcp_reset_is_transient_in_both_versions_and_in_a_handshake() {
    let url = tcp_reset().await;
    check(Class::Transient, || client().get(&url)).await;
    check(Class::Transient, || http2_client().get(&url)).await;
    check(Class::NoEffect, || client().get(url.replace("http", "https"))).await;
}

#[tokio::test]
async fn http2_stream_reset_is_transient() {
    for midway in [false, true] {
        let url = stream_reset(midway).await;
        check(Class::Transient, || http2_client().get(&url)).await;
    }
}

#[tokio::test]
async fn an_answer_that_cannot_be_used_is_no_sign_of_health() {
    let (looping, text) =
        (Server::new([with(302, "location", "/")]).await, Server::new([status(200)]).await);
    let redirected = client().get(&looping.url).send().await.unwrap_err();
    let undecodable =
        client().get(&text.url).send().await.unwrap().json::<bool>().await.unwrap_err();
    assert_eq!(
        [redirected, undecodable].map(|error| error.breaker_outcome()),
        [Outcome::Ignore; 2]
    );
}
