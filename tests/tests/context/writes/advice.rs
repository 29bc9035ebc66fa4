//! The author learns of a withheld retry early, with the word that changes it.

use resilience_core::snapshot;
use resilience_tests::log;

use crate::writes::*;

const WORD: &str = "`idempotent = true`";

async fn ready() -> io::Result<()> {
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_healthy_call_says_once_where_it_would_lose_a_retry() {
    const LINE: u32 = line!() + 4;
    #[resilient(timeout = "1s")]
    async fn fetch() -> io::Result<()> {
        sleep(ms(1)).await;
        ready().await?;
        ready().await
    }
    let (_env, log) = (isolate(), log::capture());
    for _ in 0..3 {
        fetch().await.unwrap();
    }
    let text = log.text();
    assert_eq!(text.lines().count(), 1, "{text}");
    assert!(text.contains(WORD) && text.contains("::fetch"), "{text}");
    assert!(text.contains(&format!("{}:{LINE}:", file!())), "{text}");
}

#[tokio::test(start_paused = true)]
async fn a_function_that_has_nothing_to_learn_is_told_nothing() {
    #[resilient(retries = 0)]
    async fn once() -> io::Result<()> {
        write().await
    }
    #[resilient(idempotent = true)]
    async fn read() -> io::Result<()> {
        write().await
    }
    let (_env, log) = (isolate(), log::capture());
    attempts!([idempotent = false] write().await);
    attempts!([] attempt::idempotency_key(); write().await);
    attempts!([] sleep(ms(1)).await; read().await);
    once().await.unwrap();
    assert_eq!(log.text(), "");

    // The await is in a function that never retries, so it is its caller that loses by it.
    attempts!([] once().await);
    assert_eq!(log.text().matches(WORD).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_error_and_the_snapshot_say_what_was_withheld() {
    #[resilient(name = "fetch", timeout = "1s", retries = retries)]
    async fn fetch(retries: u32, result: Option<ErrorKind>) -> io::Result<()> {
        match result {
            Some(kind) => unseen(Err(kind.into())).await,
            None => hang().await,
        }
    }
    let _env = isolate();
    let error = fetch(2, None).await.unwrap_err().to_string();
    assert!(error.starts_with("fetch: timeout of 1s reached") && error.contains(WORD), "{error}");
    fetch(2, Some(ErrorKind::ConnectionReset)).await.unwrap_err();

    // No word would have brought a retry for these.
    fetch(2, Some(ErrorKind::NotFound)).await.unwrap_err();
    assert!(!fetch(0, None).await.unwrap_err().to_string().contains(WORD));
    assert_eq!(snapshot().function("fetch").unwrap().withheld_retries, 2);
}

#[test]
fn with_no_subscriber_a_debug_build_writes_to_stderr() {
    const CHILD: &str = "ADVICE_CHILD";
    #[tokio::main(flavor = "current_thread", start_paused = true)]
    async fn child() {
        attempts!([] hang().await);
    }
    if std::env::var_os(CHILD).is_some() {
        return child();
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let output = again.arg("with_no_subscriber").env(CHILD, "1").output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(stderr.matches(WORD).count(), usize::from(cfg!(debug_assertions)), "{stderr}");
}

#[tokio::test]
async fn a_write_with_no_key_says_why_it_was_not_retried() {
    let server = crate::writes::peers::Server::new([crate::writes::peers::status(503)]).await;
    let (_env, log, url) = (isolate(), resilience_tests::log::capture(), server.url.clone());
    let (count, _) = attempts!([] (url: String) -> http::Error {
        client().post(url).send_checked().await.map(drop)
    });
    assert!(count == 1 && log.text().contains("give the request `.idempotency_key()`"));
}
