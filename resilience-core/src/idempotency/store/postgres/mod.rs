//! Records in a PostgreSQL table.

mod connection;
mod failure;
mod statements;
mod sweeper;

use std::sync::Arc;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgPool, RawSql, Row};
use tokio::time::{sleep, timeout};

use self::connection::SoundConnection;
use self::statements::Value::{Flag, Number};
use self::statements::{Value, fill};
use self::sweeper::Sweeper;
use super::{Backend, Claim, Found, Handle, Reply, SealedStore, Store, StoreError, check_service};
use crate::base::sync::{Mutex, lock};
use crate::policy::Policy;

/// Within the layer's limit on an operation, which could not tell that nothing had been sent.
const CONNECTION_WAIT: Duration = Duration::from_millis(1_500);
/// How often a statement is run while it loses races, each time with no effect.
const MOST_TRIES: u32 = 16;
static RACES: LazyLock<Policy> = LazyLock::new(|| {
    let [first, longest] = [2, 64].map(Duration::from_millis);
    Policy::new().retries(MOST_TRIES - 2).base_delay(first).max_delay(longest)
});

/// Keeps records in the PostgreSQL table `resilience_idempotency`, for every process that uses it.
///
/// ```no_run
/// use resilience_core::idempotency::{IdempotencyLayer, PostgresStore};
/// use sqlx::PgPool;
///
/// #[derive(Clone)]
/// struct Shop(String);
///
/// # async fn start(url: &str) -> Result<(), Box<dyn std::error::Error>> {
/// let pool = PgPool::connect(url).await?;
/// let store = PostgresStore::new(pool, "payments")?;
/// store.create_schema().await?;
/// let once = IdempotencyLayer::new(store, |request| {
///     request.extensions.get::<Shop>().map(|shop| shop.0.clone())
/// });
/// # Ok(())
/// # }
/// ```
///
/// # The pool
///
/// Point it at the primary, directly or through any pooler. The table is found through the
/// `search_path`. The store opens connections of its own, with that pool's settings and up to its
/// size, so handlers cannot take them all and sqlx does not log responses. It waits 1.5 seconds for
/// one, and then a new key gets 503, or a running handler's lease is not renewed.
///
/// A new key takes two statements, and a replay takes one, which writes nothing. A statement that
/// loses a race is run again. Any default isolation level is safe, but `SERIALIZABLE` adds such
/// races between different keys.
///
/// # Expired rows
///
/// From its first request until its last clone is dropped, the store removes expired rows in the
/// background: once a minute, 500 to a statement, whichever service wrote them.
///
/// # What is not promised
///
/// A record is as durable as a commit. With `synchronous_commit = off`, or after a failover to an
/// asynchronous replica, the newest records can be lost, and their handlers can run again. The
/// table has no limit on its size, and holds responses unencrypted. A response is in the text of its
/// statement, so the server's own log has it, in hexadecimal, if that statement fails.
#[derive(Clone)]
pub struct PostgresStore(Arc<PostgresTable>);

impl PostgresStore {
    /// The SQL that creates the table and its index, for your own migrations. It has two statements.
    ///
    /// ```sql
    #[doc = include_str!("schema.sql")]
    /// ```
    pub const SCHEMA: &'static str = include_str!("schema.sql");

    /// `service` keeps these records apart from other services' in the same table. Give every
    /// replica the same name, and keep it: under another name, every key is new.
    ///
    /// # Errors
    ///
    /// If `service` is empty.
    pub fn new(pool: PgPool, service: &str) -> io::Result<Self> {
        check_service(service)?;
        // The layer repeats an operation that meets a dead connection, so none needs a ping first.
        let settings = pool.options().clone().min_connections(0).test_before_acquire(false);
        let login = pool.connect_options();
        Ok(Self(Arc::new(PostgresTable {
            own: settings.connect_lazy_with(unlogged(&login)),
            login: Mutex::new(login),
            theirs: pool,
            service: service.into(),
            sweeper: Sweeper::default(),
        })))
    }

    /// Runs [`SCHEMA`](Self::SCHEMA), unless that has been done. Several processes may call it at
    /// once. If the table and its index exist, it takes no lock and needs no right to create them.
    pub async fn create_schema(&self) -> Result<(), sqlx::Error> {
        let pool = &self.0.theirs;
        // Even with `IF NOT EXISTS`, `CREATE INDEX` would hold up other processes' writes.
        if !pool.fetch_one(statements::HAS_SCHEMA).await?.try_get::<bool, _>(0)? {
            // Statements in one message are one transaction, which any pooler allows.
            pool.execute(AssertSqlSafe(format!("{}; {}", statements::LOCK_SCHEMA, Self::SCHEMA)))
                .await?;
        }
        // This fails on a replica, or without the right to write.
        pool.execute(fill(statements::SWEEP, &[Number(1)])).await.map(drop)
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Store for PostgresStore {}

impl SealedStore for PostgresStore {
    fn backend(self) -> Handle {
        Handle(self.0)
    }
}

struct PostgresTable {
    own: PgPool,
    theirs: PgPool,
    /// What `theirs` connected with when last looked at.
    login: Mutex<Arc<PgConnectOptions>>,
    service: Arc<str>,
    sweeper: Sweeper,
}

impl fmt::Debug for PostgresTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").field("service", &self.service).finish_non_exhaustive()
    }
}

