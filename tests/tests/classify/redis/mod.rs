//! redis's errors, each from a real server. `.ci/databases` runs them.

mod batches;
mod connections;
mod replies;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, RedisError, RedisResult};
use resilience_core::{Outcome, Transient};
use resilience_tests::redis_server::RedisServer;

/// The label, whether it is transient, whether it had no effect, and the count for a breaker.
type Class = (&'static str, bool, bool, Outcome);

const ANSWERED: Class = ("redis", false, false, Outcome::Success);
const UNPLACED: Class = ("redis", false, false, Outcome::Ignore);

const fn refused(label: &'static str) -> Class {
    (label, true, true, Outcome::Failure)
}

/// Transient, but it may have had an effect.
const fn unsure(label: &'static str) -> Class {
    (label, true, false, Outcome::Failure)
}

/// Its answers, which must be the same inside anyhow and eyre.
#[track_caller]
fn class(error: RedisError) -> Class {
    let of =
        |e: &dyn Transient| (e.label(), e.is_transient(), e.had_no_effect(), e.breaker_outcome());
    println!("{error}");
    assert_eq!(of(&anyhow::Error::new(error.clone()).context("caching")), of(&error));
    assert_eq!(of(&eyre::Report::new(error.clone()).wrap_err("caching")), of(&error));
    of(&error)
}

/// Without the client's own time limits, which a busy machine would reach.
async fn connect(url: &str) -> RedisResult<MultiplexedConnection> {
    let config =
        AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    Client::open(url)?.get_multiplexed_async_connection_with_config(&config).await
}

async fn start(options: &str) -> (RedisServer, MultiplexedConnection) {
    let server = RedisServer::start(options);
    let db = connect(&server.url()).await.unwrap();
    (server, db)
}

async fn query<T: FromRedisValue>(db: &mut MultiplexedConnection, line: &str) -> RedisResult<T> {
    redis::Cmd::new().arg(line.split(' ').collect::<Vec<_>>()).query_async(db).await
}

async fn run(db: &mut MultiplexedConnection, line: &str) {
    query::<()>(db, line).await.unwrap();
}

async fn fail(db: &mut MultiplexedConnection, line: &str) -> Class {
    class(query::<()>(db, line).await.unwrap_err())
}
