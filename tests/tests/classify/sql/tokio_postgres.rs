use resilience_core::{GiveUpReason, Outcome, attempt, postgres, resilient, test_util};
use resilience_tests::{give_ups, waits};
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::{Client, Config, Error, NoTls};

use crate::sql::scenario::lossy_proxy;
use crate::sql::{
    Class, LOST, REJECTED, UNPLACED, conflict, impaired, in_routine, unavailable, url,
};

pub fn config(variable: &str) -> Config {
    url(variable).parse().unwrap()
}

async fn open(config: &Config) -> Result<Client, Error> {
    let (client, connection) = config.connect(NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

pub async fn connect() -> Client {
    open(&config("TEST_POSTGRES_URL")).await.unwrap()
}

/// Its answers, which must be the same inside anyhow and eyre.
#[track_caller]
fn class<T>(result: Result<T, Error>) -> Class {
    let error = result.err().expect("an error");
    println!("{error:?}");
    let bare = crate::sql::class(&error);
    let wrapped = anyhow::Error::new(error).context("querying");
    assert_eq!(crate::sql::class(&wrapped), bare);
    let wrapped = eyre::Report::new(wrapped.downcast::<Error>().unwrap()).wrap_err("querying");
    assert_eq!(crate::sql::class(&wrapped), bare);
    bare
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_servers_errors_have_the_classes_that_they_have_under_sqlx() {
    let db = connect().await;
    for (code, expected) in [
        ("40001", conflict("serialization_failure")),
        ("40P01", conflict("deadlock")),
        ("53300", unavailable("too_many_connections")),
        ("25006", impaired("read_only")),
        ("23505", REJECTED),
        ("ZZ999", UNPLACED),
    ] {
        let raise = format!("DO $$ BEGIN RAISE SQLSTATE '{code}'; END $$");
        assert_eq!(class(db.batch_execute(&raise).await), in_routine(expected));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run .ci/databases"]
async fn a_failure_to_log_in_had_no_effect_unless_it_is_permanent() {
    let starting = config("TEST_POSTGRES_STARTING_URL");
    assert_eq!(class(open(&starting).await), unavailable("starting_up"));
    let mut pooled = config("TEST_PGBOUNCER_URL");
    assert_eq!(class(open(pooled.dbname("absent")).await), unavailable("pooler"));
    let mut demoted = config("TEST_POSTGRES_URL");
    demoted.options("-c default_transaction_read_only=on");
    demoted.target_session_attrs(TargetSessionAttrs::ReadWrite);
    assert_eq!(class(open(&demoted).await), unavailable("wrong_role"));
    assert_eq!(class(open(config("TEST_POSTGRES_URL").password("wrong")).await), REJECTED);
}

#[tokio::test]
async fn a_connection_that_closes_at_any_byte_of_the_login_is_lost() {
    // "Authentication succeeded", then "ready for a query".
    let reply = b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I";
    for cut in 0..reply.len() {
        let port = resilience_tests::cut_off::server(&reply[..cut]).await;
        let lost = open(Config::new().user("test").host("127.0.0.1").port(port)).await;
        assert_eq!(class(lost), LOST, "{cut}");
    }
}

#[tokio::test]
async fn a_server_that_is_down_had_no_effect() {
    // Bound, so that nothing else can take the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    let refused = open(Config::new().user("test").host("127.0.0.1").port(port)).await;
    assert_eq!(class(refused), unavailable("connection_refused"));
    #[cfg(unix)]
    {
        let dir = tempfile::tempdir().unwrap();
        let missing = open(Config::new().user("test").host_path(dir.path())).await;
        assert_eq!(class(missing), unavailable("no_socket"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_terminated_backend_is_a_lost_connection() {
    let db = connect().await;
    assert_eq!(
        class(db.batch_execute("SELECT pg_terminate_backend(pg_backend_pid())").await),
        LOST
    );
    assert_eq!(class(db.batch_execute("SELECT 1").await), LOST);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_callers_mistake_is_permanent() {
    /// Its decoder fails as a lost connection does.
    struct Short;
    impl tokio_postgres::types::FromSql<'_> for Short {
        fn from_sql(
            _: &tokio_postgres::types::Type,
            _: &[u8],
        ) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
            Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into())
        }
        fn accepts(_: &tokio_postgres::types::Type) -> bool {
            true
        }
    }

    let answered = Class { label: "sql", ..REJECTED };
    let unsent = Class { breaker: Outcome::Ignore, ..answered };
    let db = connect().await;
    let row = db.query_one("SELECT 1", &[]).await.unwrap();
    assert_eq!(class(row.try_get::<_, Short>(0)), answered);
    assert_eq!(class(row.try_get::<_, i32>("absent")), answered);
    assert_eq!(class(db.query_one("SELECT 1 WHERE FALSE", &[]).await), answered);
    assert_eq!(class(db.query("SELECT $1::INT", &[&"text"]).await), unsent);
    assert_eq!(class("port=none".parse::<Config>()), unsent);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_commit_whose_reply_is_lost_is_not_retried() {
    #[resilient(backoff = "none")]
    async fn insert(url: &str, mark: bool) -> Result<(), Error> {
        let mut db = open(&url.parse()?).await?;
        let tx = db.transaction().await?;
        tx.execute("INSERT INTO unheard VALUES ($1)", &[&mark]).await?;
        if mark { postgres::commit(tx.commit()).await } else { tx.commit().await }
    }

    let (env, db, url) = (test_util::isolate(), connect().await, url("TEST_POSTGRES_URL"));
    db.batch_execute("CREATE TABLE unheard (marked BOOLEAN)").await.unwrap();
    assert_eq!(class(insert(&lossy_proxy(&url).await, true).await), LOST);
    assert_eq!((waits(&env).len(), give_ups(&env)), (0, vec![GiveUpReason::NotIdempotent]));
    assert_eq!(db.execute("SELECT FROM unheard WHERE marked", &[]).await.unwrap(), 1);

    assert_eq!(class(insert(&lossy_proxy(&url).await, false).await), LOST);
    assert_eq!(db.execute("SELECT FROM unheard WHERE NOT marked", &[]).await.unwrap(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_refused_commit_reruns_the_transaction() {
    const READ: &str = "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT * FROM rivals";

    #[resilient(backoff = "none", idempotent = false)]
    async fn write(db: &mut Client) -> eyre::Result<()> {
        let tx = db.transaction().await.unwrap();
        tx.batch_execute(&format!("{READ}; INSERT INTO rivals VALUES (1)")).await.unwrap();
        if attempt::number() == 1 {
            let rival = format!("BEGIN; {READ}; INSERT INTO rivals VALUES (2); COMMIT");
            attempt::outside(async { connect().await.batch_execute(&rival).await }).await.unwrap();
        }
        Ok(postgres::commit(tx.commit()).await?)
    }

    let (env, mut db) = (test_util::isolate(), connect().await);
    db.batch_execute("CREATE TABLE rivals (id INT)").await.unwrap();
    write(&mut db).await.unwrap();
    assert_eq!(waits(&env).len(), 1);
    assert_eq!(db.execute("SELECT FROM rivals WHERE id = 1", &[]).await.unwrap(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_stale_statement_had_no_effect() {
    let db = connect().await;
    db.batch_execute("CREATE TABLE widened (id INT)").await.unwrap();
    let statement = db.prepare("SELECT * FROM widened").await.unwrap();
    for change in ["ALTER TABLE widened ADD n INT", "DEALLOCATE ALL"] {
        db.batch_execute(change).await.unwrap();
        assert_eq!(class(db.query(&statement, &[]).await), conflict("stale_statement"));
    }
}