/// A statement holds its response, and sqlx logs those that are slow.
fn unlogged(login: &PgConnectOptions) -> PgConnectOptions {
    login.clone().disable_statement_logging()
}

/// Every statement about one record starts with its id, its owner and its fingerprint.
fn about<'a>(claim: &'a Claim, sql: &str, more: impl IntoIterator<Item = Value<'a>>) -> RawSql {
    let first = [&claim.id[..], &claim.owner, &claim.fingerprint].map(Value::Bytes);
    fill(sql, &first.into_iter().chain(more).collect::<Vec<_>>())
}

fn micros(duration: Duration) -> Value<'static> {
    Number(duration.as_micros())
}

fn found(row: &PgRow) -> Found {
    match row.try_get(0) {
        Ok("granted") => Found::Granted { was_known: false },
        Ok("regranted") => Found::Granted { was_known: true },
        Ok("mismatch") => Found::Mismatch,
        Ok("running") => Found::Running,
        Ok("lapsed") => Found::Lapsed,
        Ok("finished") => row
            .try_get_unchecked(1)
            .map_or(Found::Unreadable, |answer: Vec<u8>| Found::Finished(answer.into())),
        _ => Found::Unreadable,
    }
}

impl PostgresTable {
    /// Follows the user's pool when it is closed, or is given a new password.
    fn pool(&self) -> Result<&PgPool, StoreError> {
        let (newest, mut login) = (self.theirs.connect_options(), lock(&self.login));
        if !Arc::ptr_eq(&newest, &login) {
            self.own.set_connect_options(unlogged(&newest));
            *login = newest;
        }
        if self.theirs.is_closed() {
            Err(failure::unchanged("the pool is closed"))
        } else {
            Ok(&self.own)
        }
    }

    /// Runs a statement until it is not rolled back in a race, and `read` makes something of its rows.
    async fn run<T>(
        &self,
        statement: impl Fn() -> RawSql,
        read: fn(&[PgRow]) -> Option<T>,
    ) -> Result<T, StoreError> {
        let mut connection = timeout(CONNECTION_WAIT, self.pool()?.acquire())
            .await
            .map_err(|_| {
                failure::unchanged(format_args!(
                    "no connection in {CONNECTION_WAIT:?}; the server is down or full, or the pool is too small"
                ))
            })?
            .map(SoundConnection::new)
            .map_err(failure::unchanged)?;
        // The second try follows at once.
        let pauses = RACES.waits().map(Some);
        for pause in [None, None].into_iter().chain(pauses) {
            if let Some(pause) = pause {
                sleep(pause).await;
            }
            match connection.run(statement()).await.map(|rows| read(&rows)) {
                Ok(Some(result)) => return Ok(result),
                Err(error) if !failure::lost_a_race(&error) => {
                    return Err(failure::of_statement(&error));
                }
                Ok(None) | Err(_) => {}
            }
        }
        Err(failure::unchanged(format_args!(
            "a statement lost {MOST_TRIES} races in a row; give the store a pool whose isolation is READ COMMITTED"
        )))
    }

    fn write<'a>(&'a self, statement: impl Fn() -> RawSql + Send + 'a) -> Reply<'a, ()> {
        Box::pin(self.run(statement, |_| Some(())))
    }
}

impl Backend for PostgresTable {
    fn service(&self) -> &str {
        &self.service
    }

    fn lanes(&self) -> usize {
        (self.own.options().get_max_connections() as usize).div_ceil(2)
    }

    fn claim<'a>(&'a self, claim: &'a Claim) -> Reply<'a, Found> {
        let terms = || {
            [
                micros(claim.lease),
                micros(claim.keep),
                Flag(claim.takes_over),
                Value::Bytes(&claim.route),
            ]
        };
        let statement = move || about(claim, statements::CLAIM, terms());
        Box::pin(async move {
            let result = self.run(statement, |rows| rows.first().map(found)).await;
            // Even after a failure: a table that is full needs it most.
            self.sweeper.keep_running(&self.own, &self.service);
            result
        })
    }

    fn renew<'a>(&'a self, claim: &'a Claim) -> Reply<'a, ()> {
        self.write(move || about(claim, statements::RENEW, [micros(claim.lease)]))
    }

    fn complete<'a>(&'a self, claim: &'a Claim, answer: &'a Bytes, ttl: Duration) -> Reply<'a, ()> {
        self.write(move || about(claim, statements::COMPLETE, [Value::Bytes(answer), micros(ttl)]))
    }

    fn release<'a>(&'a self, claim: &'a Claim) -> Reply<'a, ()> {
        self.write(move || about(claim, statements::RELEASE, []))
    }

    fn reopen<'a>(&'a self, claim: &'a Claim, ttl: Duration) -> Reply<'a, ()> {
        self.write(move || {
            about(claim, statements::REOPEN, [micros(ttl), Value::Bytes(&claim.route)])
        })
    }
}
