//! Requests by plain clients and by ours, against real servers.

use reqwest::Client;
use resilience_core::Transient;
use resilience_core::http::Sending;
use resilience_core::tower::ClientLayer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tower::{BoxError, Layer, ServiceExt};

use crate::writes::peers::*;
use crate::writes::*;

/// The requests that a server with these replies gets from a body that may use `$client` and `$url`.
macro_rules! requests {
    ($replies:expr, |$client:ident, $url:ident| $($body:tt)*) => {{
        let server = Server::new($replies).await;
        let ($client, $url) = (client(), server.url.clone());
        _ = attempts!([timeout = "300ms"] ($client: Client, $url: String) -> anyhow::Error {
            $($body)*;
            Ok(())
        });
        server.seen().len()
    }};
}

#[tokio::test]
async fn a_plain_request_is_sent_once() {
    let _env = isolate();
    for reply in [Reply::Stall, status(502)] {
        let plain = requests!([reply.clone()], |client, url| client
            .post(url)
            .send()
            .await?
            .error_for_status()?);
        let server = Server::new([reply]).await;
        let (client, url) = (client(), server.url.clone());
        let post = tower::service_fn(move |()| {
            let sent = client.post(&url).send();
            async { Ok::<_, BoxError>(sent.await?.error_for_status()?) }
        });
        let layer = ClientLayer::new(Policy::new().retries(3).timeout(ms(300)));
        layer.layer(post).oneshot(()).await.unwrap_err();
        assert_eq!((plain, server.seen().len()), (1, 1));
    }
}

#[tokio::test]
async fn a_grpc_call_is_made_once_unless_it_was_refused() {
    let _env = isolate();
    for peer in [echo::hanging().serve().await, echo::failing(tonic::Status::unavailable("")).await]
    {
        let channel = peer.channel();
        _ = attempts!([timeout = "300ms"] (channel: tonic::transport::Channel) -> tonic::Status {
            echo::once(channel).await.map(drop)
        });
        assert_eq!(peer.calls.get(), 1);
    }
    let channel = tonic::transport::Endpoint::from_shared(closed_port()).unwrap().connect_lazy();
    let refused = attempts!([] (channel: tonic::transport::Channel) -> tonic::Status {
        echo::once(channel).await.map(drop)
    });
    assert_eq!(refused.0, 4);
}

#[tokio::test]
async fn a_mail_that_is_taken_and_then_reset_is_sent_once() {
    let (_env, address) = (isolate(), tcp_reset().await.replace("http://", "").replace('/', ""));
    let (count, result) = attempts!([] (address: String) -> anyhow::Error {
        let mut server = TcpStream::connect(address).await?;
        server.write_all(b"DATA\r\nhello\r\n.\r\n").await?;
        server.read_u8().await?;
        Ok(())
    });
    assert_eq!((count, result.unwrap_err().is_transient()), (1, true));
}

#[tokio::test]
async fn a_checked_read_keeps_its_retries_unless_it_follows_a_write() {
    async fn read(client: &Client, url: &str) -> anyhow::Result<String> {
        let response = client.get(url).send_checked().await?;
        assert_eq!(response.url().as_str(), url);
        Ok(response.text().await?)
    }
    let _env = isolate();
    let retried = [
        requests!([status(503)], |client, url| read(client, url).await?),
        requests!([status(503)], |client, url| tokio::try_join!(read(client, url), async {
            Ok(())
        })?),
        requests!([status(503)], |client, url| futures::future::try_join_all([read(client, url)])
            .await?),
    ];
    let withheld = [
        requests!([status(503)], |client, url| write().await?; read(client, url).await?),
        requests!([status(429)], |client, url| write().await?; read(client, url).await?),
        requests!([status(503)], |client, url| tokio::try_join!(read(client, url), async {
            Ok(hang().await?)
        })?),
    ];
    assert_eq!((retried, withheld), ([4; 3], [1; 3]));

    // A body that is cut off late is a wait in the helper.
    let url = accept("http", async |mut socket| {
        socket.write_all(HALF_A_BODY.as_bytes()).await.unwrap();
        sleep(ms(20)).await;
    });
    let (client, url) = (client(), url.await);
    let cut_off = attempts!([] (client: Client, url: String) -> anyhow::Error { read(client, url).await.map(drop) });
    assert_eq!(cut_off.0, 4);
}

#[tokio::test]
async fn a_requests_key_speaks_for_that_request_alone() {
    let _env = isolate();
    let retried = [
        requests!([status(503)], |client, url| client
            .post(url)
            .idempotency_key()
            .send_checked()
            .await?),
        requests!([status(503)], |client, url| client
            .post(url)
            .idempotency_key()
            .send()
            .await?
            .error_for_status()?),
        requests!([status(503)], |client, url| client
            .post(url)
            .idempotency_key_for(1)
            .body("a")
            .send()
            .await?
            .error_for_status()?),
    ];
    let withheld = [
        requests!([status(503)], |client, url| write().await?; client.post(url).idempotency_key().send_checked().await?),
        requests!([status(201)], |client, url| client.post(url).idempotency_key().send_checked().await?; hang().await?),
    ];
    assert_eq!((retried, withheld), ([4; 3], [1; 2]));
}

#[tokio::test]
async fn another_clients_request_is_accounted_for_and_nothing_after_it() {
    let _env = isolate();
    fn start(method: ::http::Method, key: Option<String>) -> Sending {
        let key = key.map(|key| ("idempotency-key".parse().unwrap(), key.parse().unwrap()));
        Sending::start(&method, &key.into_iter().collect())
    }
    let retried = [
        attempts!([] let _sending = start(::http::Method::GET, None); hang().await),
        attempts!([] let _sending = start(::http::Method::POST, Some("order-7".into())); hang().await),
    ];
    let random = "6f1c0d52-3b0e-4c7a-9d55-0a1b2c3d4e5f";
    let withheld = [
        attempts!([] let _sending = start(::http::Method::GET, None); write().await?; hang().await),
        attempts!([] let _sending = start(::http::Method::POST, None); hang().await),
        attempts!([timeout = "500ms"] (random: str) -> io::Error {
            let _sending = start(::http::Method::POST, Some(random.into()));
            hang().await
        })
        .0,
    ];
    assert_eq!((retried, withheld), ([4; 2], [1; 3]));

    let classified = requests!([status(503)], |client, url| {
        let response = client.get(url).send().await?;
        http::classify(
            &::http::Method::GET,
            &Default::default(),
            response.status(),
            response.headers(),
        )?
    });
    assert_eq!(classified, 4);
}

#[tokio::test]
async fn a_conditional_put_is_a_write_like_a_post() {
    let _env = isolate();
    for condition in ["if-none-match", "if-match"] {
        let server = Server::new([status(502), status(412)]).await;
        let request = client().put(&server.url).header(condition, "*");
        let policy = Policy::new().retries(3);
        let error = policy.run(|| request.try_clone().unwrap().send_checked()).await.unwrap_err();
        assert_eq!((server.seen().len(), error.status().unwrap().as_u16()), (1, 502));
    }
}

#[tokio::test]
async fn a_refusal_after_a_write_in_doubt_claims_nothing() {
    let (_env, client, policy) = (isolate(), client(), Policy::new().retries(3));
    for (first, no_effect) in [(502, false), (429, true)] {
        let server = Server::new([status(first), status(429)]).await;
        let post = || client.post(&server.url).idempotency_key().send_checked();
        let error = policy.run(post).await.unwrap_err();
        assert_eq!((server.seen().len(), error.had_no_effect()), (4, no_effect));
    }
}
