//! Pipelines, transactions and scripts, where one command's refusal says nothing of the others.

use redis::aio::MultiplexedConnection;
use redis::{Pipeline, RedisResult};
use resilience_core::{Outcome, resilient, test_util};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::redis::{ANSWERED, class, fail, query, run, start, unsure};

#[resilient(retries = 3, backoff = "none", idempotent = false)]
async fn send(db: &mut MultiplexedConnection, batch: &Pipeline) -> RedisResult<()> {
    batch.exec_async(db).await
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_pipeline_that_was_partly_refused_is_not_repeated() {
    let _env = test_util::isolate();
    let (_server, mut db) = start("").await;
    run(&mut db, "RPUSH jobs 1 2 3 4 5").await;
    // A full server still lets a list shrink.
    run(&mut db, "CONFIG SET maxmemory 1").await;
    let error = send(&mut db, redis::pipe().lpop("jobs", None).incr("n", 1)).await.unwrap_err();
    assert_eq!(class(error), unsure("out_of_memory"));
    assert_eq!(query(&mut db, "LLEN jobs").await, Ok(4));

    let error = send(&mut db, redis::pipe().incr("n", 1).get("jobs")).await.unwrap_err();
    assert_eq!(class(error), ("redis", false, false, Outcome::Failure));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_transaction_goes_by_its_causes_and_proves_nothing() {
    let _env = test_util::isolate();
    let (_server, mut db) = start("").await;
    let error = send(&mut db, redis::pipe().atomic().incr("n", 1).lpop("n", None)).await;
    assert_eq!(class(error.unwrap_err()), ANSWERED);
    assert_eq!(query(&mut db, "GET n").await, Ok(1));

    run(&mut db, "CONFIG SET min-replicas-to-write 1").await;
    let error = send(&mut db, redis::pipe().atomic().incr("n", 1)).await;
    assert_eq!(class(error.unwrap_err()), unsure("no_replicas"));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_transaction_that_is_refused_at_its_end_goes_by_the_reason() {
    let (server, mut db) = start("").await;
    let mut admin = crate::redis::connect(&server.url()).await.unwrap();
    run(&mut db, "MULTI").await;
    run(&mut db, "INCR n").await;
    run(&mut admin, "CONFIG SET min-replicas-to-write 1").await;
    assert_eq!(fail(&mut db, "EXEC").await, crate::redis::refused("no_replicas"));
    assert_eq!(query(&mut db, "EXISTS n").await, Ok(0));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_scripts_error_proves_nothing() {
    async fn eval(db: &mut MultiplexedConnection, script: &str) -> crate::redis::Class {
        class(redis::cmd("EVAL").arg(script).arg(0).exec_async(db).await.unwrap_err())
    }

    let (_server, mut db) = start("").await;
    let own = "redis.call('INCR', 'n') return redis.error_reply('TRYAGAIN the lock is held')";
    assert_eq!(eval(&mut db, own).await, unsure("try_again"));
    run(&mut db, "CONFIG SET maxmemory 1").await;
    let halfway = "redis.call('PUBLISH', 'news', 'sent') redis.call('INCR', 'n')";
    assert_eq!(eval(&mut db, halfway).await, unsure("out_of_memory"));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn an_atomic_pipeline_that_is_refused_at_its_end_is_transient() {
    let (server, mut admin) = start("").await;
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("redis://{}", relay.local_addr().unwrap());
    let upstream = TcpStream::connect(("127.0.0.1", server.port())).await.unwrap();
    // It holds `EXEC` back until the server has queued the write and begun to refuse writes.
    tokio::spawn(async move {
        let (mut from_client, mut to_client) = relay.accept().await.unwrap().0.into_split();
        let (mut from_server, mut to_server) = upstream.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut from_server, &mut to_client).await });
        let mut sent = Vec::new();
        while let Ok(byte) = from_client.read_u8().await {
            sent.push(byte);
            if sent.ends_with(b"EXEC") {
                while !query::<String>(&mut admin, "CLIENT LIST").await.unwrap().contains("multi=1")
                {
                }
                run(&mut admin, "CONFIG SET min-replicas-to-write 1").await;
            }
            to_server.write_u8(byte).await.unwrap();
        }
    });
    let mut db = crate::redis::connect(&url).await.unwrap();
    let error = redis::pipe().atomic().incr("n", 1).exec_async(&mut db).await.unwrap_err();
    assert_eq!(class(error), unsure("transaction_refused"));
    assert_eq!(query(&mut db, "EXISTS n").await, Ok(0));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn an_error_inside_a_scripts_reply_does_not_repeat_its_pipeline() {
    let _env = test_util::isolate();
    let (_server, mut db) = start("").await;
    run(&mut db, "RPUSH jobs 1 2 3 4 5").await;
    run(&mut db, "CONFIG SET maxmemory 1").await;
    let mut batch = redis::pipe();
    batch.lpop("jobs", None).cmd("EVAL").arg("return {redis.pcall('SET', 'n', 1)}").arg(0);
    let error = send(&mut db, &batch).await.unwrap_err();
    assert_eq!(class(error), unsure("out_of_memory"));
    assert_eq!(query(&mut db, "LLEN jobs").await, Ok(4));
}
