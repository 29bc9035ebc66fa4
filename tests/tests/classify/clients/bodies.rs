//! Reading an error's body, and still obeying its hints.

use resilience_core::http::RequestBuilderExt;
use resilience_core::{GiveUpReason, Transient, attempt, resilient, test_util};
use resilience_tests::{give_ups, ms, secs, waits};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::clients::checks::{isolate, two_retries};
use crate::clients::peers::{self, Server, status, with};

const NO_CREDIT: &str =
    "HTTP/1.1 429 \r\nretry-after: 1\r\ncontent-length: 18\r\n\r\ninsufficient_quota";
const HALF: &str = "HTTP/1.1 429 \r\nretry-after: 3600\r\ncontent-length: 999999\r\n\r\nslow d";
const RETRIED: &str = "HTTP/1.1 429 \r\nx-should-retry: false\r\ncontent-length: 9\r\n\r\n";
const NEVER: &str = "HTTP/1.1 429 \r\nstripe-should-retry: false\r\ncontent-length: 9\r\n\r\n";

/// Sends this text and this many more bytes, and never the rest.
async fn stalling(text: &'static str, more: usize) -> String {
    peers::accept("http", move |mut socket| async move {
        socket.read_u8().await?;
        socket.write_all(&[text.as_bytes(), &vec![b'o'; more]].concat()).await?;
        socket.read_to_end(&mut Vec::new()).await
    })
    .await
}

async fn check(call: impl AsyncFn(&str) -> anyhow::Result<String>) {
    let env = test_util::isolate();
    let server = Server::new([with(429, "retry-after", "0.3"), status(200)]).await;
    assert_eq!(call(&server.url).await.unwrap(), "200");
    assert!(waits(&env)[0] >= ms(300), "{:?}", waits(&env));

    assert_eq!(call(&peers::raw(NO_CREDIT).await).await.unwrap_err().to_string(), "out of credit");
    let cut_off = call(&peers::raw(HALF).await).await.unwrap_err();
    assert_eq!(cut_off.retry_after(), Some(secs(3600)));
    call(&stalling(HALF, 0).await).await.unwrap_err();

    use GiveUpReason::{Permanent, RetryAfterTooLong};
    assert_eq!(give_ups(&env), [Permanent, RetryAfterTooLong, RetryAfterTooLong]);

    for text in [RETRIED, NEVER] {
        call(&stalling(text, 0).await).await.unwrap_err();
    }
    assert_eq!(waits(&env).len(), 1);
}

mod with_send_checked {
    include!("recipes/body_checked.rs");

    #[tokio::test]
    async fn the_body_decides_and_the_hint_holds() {
        super::check(async |url| chat(&crate::clients::client(), url, "").await).await;
    }
}

mod with_classify {
    use reqwest012 as reqwest;
    include!("recipes/body_classify.rs");

    #[tokio::test]
    async fn the_body_decides_and_the_hint_holds() {
        super::check(async |url| search(&crate::clients::old_client(), url).await).await;
    }
}

#[tokio::test]
async fn read_text_gives_what_arrived_up_to_its_bound() {
    let text = async |url| {
        crate::clients::client().get(url).send_checked().await.unwrap_err().read_text().await
    };
    assert_eq!(text(peers::raw(HALF).await).await, "slow d");
    assert_eq!(text(stalling(HALF, 100_000).await).await.len(), 64 * 1024);
    assert_eq!(text(peers::closed_port()).await, "");
}

#[tokio::test]
async fn an_error_that_was_read_and_handled_leaves_no_hint() {
    let mirror = peers::tcp_reset().await;
    for text in [HALF, RETRIED, NEVER] {
        let (env, url, client) = (isolate(), peers::raw(text).await, crate::clients::client());
        let attempt = || async {
            client.get(&url).send_checked().await.unwrap_err().read_text().await;
            client.get(&mirror).send_checked().await
        };
        two_retries().run(attempt).await.unwrap_err();
        assert_eq!(give_ups(&env), [GiveUpReason::RetriesExhausted], "{text}");
    }
}

#[tokio::test]
async fn advice_not_to_retry_outlives_a_body_that_stalls() {
    use GiveUpReason::{NestedGaveUp, NotIdempotent, RetriesExhausted};

    async fn stall(url: &str) -> anyhow::Result<()> {
        if attempt::number() > 1 {
            tokio::time::resume();
        }
        let mut error = crate::clients::client().get(url).send_checked().await.unwrap_err();
        // The head has arrived, so the timeout can come at once.
        tokio::time::pause();
        panic!("the body ended: {}", error.read_text().await)
    }

    #[resilient(retries = 2, timeout = "60s", retry_nested = true)]
    async fn insist(url: &str) -> anyhow::Result<()> {
        stall(url).await
    }

    for (text, reasons) in
        [(RETRIED, [NestedGaveUp, RetriesExhausted]), (NEVER, [NotIdempotent, NotIdempotent])]
    {
        let (env, url) = (isolate(), stalling(text, 0).await);
        two_retries().timeout(secs(60)).run(|| stall(&url)).await.unwrap_err();
        tokio::time::resume();
        insist(&url).await.unwrap_err();
        tokio::time::resume();
        assert_eq!(give_ups(&env), reasons, "{text}");
    }
}
