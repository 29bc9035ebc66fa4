use resilience_core::{Config, Policy, attempt, resilient, sql, test_util};
use resilience_tests::{give_ups, waits};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{ConnectOptions, Connection, SqliteConnection};
use std::time::Duration;
use tempfile::TempDir;

use crate::sql::scenario::{self, Session};
use crate::sql::{Class, REJECTED, assert_coded, class, conflict, impaired};

/// Two connections to one file with the table `t`. Neither waits for a lock.
async fn pair(mode: SqliteJournalMode) -> (TempDir, SqliteConnection, SqliteConnection) {
    let dir = tempfile::tempdir().unwrap();
    let options = SqliteConnectOptions::new()
        .filename(dir.path().join("db"))
        .create_if_missing(true)
        .journal_mode(mode)
        .busy_timeout(Duration::ZERO);
    let mut a = options.connect().await.unwrap();
    a.counters("t").await;
    (dir, a, options.connect().await.unwrap())
}

async fn memory() -> SqliteConnection {
    SqliteConnection::connect("sqlite::memory:").await.unwrap()
}

#[tokio::test]
async fn a_second_writer_is_busy() {
    let (_dir, mut a, mut b) = pair(SqliteJournalMode::Delete).await;
    a.run("BEGIN IMMEDIATE").await.unwrap();
    let error = b.bump("t", 1).await.unwrap_err();
    assert_coded(&error, "5", conflict("busy"));
    assert_eq!(class(&anyhow::Error::new(error).context("saving")), conflict("busy"));
}

#[tokio::test]
async fn an_extended_code_is_judged_by_its_low_byte() {
    let (_dir, mut a, mut b) = pair(SqliteJournalMode::Wal).await;
    a.run("BEGIN; SELECT * FROM t").await.unwrap();
    b.bump("t", 1).await.unwrap();
    assert_coded(&a.bump("t", 1).await.unwrap_err(), "517", conflict("busy"));
}

#[tokio::test]
async fn a_checkpoint_inside_a_transaction_is_locked() {
    let (_dir, mut a, _) = pair(SqliteJournalMode::Wal).await;
    a.run("BEGIN; SELECT * FROM t").await.unwrap();
    assert_coded(&a.run("PRAGMA wal_checkpoint").await.unwrap_err(), "6", conflict("locked"));
}

#[tokio::test]
async fn a_busy_commit_reruns_the_transaction() {
    #[resilient(backoff = "none", idempotent = false)]
    async fn write(db: &mut SqliteConnection, reader: &mut SqliteConnection) -> sqlx::Result<()> {
        let step = if attempt::number() == 1 { "BEGIN; SELECT * FROM t" } else { "ROLLBACK" };
        attempt::outside(reader.run(step)).await.unwrap();
        let mut tx = db.begin().await.unwrap();
        tx.bump("t", 1).await.unwrap();
        sql::commit(tx).await
    }

    let env = test_util::isolate();
    let (_dir, mut a, mut b) = pair(SqliteJournalMode::Delete).await;
    write(&mut a, &mut b).await.unwrap();
    assert_eq!(waits(&env).len(), 1);
    assert_eq!(b.run("SELECT id FROM t WHERE n = 1").await.unwrap(), 1);
}

#[tokio::test]
async fn a_failure_after_a_commit_is_not_retried() {
    #[resilient]
    async fn write(db: &mut SqliteConnection) -> sqlx::Result<()> {
        sql::commit(db.begin().await?).await?;
        Err(sqlx::Error::PoolTimedOut)
    }

    let env = test_util::isolate();
    write(&mut memory().await).await.unwrap_err();
    assert_eq!(give_ups(&env), [resilience_core::GiveUpReason::NotIdempotent]);
    assert!(waits(&env).is_empty());
}

#[tokio::test]
async fn commit_works_outside_an_attempt() {
    sql::commit(memory().await.begin().await.unwrap()).await.unwrap();
}

#[tokio::test]
async fn everything_else_is_permanent() {
    let mut db = memory().await;
    assert_coded(&scenario::duplicate_key(&mut db).await, "1555", REJECTED);
    assert_coded(&db.run("SELEKT").await.unwrap_err(), "1", REJECTED);
    let no_row = sqlx::query("SELECT 1 WHERE 0").fetch_one(&mut db).await.map(drop).unwrap_err();
    assert_eq!(class(&no_row), Class { label: "sql", ..REJECTED });
}

#[tokio::test]
async fn a_database_that_cannot_be_used_is_a_failure() {
    let (dir, mut a, mut b) = pair(SqliteJournalMode::Delete).await;
    a.run("PRAGMA query_only = ON").await.unwrap();
    assert_coded(&a.bump("t", 1).await.unwrap_err(), "8", impaired("read_only"));

    b.run("PRAGMA max_page_count = 1").await.unwrap();
    let full = b.run("INSERT INTO t VALUES (3, zeroblob(100000))").await;
    assert_coded(&full.unwrap_err(), "13", impaired("server_fault"));

    let missing = SqliteConnectOptions::new().filename(dir.path().join("missing")).connect().await;
    assert_coded(&missing.unwrap_err(), "14", impaired("server_fault"));
}

#[tokio::test]
async fn a_commit_that_fails_after_the_write_has_landed_is_not_repeated() {
    #[resilient(backoff = "none", retry_if = |_| true)]
    async fn write(db: &mut SqliteConnection) -> sqlx::Result<()> {
        let mut tx = db.begin().await?;
        tx.run("UPDATE t SET n = n + 1; COMMIT").await?;
        sql::commit(tx).await
    }

    let env = test_util::isolate();
    let (_dir, mut a, mut b) = pair(SqliteJournalMode::Delete).await;
    write(&mut a).await.unwrap_err();
    assert!(waits(&env).is_empty());
    assert_eq!(b.run("SELECT id FROM t WHERE n = 1").await.unwrap(), 2);
}

#[tokio::test]
async fn a_call_inside_its_callers_transaction_makes_one_attempt() {
    #[resilient(name = "bare", backoff = "none")]
    async fn bare(_: &mut u32, db: &mut SqliteConnection) -> sqlx::Result<()> {
        db.bump("t", 1).await
    }

    #[resilient(backoff = "none", idempotent = true)]
    async fn wrapped(tx: &mut sqlx::SqliteTransaction<'_>) -> sqlx::Result<()> {
        tx.bump("t", 1).await
    }

    let env = test_util::isolate();
    Config::new().function("bare", Policy::new().retries(4)).install().unwrap();
    let (_dir, mut a, mut b) = pair(SqliteJournalMode::Wal).await;
    a.run("BEGIN IMMEDIATE").await.unwrap();
    let mut tx = b.begin().await.unwrap();
    bare(&mut 0, &mut tx).await.unwrap_err();
    wrapped(&mut tx).await.unwrap_err();
    assert_eq!(waits(&env).len(), 0);

    tx.rollback().await.unwrap();
    bare(&mut 0, &mut b).await.unwrap_err();
    assert_eq!(waits(&env).len(), 4);
}
