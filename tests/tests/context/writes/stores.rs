//! Slow statements and commands, on real servers.

use redis::AsyncCommands;
use resilience_tests::redis_server::RedisServer;
use sqlx::{Executor, PgPool};

use crate::writes::*;

async fn postgres() -> PgPool {
    let url = std::env::var("TEST_POSTGRES_URL").expect("run .ci/databases");
    PgPool::connect(&url).await.unwrap()
}

async fn number(pool: &PgPool, query: &'static str) -> i64 {
    sqlx::query_scalar(query).fetch_one(pool).await.unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn an_update_of_a_locked_row_is_made_once_and_a_transaction_is_retried() {
    const PAY: &str = "UPDATE accounts SET paid = paid + 1";
    let (_env, pool) = (isolate(), postgres().await);
    pool.execute("CREATE TABLE accounts AS SELECT 0::int8 AS paid").await.unwrap();
    #[allow(clippy::async_yields_async)]
    let lock = async || {
        let mut rival = pool.begin().await.unwrap();
        rival.execute("SELECT * FROM accounts FOR UPDATE").await.unwrap();
        tokio::spawn(async {
            sleep(ms(800)).await;
            rival.commit().await.unwrap();
        })
    };

    let rival = lock().await;
    let (count, result) = attempts!([timeout = "500ms"] (pool: PgPool) -> sqlx::Error {
        sqlx::query(PAY).execute(pool).await.map(drop)
    });
    rival.await.unwrap();
    assert_eq!((count, result.is_err()), (1, true));
    assert_eq!(number(&pool, "SELECT paid FROM accounts FOR UPDATE").await, 1);

    let _rival = lock().await;
    let (count, result) = attempts!([timeout = "500ms"] (pool: PgPool) -> sqlx::Error {
        let mut tx = pool.begin().await?;
        sqlx::query(PAY).execute(&mut *tx).await?;
        resilience_core::sql::commit(tx).await
    });
    assert_eq!((count > 1, result.is_ok()), (true, true));
    assert_eq!(number(&pool, "SELECT paid FROM accounts FOR UPDATE").await, 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_slow_plain_commit_is_made_once() {
    let (_env, pool) = (isolate(), postgres().await);
    let slow_commits = "CREATE TABLE slow (n int);
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.7); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER late AFTER INSERT ON slow INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION dawdle()";
    pool.execute(slow_commits).await.unwrap();
    let (_, result) = attempts!([timeout = "500ms"] (pool: PgPool) -> sqlx::Error {
        let mut tx = pool.begin().await?;
        sqlx::query("INSERT INTO slow VALUES (1)").execute(&mut *tx).await?;
        tx.commit().await
    });
    pool.execute("BEGIN; LOCK slow; COMMIT").await.unwrap();
    assert_eq!((result.is_err(), number(&pool, "SELECT count(*) FROM slow").await), (true, 1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn an_insert_is_not_repeated_for_a_lock_that_follows_it() {
    let (_env, pool) = (isolate(), postgres().await);
    pool.execute("CREATE TABLE journal (n int); CREATE TABLE taken AS SELECT 1").await.unwrap();
    let mut rival = pool.begin().await.unwrap();
    rival.execute("SELECT * FROM taken FOR UPDATE").await.unwrap();
    let (_, result) = attempts!([idempotent = false] (pool: PgPool) -> sqlx::Error {
        pool.execute("INSERT INTO journal VALUES (1)").await?;
        pool.execute("SELECT * FROM taken FOR UPDATE NOWAIT").await.map(drop)
    });
    assert!(resilience_core::Transient::had_no_effect(&result.unwrap_err()));
    assert_eq!(number(&pool, "SELECT count(*) FROM journal").await, 1);
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_command_that_stalls_is_sent_once() {
    let (_env, server) = (isolate(), RedisServer::start(""));
    let client = redis::Client::open(server.url()).unwrap();
    let patient = redis::AsyncConnectionConfig::new().set_response_timeout(None);
    let mut db = client.get_multiplexed_async_connection_with_config(&patient).await.unwrap();
    let () = db.rpush("jobs", &[1, 2, 3]).await.unwrap();
    for line in ["INCR visits", "LPOP jobs", "SETNX lock me"] {
        let command = redis::Cmd::new().arg(line.split(' ').collect::<Vec<_>>()).clone();
        let () = redis::cmd("CLIENT").arg("PAUSE").arg(800).query_async(&mut db).await.unwrap();
        let (count, result) = attempts!([timeout = "500ms"] (db: redis::aio::MultiplexedConnection, command: redis::Cmd) -> redis::RedisError {
            command.query_async(&mut db.clone()).await
        });
        assert_eq!((count, result.is_err()), (1, true), "{line}");
    }
    let (visits, jobs): (u32, u32) =
        redis::pipe().get("visits").llen("jobs").query_async(&mut db).await.unwrap();
    assert_eq!((visits, jobs), (1, 2));
}
