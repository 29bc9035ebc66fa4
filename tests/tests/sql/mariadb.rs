use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError};
use sqlx::{ConnectOptions, Connection, MySql, MySqlConnection};

use crate::scenario::{self, Session};
use crate::{Class, LOST, REJECTED, assert_coded, assert_lost, class, conflict, unavailable};

fn url() -> String {
    crate::url("TEST_MARIADB_URL")
}

async fn connect() -> MySqlConnection {
    MySqlConnection::connect(&url()).await.unwrap()
}

#[track_caller]
fn assert_numbered(error: &sqlx::Error, number: u16, expected: Class) {
    let actual = error.as_database_error().map(|e| e.downcast_ref::<MySqlDatabaseError>().number());
    assert_eq!((actual, class(error)), (Some(number), expected), "{error:?}");
}

#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn a_deadlock_reruns_the_transaction() {
    scenario::deadlock::<MySql>(&url()).await;
}

#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn a_statement_repeated_after_a_deadlock_commits_alone() {
    let mut db: MySqlConnection = scenario::deadlock_loser(&url(), "aborted").await;
    db.bump("aborted", 1).await.unwrap();
    db.run("ROLLBACK").await.unwrap();
    assert_eq!(db.run("SELECT id FROM aborted WHERE n = 1").await.unwrap(), 1);
}

#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn a_lock_wait_timeout_is_known_by_its_number() {
    let (mut a, mut b) = (connect().await, connect().await);
    a.counters("held").await;
    a.run("BEGIN; UPDATE held SET n = 1").await.unwrap();
    b.run("SET innodb_lock_wait_timeout = 1").await.unwrap();
    let error = b.bump("held", 1).await.unwrap_err();
    assert_coded(&error, "HY000", conflict("locked"));
    assert_numbered(&error, 1205, conflict("locked"));
}

#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn a_write_to_a_stale_snapshot_is_a_conflict() {
    let mut db = connect().await;
    db.counters("stale").await;
    db.run("SET innodb_snapshot_isolation = ON; BEGIN; SELECT * FROM stale").await.unwrap();
    connect().await.bump("stale", 1).await.unwrap();
    let error = db.bump("stale", 1).await.unwrap_err();
    assert_numbered(&error, 1020, conflict("serialization_failure"));
}

#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn a_duplicate_key_is_not_retried() {
    assert_numbered(&scenario::duplicate_key(&mut connect().await).await, 1062, REJECTED);
}

#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn too_many_connections_for_a_user_had_no_effect() {
    let user = "'limited'@'127.0.0.1'";
    let grant =
        format!("GRANT SELECT ON test.* TO {user} IDENTIFIED BY 'x' WITH MAX_USER_CONNECTIONS 1");
    connect().await.run(grant).await.unwrap();
    let options = url().parse::<MySqlConnectOptions>().unwrap().username("limited").password("x");
    let _held = options.connect().await.unwrap();
    let error = options.connect().await.unwrap_err();
    assert_numbered(&error, 1226, unavailable("too_many_connections"));
}

/// Both would disturb other tests, so this has a server of its own.
#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn a_server_fills_up_and_then_shuts_down() {
    let url = crate::url("TEST_MARIADB_SPARE_URL");
    let mut held = Vec::new();
    let error = loop {
        match MySqlConnection::connect(&url).await {
            Ok(db) => held.push(db),
            Err(error) => break error,
        }
    };
    assert_numbered(&error, 1040, unavailable("too_many_connections"));

    let [admin, sleeper, ..] = &mut held[..] else { panic!("too few connections") };
    let (_, slept) = tokio::join!(admin.run("SHUTDOWN"), sleeper.run("SELECT SLEEP(60)"));
    assert_lost(&slept.unwrap_err());
}

#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn a_killed_connection_is_a_lost_connection() {
    let mut db = connect().await;
    assert_numbered(&db.run("KILL CONNECTION_ID()").await.unwrap_err(), 1927, LOST);
    assert_lost(&db.run("SELECT 1").await.unwrap_err());
}

#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn a_commit_whose_reply_is_lost_is_not_retried() {
    scenario::lost_commit_reply::<MySql>(&url()).await;
}
