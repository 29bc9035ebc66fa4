//! Failures to connect, and to stay connected.

use redis::{Client, RedisResult};
use resilience_core::{GiveUpReason, Outcome, attempt, resilient, test_util};
use resilience_tests::redis_server::RedisServer;
use resilience_tests::{give_ups, ms, waits};

use crate::redis::{class, connect, fail, query, refused, run, start, unsure};

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_write_is_made_once_when_the_server_is_back() {
    #[resilient(retries = 3, backoff = "none", idempotent = false)]
    async fn count(server: &mut RedisServer) -> eyre::Result<u32> {
        if attempt::number() == 3 {
            server.restart();
        }
        Ok(query(&mut connect(&server.url()).await?, "INCR n").await?)
    }

    let env = test_util::isolate();
    let (mut server, mut db) = start("").await;
    server.stop();
    let lost = fail(&mut db, "INCR n").await;
    assert_eq!(lost, unsure(lost.0));
    assert_eq!(class(connect(&server.url()).await.unwrap_err()), refused("connection_refused"));
    assert_eq!((count(&mut server).await.unwrap(), waits(&env).len()), (1, 2));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_write_that_timed_out_may_yet_happen_and_is_not_repeated() {
    #[resilient(backoff = "none", idempotent = false)]
    async fn count(db: &mut redis::aio::MultiplexedConnection) -> RedisResult<u32> {
        query(db, "INCR n").await
    }

    let env = test_util::isolate();
    let (server, mut admin) = start("").await;
    let mut db = connect(&server.url()).await.unwrap();
    let mut patient = db.clone();
    db.set_response_timeout(ms(20));
    run(&mut admin, "CLIENT PAUSE 600000 WRITE").await;
    assert_eq!(class(count(&mut db).await.unwrap_err()), unsure("timed_out"));
    assert_eq!(give_ups(&env), [GiveUpReason::NotIdempotent]);
    run(&mut admin, "CLIENT UNPAUSE").await;
    assert_eq!(query(&mut patient, "GET n").await, Ok(1));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_bad_or_missing_password_is_permanent() {
    let expected = ("authentication", false, false, Outcome::Ignore);
    let (server, mut db) = start("--requirepass right").await;
    assert_eq!(fail(&mut db, "GET n").await, expected);
    for protocol in ["resp2", "resp3"] {
        let url = format!("redis://:wrong@127.0.0.1:{}?protocol={protocol}", server.port());
        assert_eq!(class(connect(&url).await.unwrap_err()), expected);
    }
}

/// The server says why and hangs up, and the client may notice either first.
#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_full_server_is_transient() {
    let (server, _held) = start("--maxclients 1 --requirepass right").await;
    for (login, path) in [("", ""), ("", "/1"), (":right@", ""), (":right@", "?protocol=resp3")] {
        let url = format!("redis://{login}127.0.0.1:{}{path}", server.port());
        let get = async { query::<()>(&mut connect(&url).await?, "GET n").await };
        let (_, transient, _, breaker) = class(get.await.unwrap_err());
        assert_eq!((transient, breaker), (true, Outcome::Failure), "{url}");
    }
}

#[cfg(unix)]
#[test]
fn a_missing_unix_socket_is_an_outage() {
    let dir = tempfile::tempdir().unwrap();
    let client = Client::open(format!("unix://{}/redis.sock", dir.path().display())).unwrap();
    assert_eq!(class(client.get_connection().err().unwrap()), unsure("no_socket"));
}

#[tokio::test(start_paused = true)]
async fn the_librarys_error_is_recognised_inside() {
    #[resilient(retries = 0, timeout = "1s")]
    async fn hang() -> RedisResult<()> {
        std::future::pending().await
    }

    let _env = test_util::isolate();
    let error = hang().await.unwrap_err();
    assert!(error.is_timeout());
    assert_eq!(class(error), unsure("timeout"));
}

#[tokio::test]
async fn a_connection_that_closes_at_any_byte_of_a_reply_is_lost() {
    // The answers to two greetings, and to the command.
    let reply = b"+OK\r\n+OK\r\n*2\r\n$5\r\nhello\r\n:12\r\n";
    for cut in 0..reply.len() {
        let url =
            format!("redis://127.0.0.1:{}", resilience_tests::cut_off::server(&reply[..cut]).await);
        let get = async { query::<redis::Value>(&mut connect(&url).await?, "MGET a b").await };
        let lost = class(get.await.unwrap_err());
        assert_eq!(lost, unsure(lost.0), "{cut}");
    }
}
