//! A server that is down, however the client reaches it.

use std::io;
use std::process::Command;

use resilience_core::{BreakerState, Outcome, Transient, resilient, test_util};
use resilience_tests::{transitions, waits};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};

use crate::sql::scenario::Session;
use crate::sql::{Class, UNPLACED, assert_coded, assert_lost, class, unavailable, url};

/// A missing socket is retried, but is no proof that nothing happened.
#[resilient(retries = 3, backoff = "none", idempotent = options.get_socket().is_some(), breaker = "database")]
async fn ping(options: &PgConnectOptions) -> sqlx::Result<usize> {
    options.connect().await?.run("SELECT 1").await
}

async fn assert_retried_until_the_breaker_opens(options: &PgConnectOptions) {
    let env = test_util::isolate();
    env.no_delays();
    ping(options).await.unwrap_err();
    assert_eq!(waits(&env).len(), 3);
    for _ in 0..30 {
        ping(options).await.unwrap_err();
    }
    assert_eq!(transitions(&env).first(), Some(&BreakerState::Open));
}

/// `.ci/databases` names the server behind each database.
fn pgbouncer(database: &str) -> PgConnectOptions {
    url("TEST_PGBOUNCER_URL").parse::<PgConnectOptions>().unwrap().database(database)
}

#[tokio::test]
#[ignore = "needs PgBouncer: run .ci/databases"]
async fn a_server_stops_behind_pgbouncer_and_a_unix_socket() {
    let socket: PgConnectOptions = url("TEST_POSTGRES_SPARE_URL").parse().unwrap();
    let pooled = pgbouncer("stopping");
    let mut held = [socket.connect().await.unwrap(), pooled.connect().await.unwrap()];
    for db in &mut held {
        db.run("SELECT 1").await.unwrap();
    }

    let stop = format!("kill -QUIT {}", url("TEST_POSTGRES_SPARE_PID"));
    assert!(Command::new("sh").args(["-c", &stop]).status().unwrap().success());
    for db in &mut held {
        assert_lost(&db.run("SELECT pg_sleep(60)").await.unwrap_err());
    }
    // The server removes its socket last of all.
    let gone = |error| matches!(error, sqlx::Error::Io(io) if io.kind() == io::ErrorKind::NotFound);
    while !socket.connect().await.is_err_and(gone) {}

    assert_retried_until_the_breaker_opens(&socket).await;
    assert_retried_until_the_breaker_opens(&pooled).await;
}

#[tokio::test]
#[ignore = "needs PgBouncer: run .ci/databases"]
async fn pgbouncer_has_never_reached_its_server() {
    let error = pgbouncer("absent").connect().await.unwrap_err();
    assert_coded(&error, "08P01", unavailable("pooler"));
}

#[tokio::test]
#[ignore = "needs PgBouncer: run .ci/databases"]
async fn pgbouncer_relays_that_its_server_is_starting_up() {
    let error = pgbouncer("starting").connect().await.unwrap_err();
    assert_eq!(class(&error), unavailable("starting_up"), "{error:?}");
}

#[tokio::test]
#[ignore = "needs PgBouncer: run .ci/databases"]
async fn what_pgbouncer_itself_rejects_is_permanent_and_no_sign_of_health() {
    let env = test_util::isolate();
    ping(&pgbouncer("postgres")).await.unwrap();
    for options in [pgbouncer("postgres").password("wrong"), pgbouncer("query_wait_timeout")] {
        assert_coded(&ping(&options).await.unwrap_err(), "08P01", UNPLACED);
    }
    assert!(waits(&env).is_empty());
}

#[cfg(unix)]
#[tokio::test]
async fn a_missing_unix_socket_is_an_outage() {
    let dir = tempfile::tempdir().unwrap();
    let postgres = PgConnectOptions::new_without_pgpass().socket(dir.path());
    assert_eq!(postgres.connect().await.unwrap_err().label(), "no_socket");
    assert_retried_until_the_breaker_opens(&postgres).await;
    let mysql = MySqlConnectOptions::new().socket(dir.path().join("mysql.sock"));
    assert_eq!(mysql.connect().await.unwrap_err().label(), "no_socket");
}

#[tokio::test]
async fn a_failed_name_lookup_had_no_effect() {
    // DNS cannot carry a label this long, so no query is sent.
    let host = format!("{}.invalid", "a".repeat(64));
    let error = PgConnection::connect(&format!("postgres://user:x@{host}/db")).await.unwrap_err();
    assert_eq!(class(&error), unavailable("name_lookup"), "{error:?}");
}

#[test]
fn only_an_answer_from_the_server_is_a_success() {
    use sqlx::Error::*;

    let answered = [RowNotFound, ColumnNotFound("n".into()), Decode("text".into())];
    let unanswered = [
        Encode("text".into()),
        InvalidArgument("text".into()),
        AnyDriverError("text".into()),
        Protocol("text".into()),
        Tls("text".into()),
        BeginFailed,
        InvalidSavePointStatement,
        WorkerCrashed,
    ];
    for (errors, breaker) in [(&answered[..], Outcome::Success), (&unanswered, Outcome::Ignore)] {
        for error in errors {
            assert_eq!(class(error), Class { label: "sql", breaker, ..UNPLACED }, "{error:?}");
        }
    }
    let own = Io(io::Error::new(io::ErrorKind::NotFound, "no such order"));
    assert_eq!((own.is_transient(), own.breaker_outcome()), (false, Outcome::Ignore));
}

#[tokio::test]
async fn a_missing_file_does_not_repeat_a_write() {
    #[resilient(retries = 3, backoff = "none", idempotent = false)]
    async fn write_then_read(writes: &mut u32) -> sqlx::Result<Vec<u8>> {
        *writes += 1;
        Ok(std::fs::read(tempfile::tempdir()?.path().join("absent"))?)
    }
    let (_env, mut writes) = (test_util::isolate(), 0);
    write_then_read(&mut writes).await.unwrap_err();
    assert_eq!(writes, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_database_that_is_closed_to_connections_is_an_outage() {
    // `template0` always is.
    let options: PgConnectOptions = url("TEST_POSTGRES_URL").parse().unwrap();
    let error = options.database("template0").connect().await.unwrap_err();
    assert_coded(&error, "55000", unavailable("starting_up"));
}
