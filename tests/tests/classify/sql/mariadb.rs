use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError};
use sqlx::{ConnectOptions, Connection, MySql, MySqlConnection};

use crate::sql::scenario::{self, Session};
use crate::sql::{Class, LOST, REJECTED, UNPLACED};
use crate::sql::{assert_coded, assert_lost, class, conflict, impaired, unavailable};

fn url() -> String {
    crate::sql::url("TEST_MARIADB_URL")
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
async fn a_deadlock_in_a_step_reruns_the_whole_transaction() {
    scenario::deadlock_in_a_step::<MySql>(&url()).await;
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
    let url = crate::sql::url("TEST_MARIADB_SPARE_URL");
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

/// These come from a broken network or disk, a proxy, or MySQL alone, so the server is asked for them.
#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn each_number_has_its_class() {
    let lost = [1053, 1080, 1152, 1154, 1155, 1156, 1157, 1158, 1159, 1160, 1161, 2006, 2013];
    let table = [
        (LOST, "08S01", "", &lost[..]),
        (
            LOST,
            "HY000",
            "The client was disconnected by the server because of inactivity.",
            &[4031],
        ),
        (conflict("locked"), "HY000", "", &[3572]),
        (conflict("serialization_failure"), "40000", "", &[3101]),
        (conflict("stale_statement"), "HY000", "", &[1243, 1412, 1615]),
        (unavailable("too_many_connections"), "42000", "", &[1135, 1203]),
        (unavailable("starting_up"), "08S01", "WSREP has not yet prepared node", &[1047]),
        (impaired("read_only"), "HY000", "", &[1836]),
        (impaired("cancelled"), "HY000", "", &[1317, 3024]),
        (impaired("undecided"), "HY000", "", &[1180]),
        (impaired("server_fault"), "HY000", "", &[1021, 1026, 1030, 1037, 1041, 1114, 1194, 1637]),
        (REJECTED, "HY000", "", &[1265, 1364, 1366, 3819]),
        (REJECTED, "42S02", "", &[1146]),
        (REJECTED, "45000", "", &[1644]),
        (UNPLACED, "HY000", "running with the --secure-file-priv option", &[1290]),
        (UNPLACED, "08S01", "Unknown command", &[1047]),
        (UNPLACED, "HY000", "", &[1105, 9999]),
    ];
    for (expected, state, text, numbers) in table {
        for &number in numbers {
            let signal = format!(
                "SIGNAL SQLSTATE '{state}' SET MYSQL_ERRNO = {number}, MESSAGE_TEXT = '{text}'"
            );
            assert_numbered(&connect().await.run(signal).await.unwrap_err(), number, expected);
        }
    }
}

/// The other tests write as an administrator, whom `read_only` does not stop.
#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn a_read_only_server_and_a_statement_timeout_are_failures() {
    let mut admin = connect().await;
    admin.counters("demoted").await;
    admin.run("GRANT ALL ON test.* TO 'writer'@'127.0.0.1' IDENTIFIED BY 'x'").await.unwrap();
    let options = url().parse::<MySqlConnectOptions>().unwrap().username("writer").password("x");
    let mut db = options.connect().await.unwrap();
    admin.run("SET GLOBAL read_only = ON").await.unwrap();
    let refused = db.bump("demoted", 1).await;
    admin.run("SET GLOBAL read_only = OFF").await.unwrap();
    assert_numbered(&refused.unwrap_err(), 1290, impaired("read_only"));

    db.run("START TRANSACTION READ ONLY").await.unwrap();
    assert_numbered(&db.bump("demoted", 1).await.unwrap_err(), 1792, impaired("read_only"));
    let slow = db.run("SET STATEMENT max_statement_time = 0.01 FOR SELECT SLEEP(60)").await;
    assert_numbered(&slow.unwrap_err(), 1969, impaired("cancelled"));
}

/// MySQL has the same number for a session that it closed for idling.
#[tokio::test]
#[ignore = "needs MariaDB: run .ci/databases"]
async fn a_missing_trigger_is_not_taken_for_a_lost_connection() {
    let mut db = connect().await;
    db.counters("watched").await;
    let create = "CREATE TRIGGER t BEFORE INSERT ON watched FOR EACH ROW FOLLOWS absent SET @n = 1";
    assert_numbered(&db.run(create).await.unwrap_err(), 4031, REJECTED);
}
