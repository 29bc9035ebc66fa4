//! Failures that need no server.

use resilience_core::{Breaker, ErrorKind, Outcome, resilient, test_util};
use resilience_tests::{ms, waits};
use sqlx::pool::PoolOptions;
use sqlx::{Connection, MySqlConnection, PgConnection, Postgres, Sqlite, SqlitePool};
use tokio::net::TcpSocket;

use crate::sql::{Class, REJECTED, class, unavailable};

#[resilient(backoff = "none", idempotent = false)]
async fn acquire<DB: sqlx::Database>(pool: &sqlx::Pool<DB>) -> sqlx::Result<()> {
    pool.acquire().await.map(drop)
}

/// A port that nothing else can take, and that refuses connections.
fn closed_port(scheme: &str) -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("{scheme}://user:password@{}/db", socket.local_addr().unwrap());
    (socket, url)
}

fn carried(error: &sqlx::Error) -> &resilience_core::Error {
    let sqlx::Error::Io(io) = error else { panic!("{error:?}") };
    io.get_ref().unwrap().downcast_ref().unwrap()
}

#[tokio::test]
async fn an_exhausted_pool_is_retried() {
    let env = test_util::isolate();
    let options = PoolOptions::<Sqlite>::new().max_connections(1).acquire_timeout(ms(100));
    let pool = options.connect_lazy("sqlite::memory:").unwrap();
    // On a busy machine, opening the one connection can itself take longer than the limit.
    let _held = loop {
        match pool.acquire().await {
            Err(sqlx::Error::PoolTimedOut) => {}
            other => break other.unwrap(),
        }
    };
    assert_eq!(class(&acquire(&pool).await.unwrap_err()), unavailable("pool_timeout"));
    assert_eq!(waits(&env).len(), 2);
}

#[tokio::test]
async fn a_closed_pool_is_permanent() {
    let env = test_util::isolate();
    let pool = SqlitePool::connect("sqlite::memory:").await.unwrap();
    pool.close().await;
    let closed = Class { label: "pool_closed", breaker: Outcome::Ignore, ..REJECTED };
    assert_eq!(class(&acquire(&pool).await.unwrap_err()), closed);
    assert!(waits(&env).is_empty());
}

#[tokio::test]
async fn a_closed_port_had_no_effect() {
    let (_socket, url) = closed_port("postgres");
    let error = PgConnection::connect(&url).await.unwrap_err();
    assert_eq!(class(&error), unavailable("connection_refused"));
    let (_socket, url) = closed_port("mysql");
    let error = MySqlConnection::connect(&url).await.unwrap_err();
    assert_eq!(class(&error), unavailable("connection_refused"));
}

#[tokio::test]
async fn a_pool_hides_a_closed_port_until_its_timeout() {
    let _env = test_util::isolate();
    let options = PoolOptions::<Postgres>::new();
    assert_eq!(options.get_acquire_timeout(), ms(30_000));
    let (_socket, url) = closed_port("postgres");
    let pool = options.acquire_timeout(ms(50)).connect_lazy(&url).unwrap();
    assert_eq!(class(&acquire(&pool).await.unwrap_err()), unavailable("pool_timeout"));
}

#[tokio::test]
async fn our_error_is_not_taken_for_a_lost_connection() {
    #[resilient(retries = 0, timeout = "10ms", breaker = "database")]
    async fn hang() -> sqlx::Result<()> {
        std::future::pending().await
    }

    let _env = test_util::isolate();
    let error = hang().await.unwrap_err();
    assert_eq!(carried(&error).kind(), ErrorKind::Timeout);
    assert_eq!(class(&error), class(carried(&error)));

    Breaker::named("database").force_open();
    let error = hang().await.unwrap_err();
    assert_eq!(carried(&error).kind(), ErrorKind::BreakerOpen);
    let label = class(carried(&error)).label;
    assert_eq!(class(&error), Class { breaker: Outcome::Ignore, ..unavailable(label) });
}
