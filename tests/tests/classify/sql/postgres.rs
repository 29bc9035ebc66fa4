use resilience_core::{GiveUpReason, attempt, resilient, sql, test_util};
use resilience_tests::{give_ups, waits};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection, Postgres};

use crate::sql::scenario::{self, Session};
use crate::sql::{
    LOST, REJECTED, UNPLACED, assert_coded, assert_lost, conflict, impaired, unavailable,
};

fn url() -> String {
    crate::sql::url("TEST_POSTGRES_URL")
}

async fn connect() -> PgConnection {
    PgConnection::connect(&url()).await.unwrap()
}

/// Ends the connection's backend, and waits until it has gone.
async fn terminate(db: &mut PgConnection) {
    let pid: i32 = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(db).await.unwrap();
    connect().await.run(format!("SELECT pg_terminate_backend({pid}, 60000)")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_serialization_failure_reruns_the_transaction() {
    #[resilient(idempotent = false,
        on_retry = |error, _| assert_coded(error, "40001", conflict("serialization_failure")))]
    async fn write(db: &mut PgConnection) -> sqlx::Result<()> {
        let mut tx = db.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await?;
        tx.bump("stale", 1).await?;
        if attempt::number() == 1 {
            attempt::outside(async { connect().await.bump("stale", 2).await }).await.unwrap();
        }
        tx.bump("stale", 2).await?;
        sql::commit(tx).await
    }

    let env = test_util::isolate();
    let mut db = connect().await;
    db.counters("stale").await;
    write(&mut db).await.unwrap();
    assert_eq!(waits(&env).len(), 1);
    assert_eq!(db.run("SELECT id FROM stale WHERE n = id").await.unwrap(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_refused_commit_reruns_the_transaction() {
    const BEGIN: &str = "BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM skewed";

    #[resilient(idempotent = false,
        on_retry = |error, _| assert_coded(error, "40001", conflict("serialization_failure")))]
    async fn write(db: &mut PgConnection) -> sqlx::Result<()> {
        let mut tx = db.begin_with(BEGIN).await.unwrap();
        tx.bump("skewed", 1).await.unwrap();
        if attempt::number() == 1 {
            let rival = async {
                let mut rival = connect().await;
                rival.run(BEGIN).await.unwrap();
                rival.bump("skewed", 2).await.unwrap();
                rival.run("COMMIT").await.unwrap();
            };
            attempt::outside(rival).await;
        }
        sql::commit(tx).await
    }

    let env = test_util::isolate();
    let mut db = connect().await;
    db.counters("skewed").await;
    write(&mut db).await.unwrap();
    assert_eq!(waits(&env).len(), 1);
    assert_eq!(db.run("SELECT id FROM skewed WHERE n = 1").await.unwrap(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_deadlock_reruns_the_transaction() {
    scenario::deadlock::<Postgres>(&url()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_deadlock_in_a_step_reruns_the_whole_transaction() {
    scenario::deadlock_in_a_step::<Postgres>(&url()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_lock_timeout_is_a_conflict() {
    let (mut a, mut b) = (connect().await, connect().await);
    a.counters("held").await;
    a.run("BEGIN; LOCK held").await.unwrap();
    b.run("SET lock_timeout = 10").await.unwrap();
    assert_coded(&b.bump("held", 1).await.unwrap_err(), "55P03", conflict("locked"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_duplicate_key_is_not_retried() {
    assert_coded(&scenario::duplicate_key(&mut connect().await).await, "23505", REJECTED);
}

/// As a number, 42501 has the low byte of `SQLITE_BUSY`.
#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_missing_privilege_is_not_taken_for_busy() {
    let mut db = connect().await;
    db.counters("private").await;
    db.run("CREATE ROLE outsider; SET ROLE outsider").await.unwrap();
    assert_coded(&db.bump("private", 1).await.unwrap_err(), "42501", REJECTED);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn too_many_connections_had_no_effect() {
    connect().await.run("CREATE USER limited PASSWORD 'limited' CONNECTION LIMIT 1").await.unwrap();
    let options =
        url().parse::<PgConnectOptions>().unwrap().username("limited").password("limited");
    let _held = options.connect().await.unwrap();
    let error = options.connect().await.unwrap_err();
    assert_coded(&error, "53300", unavailable("too_many_connections"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_server_that_is_starting_up_had_no_effect() {
    let error =
        PgConnection::connect(&crate::sql::url("TEST_POSTGRES_STARTING_URL")).await.unwrap_err();
    assert_coded(&error, "57P03", unavailable("starting_up"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_terminated_backend_is_a_lost_connection() {
    let mut db = connect().await;
    let error = db.run("SELECT pg_terminate_backend(pg_backend_pid())").await.unwrap_err();
    assert_coded(&error, "57P01", LOST);
    assert_lost(&db.run("SELECT 1").await.unwrap_err());
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_backend_lost_before_the_commit_is_retried_and_one_lost_at_it_is_not() {
    #[resilient(retries = 5, backoff = "none")]
    async fn write() -> sqlx::Result<()> {
        let mut db = connect().await;
        let mut tx = db.begin().await?;
        terminate(&mut tx).await;
        if attempt::number() == 1 {
            tx.run("SELECT 1").await?;
        }
        sql::commit(tx).await
    }

    let env = test_util::isolate();
    assert_lost(&write().await.unwrap_err());
    assert_eq!((waits(&env).len(), give_ups(&env)), (1, vec![GiveUpReason::NotIdempotent]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_commit_whose_reply_is_lost_is_not_retried() {
    scenario::lost_commit_reply::<Postgres>(&url()).await;
}

/// Many of these come only from a crash, a foreign server or a proxy, so the server is asked for them.
#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn each_code_has_its_class() {
    let table = [
        (LOST, &["08000", "08001", "08003", "08006", "57P02", "57P05", "25P03"][..]),
        (impaired("undecided"), &["08007", "40003"]),
        (impaired("cancelled"), &["25P04"]),
        (
            impaired("server_fault"),
            &["53000", "53100", "53200", "58000", "58030", "XX001", "XX002"],
        ),
        (REJECTED, &["0A000", "22012", "23503", "28P01", "3D000", "40002", "42601", "P0001"]),
        (UNPLACED, &["08004", "08P01", "40000", "58P01", "HV000", "XX000", "ZZ999"]),
    ];
    let mut db = connect().await;
    for (expected, codes) in table {
        for code in codes {
            let error = db.run(format!("DO $$ BEGIN RAISE SQLSTATE '{code}'; END $$")).await;
            assert_coded(&error.unwrap_err(), code, expected);
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_read_only_server_and_a_statement_timeout_are_failures() {
    let mut db = connect().await;
    db.counters("demoted").await;
    db.run("SET default_transaction_read_only = on").await.unwrap();
    assert_coded(&db.bump("demoted", 1).await.unwrap_err(), "25006", impaired("read_only"));
    let slow = db.run("SET statement_timeout = 10; SELECT pg_sleep(60)").await;
    assert_coded(&slow.unwrap_err(), "57014", impaired("cancelled"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_session_closed_for_idling_is_a_lost_connection() {
    let mut watcher = connect().await;
    for idle in
        ["SET idle_session_timeout = 1", "BEGIN; SET idle_in_transaction_session_timeout = 1"]
    {
        let mut db = connect().await;
        let pid: i32 =
            sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut db).await.unwrap();
        db.run(idle).await.unwrap();
        let alive = format!("SELECT 1 FROM pg_stat_activity WHERE pid = {pid}");
        while watcher.run(&*alive).await.unwrap() > 0 {}
        assert_lost(&db.run("SELECT 1").await.unwrap_err());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn only_a_known_refusal_lets_a_commit_be_repeated() {
    const FAIL_AT_COMMIT: &str = "
        CREATE TABLE doomed (code TEXT);
        CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE USING ERRCODE = NEW.code; END $$;
        CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON doomed INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION fail()";

    #[resilient(retries = 3, backoff = "none", retry_if = |_| true)]
    async fn write(code: &str, commits: &mut u32) -> sqlx::Result<()> {
        let mut db = connect().await;
        let mut tx = db.begin().await.unwrap();
        tx.run(format!("INSERT INTO doomed VALUES ('{code}')")).await.unwrap();
        *commits += 1;
        sql::commit(tx).await
    }

    connect().await.run(FAIL_AT_COMMIT).await.unwrap();
    let refusals = ["40001", "23505", "25006", "P0001"].map(|code| (code, 4));
    let others = ["ZZ999", "XX000", "58030", "57014", "40003", "08P01", "2D000"];
    for (code, expected) in refusals.into_iter().chain(others.map(|code| (code, 1))) {
        let (_env, mut commits) = (test_util::isolate(), 0);
        write(code, &mut commits).await.unwrap_err();
        assert_eq!(commits, expected, "{code}");
    }
}

/// Outside a transaction, sqlx prepares the statement again by itself.
#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_plan_that_a_migration_made_stale_reruns_the_transaction() {
    #[resilient(idempotent = false,
        on_retry = |error, _| assert_coded(error, "0A000", conflict("stale_statement")))]
    async fn columns(pool: &sqlx::PgPool) -> sqlx::Result<usize> {
        let mut tx = pool.begin().await?;
        let row = sqlx::query("SELECT * FROM migrated").fetch_one(&mut *tx).await?;
        sql::commit(tx).await?;
        Ok(sqlx::Row::len(&row))
    }

    let (env, mut admin) = (test_util::isolate(), connect().await);
    let pool =
        sqlx::postgres::PgPoolOptions::new().max_connections(1).connect(&url()).await.unwrap();
    admin.counters("migrated").await;
    assert_eq!(columns(&pool).await.unwrap(), 2);
    admin.run("ALTER TABLE migrated ADD note TEXT").await.unwrap();
    assert_eq!((columns(&pool).await.unwrap(), waits(&env).len()), (3, 1));
}
