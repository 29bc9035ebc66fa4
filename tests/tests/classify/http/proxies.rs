//! Proxies that fail before the request is sent.

use reqwest::Proxy;
use resilience_core::Outcome;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::http::peers::*;
use crate::http::*;

async fn check(proxy: &str, transient: bool) {
    let _env = isolate();
    let client = builder().proxy(Proxy::all(proxy).unwrap()).build().unwrap();
    let target = closed_port().replace("http", "https");
    let (attempts, error) = failure(|| client.post(&target).body("order")).await;
    let expected = match transient {
        true => (4, Class::NoEffect, Outcome::Failure),
        false => (1, Class::Permanent, Outcome::Ignore),
    };
    let cause = std::error::Error::source(&error);
    assert_eq!((attempts, class(&error), error.breaker_outcome()), expected, "{cause:?}");
}

#[tokio::test]
async fn a_failed_tunnel_had_no_effect_unless_it_wants_a_password() {
    for (answer, transient) in [
        ("HTTP/1.1 503 Service Unavailable\r\n\r\n", true),
        ("HTTP/1.1 502 Bad Gateway\r\n\r\n", true),
        ("HTTP/1.1 200 O", true),
        ("", true),
        ("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n", false),
    ] {
        check(&raw(answer).await, transient).await;
    }
    check(&closed_port(), true).await;
    check(&tcp_reset().await, true).await;
    check(&self_signed(String::new()).await, false).await;
}

/// Answers each message with the next of these, and then hangs up.
async fn socks(scheme: &str, answers: Vec<Vec<u8>>) -> String {
    accept(scheme, move |mut socket| {
        let answers = answers.clone();
        async move {
            for answer in answers.iter().chain([&Vec::new()]) {
                _ = socket.read(&mut [0; 512]).await?;
                socket.write_all(answer).await?;
            }
            std::io::Result::Ok(())
        }
    })
    .await
}

#[tokio::test]
async fn a_socks_proxy_is_retried_unless_it_forbids_the_connection() {
    for scheme in ["socks5", "socks5h"] {
        for code in 1..=8 {
            let answers = vec![vec![5, 0], vec![5, code, 0, 1, 0, 0, 0, 0, 0, 0]];
            check(&socks(scheme, answers).await, ![2, 7, 8].contains(&code)).await;
        }
        let with_password = socks(scheme, vec![vec![5, 2], vec![1, 1]]).await;
        check(&with_password.replace("//", "//user:wrong@"), false).await;
        check(&socks(scheme, vec![vec![5, 0xFF]]).await, false).await;
    }
    for scheme in ["socks4", "socks4a"] {
        for code in 91..=93 {
            check(&socks(scheme, vec![vec![0, code, 0, 0, 0, 0, 0, 0]]).await, code == 91).await;
        }
    }
    for scheme in ["socks4", "socks5"] {
        check(&socks(scheme, vec![]).await, true).await;
        check(&closed_port().replace("http", scheme), true).await;
        check(&socks(scheme, vec![b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec()]).await, false)
            .await;
    }
}
